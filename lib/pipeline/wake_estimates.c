#include "pipeline/wake_estimates.h"

#include "base/budget.h"
#include "base/number.h"

#define LOOK_INTERVAL_NS (250 * NS_PER_MS)
/* A thread that has slept for longer is looked at only when a part of its wait is to be written. */
#define WATCHED_SLEEP_NS NS_PER_S
/* With half of this held, the next look does not wait for its time. */
#define MAX_HELD_BYTES (8 * MIB)
/* How far back a sleep looks for one that is alike. */
#define SHARING_PARTS 8
/* A thread's last share, before it has one. */
#define NO_SHARE (-1.0)

/* Most sleeps of a thread are alike, and those share one sample. Parts are written in their order,
 * so it belongs to the latest of them. */
struct held_part {
	struct bound_sample *sample; /* NULL if it was known to be runnable, and is written */
	uint64_t time;
	uint64_t weight;
	uint64_t ended_at;     /* of its whole wait; 0 while that goes on */
	uint64_t asleep_until; /* at least, by the looks before it was added */
	uint64_t space_time;
	uint32_t cpu;
	bool owns_sample;
};

struct look {
	uint32_t tid;
	uint64_t time;
	uint64_t losses;
	struct thread_queueing found;
};

struct watched_thread {
	VEC(struct held_part) held; /* oldest first */
	struct look settled;    /* the last look that was used; its time is 0 if there is none */
	struct look next;       /* likewise; it waits until the events have reached its time */
	double share;           /* of its last sleeps, that was runnable */
	uint64_t began_at;      /* these three are of its latest wait */
	uint64_t asleep_until;  /* at least */
	uint64_t runnable_from; /* at the latest; or 0 */
};

struct look_job {
	struct job job;
	struct wake_estimates *estimates;
	VEC(struct look) looks;
};

static void write_part(struct wake_estimates *estimates, struct bound_sample *part, uint64_t tail)
{
	part->runnable_tail = tail;
	part->row.is_estimate = tail > 0;
	samples_submit(estimates->samples, part);
}

static void release_sample(struct wake_estimates *estimates, struct held_part *part)
{
	if (part->sample && part->owns_sample) {
		estimates->held_bytes -= part->sample->bytes;
		sample_free(part->sample);
	}
	part->sample = NULL;
}

static void write_held(struct wake_estimates *estimates, const struct held_part *part,
                       uint64_t tail)
{
	if (!part->sample)
		return;

	struct bound_sample sample = *part->sample;

	sample.row.time = part->time;
	sample.row.weight = part->weight;
	sample.row.cpu = part->cpu;
	sample.space.wall_time += part->space_time - sample.space.time;
	sample.space.time = part->space_time;
	write_part(estimates, &sample, tail);
}

static void drop_held(struct wake_estimates *estimates, struct watched_thread *thread, size_t count)
{
	for (size_t i = 0; i < count; i++)
		release_sample(estimates, &thread->held.items[i]);
	estimates->held_bytes -= count * sizeof(struct held_part);
	if (count)
		vec_splice(&thread->held, 0, count, 0);
}

static uint64_t tail_from(const struct held_part *part, uint64_t woken_at)
{
	uint64_t end = part->time + part->weight;

	return min_u64(part->weight, end - min_u64(end, woken_at));
}

/* If each wait ended with so long in the run queue. */
static uint64_t tail_at_level(const struct held_part *part, uint64_t level)
{
	return tail_from(part, part->ended_at - min_u64(part->ended_at, level));
}

static uint64_t tail_by_share(const struct watched_thread *thread, uint64_t weight)
{
	return thread->share > 0 ? (uint64_t)(thread->share * (double)weight) : 0;
}

/* The wait that goes on was woken between the two looks that saw it asleep and runnable. */
static uint64_t guess_tail(const struct watched_thread *thread, const struct held_part *part)
{
	if (part->ended_at)
		return tail_by_share(thread, tail_from(part, part->asleep_until));
	if (!thread->runnable_from)
		return 0;

	uint64_t unsure = thread->runnable_from - thread->asleep_until;

	return tail_from(part,
	                 thread->runnable_from -
	                         (thread->share < 0 ? unsure / 2 : tail_by_share(thread, unsure)));
}

static void write_guesses(struct wake_estimates *estimates, struct watched_thread *thread,
                          size_t count)
{
	for (struct held_part *part = thread->held.items;
	     count && part < thread->held.items + count; part++)
		write_held(estimates, part, guess_tail(thread, part));
	drop_held(estimates, thread, count);
}

static uint64_t sum_at_level(const struct held_part *parts, size_t count, uint64_t level)
{
	uint64_t sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += parts[i].sample ? tail_at_level(&parts[i], level) : parts[i].weight;
	return sum;
}

