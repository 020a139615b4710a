#include "pipeline/waits.h"

#include "base/number.h"
#include "lang/interpreted/sleepers.h"

struct wait {
	struct bound_sample *sample; /* its time is where the part that is not written begins */
	uint64_t began_at;
	uint64_t woken_at; /* or 0 */
	struct user_place place;
	uint64_t outlasted_losses;   /* fewer than there were: it is in doubt */
	bool was_looked_at;          /* for whether its sample lacks an interpreter's chain */
	struct sleeper_chain *chain; /* if it does; else NULL */
};

struct checked_wait {
	uint32_t tid;
	uint64_t began_at;
	struct user_place found;
};

struct check_job {
	struct job job;
	struct waits *waits;
	uint64_t until;
	uint64_t losses;
	VEC(struct checked_wait) checked;
};

void waits_init(struct waits *waits, struct samples *samples, const struct source_info *info)
{
	*waits = (struct waits){ .samples = samples, .info = info, .estimates.samples = samples };
}

static bool needs_estimates(const struct waits *waits)
{
	return !waits->info->tells_wakeups && waits->samples->timeline->machine->read_queueing;
}

static bool is_alive(const struct waits *waits, uint32_t tid)
{
	const struct thread *thread = map_get(&waits->samples->timeline->tasks.threads, tid);

	return thread && !thread->has_exited;
}

static bool is_in_doubt(const struct waits *waits, const struct wait *wait)
{
	return wait->outlasted_losses < waits->losses;
}

static void drop_wait(struct waits *waits, uint32_t tid)
{
	struct wait *wait = map_remove(&waits->by_tid, tid);

	if (!wait)
		return;
	sample_free(wait->sample);
	sleeper_chain_unref(wait->chain);
	free(wait);
}

/* Walked at once if it can be, so that a sleeping thread does not hold a copy of its stack. */
static struct bound_sample *compact_copy(struct samples *samples, struct bound_sample sample)
{
	samples_walk(samples, &sample, true);
	return sample_copy(&sample);
}

void waits_begin(struct waits *waits, struct bound_sample *sample)
{
	uint32_t tid = sample->task.tid;

	drop_wait(waits, tid);
	sample->row.state = STATE_BLOCKED;
	/* A thread's last switch has no return. */
	if (!is_alive(waits, tid) || !samples_may_want(waits->samples, sample)) {
		wake_estimates_forget(&waits->estimates, tid);
		return;
	}
	if (needs_estimates(waits))
		wake_estimates_begin(&waits->estimates, tid, sample->row.time);

	struct wait wait = { .sample = compact_copy(waits->samples, *sample),
		             .began_at = sample->row.time,
		             .place = sample->event.user_place,
		             .outlasted_losses = waits->losses };

	map_put(&waits->by_tid, tid, xmemdup(&wait, sizeof(wait)));
}

static void submit_until(struct waits *waits, struct wait *wait, uint64_t until)
{
	struct bound_sample part = *wait->sample;

	if (until <= part.row.time)
		return;
	/* No switch back has been told up to `until`, so the thread slept through the read. */
	if (wait->chain && wait->chain->bytes.len && wait->chain->read_at <= until)
		part.event.language_chain = buffer_cursor(&wait->chain->bytes);
	part.row.weight = until - part.row.time;
	if (wait->woken_at && part.row.state == STATE_BLOCKED)
		part.runnable_tail =
			min_u64(part.row.weight, until - min_u64(until, wait->woken_at));
	if (needs_estimates(waits))
		wake_estimates_add(&waits->estimates, &part);
	else
		samples_submit(waits->samples, &part);
	wait->sample->row.time = until;
}

void waits_switch(struct waits *waits, const struct event *event)
{
	struct wait *wait = map_get(&waits->by_tid, event->tid);

	if (!wait)
		return;
	if (!event->context_switch.is_out) {
		if (!is_in_doubt(waits, wait)) {
			submit_until(waits, wait, event->time);
			wake_estimates_end(&waits->estimates, event->tid, event->time);
		}
		drop_wait(waits, event->tid);
	} else if (event->context_switch.is_preempted && !is_in_doubt(waits, wait)) {
		wait->sample->row.state = STATE_RUNNABLE;
	}
}

/* Rings are not read at one instant, so a wake-up can be told after the run that it led to. */
void waits_wake(struct waits *waits, const struct event *event)
{
	struct wait *wait = map_get(&waits->by_tid, event->tid);

	if (wait && waits->info->tells_wakeups && !wait->woken_at && event->time >= wait->began_at)
		wait->woken_at = event->time;
}

/* The tables that its walk lacked at first may be there by now. */
static void walk_again(struct samples *samples, struct wait *wait)
{
	struct bound_sample *former = wait->sample;

	wait->sample = compact_copy(samples, *former);
	sample_free(former);
}