/* The first `count` parts are of waits that have ended, and queued for so long together. */
static void divide(struct wake_estimates *estimates, struct watched_thread *thread, size_t count,
                   uint64_t queued_ns)
{
	struct held_part *parts = thread->held.items;
	uint64_t known = sum_at_level(parts, count, 0);
	uint64_t unsure = sum_at_level(parts, count, UINT64_MAX) - known;
	uint64_t level = 0;

	for (uint64_t high = queued_ns; level < high;) {
		uint64_t middle = high - (high - level) / 2;

		if (sum_at_level(parts, count, middle) <= queued_ns)
			level = middle;
		else
			high = middle - 1;
	}
	if (unsure)
		thread->share =
			(double)(sum_at_level(parts, count, level) - known) / (double)unsure;
	for (size_t i = 0; i < count; i++)
		write_held(estimates, &parts[i], tail_at_level(&parts[i], level));
	drop_held(estimates, thread, count);
}

/* Every part that is left is of a wait that went on at the time of the look, or began later. */
static void see_state(struct wake_estimates *estimates, struct watched_thread *thread,
                      const struct look *look)
{
	size_t slept = 0;

	if (thread->began_at >= look->time || thread->runnable_from)
		return;
	if (look->found.is_runnable) {
		thread->runnable_from = look->time;
		return;
	}
	thread->asleep_until = look->time;
	vec_each(part, &thread->held) {
		if (!part->sample || tail_from(part, look->time))
			break;
		write_held(estimates, part, 0);
		slept++;
	}
	drop_held(estimates, thread, slept);
}

static void settle(struct wake_estimates *estimates, struct watched_thread *thread)
{
	const struct look *before = &thread->settled;
	struct look look = thread->next;
	size_t count = 0;

	thread->next.time = 0;
	if (!look.found.is_known) {
		write_guesses(estimates, thread, thread->held.len);
		thread->settled = look;
		return;
	}
	while (count < thread->held.len && thread->held.items[count].ended_at &&
	       thread->held.items[count].ended_at <= look.time)
		count++;
	if (before->found.is_known && before->losses == estimates->losses &&
	    before->found.queued_ns <= look.found.queued_ns)
		divide(estimates, thread, count, look.found.queued_ns - before->found.queued_ns);
	else
		write_guesses(estimates, thread, count);
	see_state(estimates, thread, &look);
	thread->settled = look;
}

void wake_estimates_begin(struct wake_estimates *estimates, uint32_t tid, uint64_t time)
{
	struct watched_thread *thread = map_get(&estimates->by_tid, tid);

	if (!thread) {
		thread = xcalloc(1, sizeof(*thread));
		thread->share = NO_SHARE;
		map_put(&estimates->by_tid, tid, thread);
		estimates->has_new_threads = true;
	}
	/* The end of its former wait was lost. */
	if (thread->held.len && !thread->held.items[thread->held.len - 1].ended_at)
		write_guesses(estimates, thread, thread->held.len);
	thread->began_at = thread->asleep_until = time;
	thread->runnable_from = 0;
}

static struct bound_sample *take_or_copy(struct wake_estimates *estimates,
                                         struct watched_thread *thread,
                                         const struct bound_sample *sample)
{
	for (size_t back = 1; back <= min_u64(thread->held.len, SHARING_PARTS); back++) {
		struct held_part *part = &thread->held.items[thread->held.len - back];

		if (part->sample && part->owns_sample && sample_is_alike(part->sample, sample)) {
			part->owns_sample = false;
			return part->sample;
		}
	}

	struct bound_sample *copy = sample_copy(sample);

	estimates->held_bytes += copy->bytes;
	return copy;
}

void wake_estimates_add(struct wake_estimates *estimates, struct bound_sample *part)
{
	struct watched_thread *thread = map_get(&estimates->by_tid, part->task.tid);
	struct held_part held = { .time = part->row.time,
		                  .weight = part->row.weight,
		                  .space_time = part->space.time,
		                  .cpu = part->row.cpu,
		                  .owns_sample = true };

	if (!thread || part->row.state == STATE_RUNNABLE)
		write_part(estimates, part, 0);
	else if (thread->runnable_from && thread->runnable_from <= part->row.time)
		write_part(estimates, part, held.weight);
	else
		held.sample = take_or_copy(estimates, thread, part);
	if (!thread)
		return;
	held.asleep_until = thread->asleep_until;
	vec_push(&thread->held, held);
	estimates->held_bytes += sizeof(held);
}

void wake_estimates_end(struct wake_estimates *estimates, uint32_t tid, uint64_t time)
{
	struct watched_thread *thread = map_get(&estimates->by_tid, tid);

	if (!thread)
		return;
	for (size_t at = thread->held.len; at-- > 0 && !thread->held.items[at].ended_at;)
		thread->held.items[at].ended_at = time;
	if (estimates->held_bytes <= budget_bytes(BUDGET_PARKED, MAX_HELD_BYTES))
		return;
	write_guesses(estimates, thread, thread->held.len);
	thread->settled.found.is_known = false;
	thread->next.time = 0;
}

static void remove_thread(struct wake_estimates *estimates, uint32_t tid)
{
	struct watched_thread *thread = map_remove(&estimates->by_tid, tid);

	drop_held(estimates, thread, thread->held.len);
	vec_free(&thread->held);
	free(thread);
}

void wake_estimates_forget(struct wake_estimates *estimates, uint32_t tid)
{
	struct watched_thread *thread = map_get(&estimates->by_tid, tid);

	if (!thread)
		return;
	if (thread->next.time)
		settle(estimates, thread);
	write_guesses(estimates, thread, thread->held.len);
	remove_thread(estimates, tid);
}

static void look_run(struct job *untyped)
{
	struct machine *machine = untyped->machine;

	vec_each(look, &((struct look_job *)untyped)->looks) {
		look->time = machine_now(machine);
		look->found = machine->read_queueing(machine, look->tid);
	}
}

static void look_finish(struct job *untyped, bool stalled)
{
	struct look_job *job = (struct look_job *)untyped;
	struct wake_estimates *estimates = job->estimates;

	for (size_t i = 0; !stalled && i < job->looks.len; i++) {
		const struct look *look = &job->looks.items[i];
		struct watched_thread *thread = map_get(&estimates->by_tid, look->tid);

		if (thread && look->time > max_u64(thread->next.time, thread->settled.time))
			thread->next = *look;
	}
	estimates->has_unused_looks = true;
	if (--estimates->looks == 0 && estimates->has_last_look)
		wake_estimates_finish(estimates);
}

static void look_release(struct job *untyped)
{
	vec_free(&((struct look_job *)untyped)->looks);
}

static void look_at_threads(struct wake_estimates *estimates, uint64_t now, bool only_new)
{
	static const struct job_class class = { "read schedstat", QUICK_JOB_NS, true,
		                                look_run,         look_finish,  look_release };
	struct look_job job = { .job = { .class = &class, .priority = PRIORITY_NORMAL },
		                .estimates = estimates };

	map_each(slot, &estimates->by_tid) {
		const struct watched_thread *thread = slot->value;
		bool is_due = thread->held.len || thread->began_at + WATCHED_SLEEP_NS > now;

		if (!thread->settled.time || (is_due && !only_new))
			vec_push(&job.looks, (struct look){ .tid = (uint32_t)slot->key,
			                                    .losses = estimates->losses });
	}
	estimates->has_new_threads = false;
	if (!only_new)
		estimates->looked_at = now;
	if (!job.looks.len)
		return;
	estimates->looks++;
	machine_submit(estimates->samples->timeline->machine, xmemdup(&job, sizeof(job)));
}

static void use_looks(struct wake_estimates *estimates, uint64_t told_until)
{
	const struct map *living = &estimates->samples->timeline->tasks.threads;

	estimates->has_unused_looks = false;
	map_each_copy(slot, &estimates->by_tid) {
		struct watched_thread *thread = slot->value;

		if (thread->next.time > told_until)
			estimates->has_unused_looks = true;
		else if (!map_get(living, slot->key))
			wake_estimates_forget(estimates, (uint32_t)slot->key);
		else if (thread->next.time)
			settle(estimates, thread);
	}
}

void wake_estimates_end_round(struct wake_estimates *estimates, uint64_t told_until)
{
	if (estimates->has_unused_looks)
		use_looks(estimates, told_until);
	estimates->has_last_look = estimates->samples->is_ending;

	bool is_due = estimates->has_last_look ||
	              told_until >= estimates->looked_at + LOOK_INTERVAL_NS ||
	              estimates->held_bytes > budget_bytes(BUDGET_PARKED, MAX_HELD_BYTES) / 2;

	if (estimates->has_last_look ||
	    ((is_due || estimates->has_new_threads) && !estimates->looks))
		look_at_threads(estimates, told_until, !is_due);
}

void wake_estimates_finish(struct wake_estimates *estimates)
{
	map_each_copy(slot, &estimates->by_tid)
		wake_estimates_forget(estimates, (uint32_t)slot->key);
}

void wake_estimates_deinit(struct wake_estimates *estimates)
{
	map_each_copy(slot, &estimates->by_tid)
		remove_thread(estimates, (uint32_t)slot->key);
	map_deinit(&estimates->by_tid);
}