static void read_missing_chain(struct samples *samples, struct wait *wait)
{
	if (!wait->sample->trace.depth)
		walk_again(samples, wait);

	struct bound_sample *sample = wait->sample;

	if (!sample->trace.depth || samples_fetch_names(samples, sample, false))
		return;

	struct interpreted_sample interpreted = sample_for_interpreters(sample);
	const struct instance *instance =
		interpreters_lacking(&samples->interpreters, &interpreted);

	wait->was_looked_at = !instance || instance->root;
	if (instance && instance->root)
		wait->chain = sleeper_chain_read(samples->timeline->machine, instance,
		                                 &sample->space, sample->task.tid);
}

/* For an interpreter's threads that fell asleep before they were followed. */
static void read_sleepers(struct waits *waits)
{
	if (!waits->samples->interpreters.instances.info->chain_taker)
		return;
	map_each(slot, &waits->by_tid) {
		struct wait *wait = slot->value;

		if (!wait->was_looked_at && !is_in_doubt(waits, wait))
			read_missing_chain(waits->samples, wait);
	}
}

static bool awaits_chain(const struct wait *wait, uint64_t until)
{
	return wait->chain && (!wait->chain->is_read || wait->chain->read_at > until);
}

/* For a wait that goes on. */
static void flush_wait(struct waits *waits, struct wait *wait, uint64_t until)
{
	walk_again(waits->samples, wait);
	if (waits->samples->is_ending || !awaits_chain(wait, until))
		submit_until(waits, wait, until);
}

static void check_run(struct job *untyped)
{
	struct check_job *job = (struct check_job *)untyped;

	vec_each(checked, &job->checked)
		checked->found = untyped->machine->find_sleeper(untyped->machine, checked->tid);
}

static bool is_same_place(struct user_place first, struct user_place second)
{
	return first.sp == second.sp && first.pc == second.pc;
}

static void check_finish(struct job *untyped, bool stalled)
{
	struct check_job *job = (struct check_job *)untyped;
	struct waits *waits = job->waits;

	waits->is_checking = false;
	vec_each(checked, &job->checked) {
		struct wait *wait = map_get(&waits->by_tid, checked->tid);

		if (!wait || wait->began_at != checked->began_at)
			continue;
		if (stalled || !is_same_place(wait->place, checked->found)) {
			drop_wait(waits, checked->tid);
			continue;
		}
		wait->outlasted_losses = job->losses;
		if (wait->woken_at <= job->until)
			wait->woken_at = 0;
		flush_wait(waits, wait, job->until);
	}
}

static void check_release(struct job *untyped)
{
	vec_free(&((struct check_job *)untyped)->checked);
}

void waits_flush(struct waits *waits, uint64_t until)
{
	static const struct job_class class = { "find sleepers", QUICK_JOB_NS, true,
		                                check_run,       check_finish, check_release };
	struct machine *machine = waits->samples->timeline->machine;
	struct check_job job = { .job = { .class = &class, .priority = PRIORITY_NORMAL },
		                 .waits = waits,
		                 .until = until,
		                 .losses = waits->losses };

	map_each_copy(slot, &waits->by_tid) {
		uint32_t tid = (uint32_t)slot->key;
		struct wait *wait = slot->value;
		bool can_be_checked = wait->place.sp && machine->find_sleeper;

		if (!is_alive(waits, tid) || (is_in_doubt(waits, wait) && !can_be_checked))
			drop_wait(waits, tid);
		else if (!is_in_doubt(waits, wait))
			flush_wait(waits, wait, until);
		else if (!waits->is_checking)
			vec_push(&job.checked,
			         (struct checked_wait){ .tid = tid, .began_at = wait->began_at });
	}
	if (!job.checked.len)
		return;
	waits->is_checking = true;
	machine_submit(machine, xmemdup(&job, sizeof(job)));
}

void waits_end_round(struct waits *waits, uint64_t told_until)
{
	/* The source's closing count of losses follows, and would put them in doubt. */
	if (waits->samples->is_ending)
		waits_flush(waits, told_until);
	else
		read_sleepers(waits);
	if (waits->estimates.by_tid.len)
		wake_estimates_end_round(&waits->estimates, told_until);
}

void waits_doubt(struct waits *waits)
{
	waits->estimates.losses = ++waits->losses;
}

void waits_finish(struct waits *waits)
{
	wake_estimates_finish(&waits->estimates);
}

void waits_deinit(struct waits *waits)
{
	map_each_copy(slot, &waits->by_tid)
		drop_wait(waits, (uint32_t)slot->key);
	map_deinit(&waits->by_tid);
	wake_estimates_deinit(&waits->estimates);
}
