#include "track/waits.h"

static bool is_alive(const struct samples *samples, uint32_t tid)
{
	const struct thread *thread = map_get(&samples->timeline->tasks.threads, tid);

	return thread && !thread->has_exited;
}

/* Walked at once if it can be, so that a sleeping thread does not hold a copy of its stack. */
static struct pending_sample *compact_copy(struct samples *samples, struct pending_sample sample)
{
	samples_walk(samples, &sample, MAY_WAIT);
	return pending_copy(&sample);
}

void waits_begin(struct waits *waits, struct samples *samples, struct pending_sample *sample)
{
	uint32_t tid = sample->task.tid;

	pending_free(map_remove(&waits->by_tid, tid));
	sample->row.state = STATE_BLOCKED;
	/* A thread's last switch has no return. */
	if (is_alive(samples, tid) && samples_may_want(samples, sample))
		map_put(&waits->by_tid, tid, compact_copy(samples, *sample));
}

static void submit_until(struct samples *samples, struct pending_sample *wait, uint64_t until)
{
	struct pending_sample part = *wait;

	if (until <= wait->row.time)
		return;
	part.row.weight = until - wait->row.time;
	samples_submit(samples, &part);
	wait->row.time = until;
}

void waits_switch(struct waits *waits, struct samples *samples, const struct event *event)
{
	struct pending_sample *wait = map_get(&waits->by_tid, event->tid);

	if (!wait)
		return;
	if (!event->context_switch.is_out) {
		submit_until(samples, wait, event->time + samples->timeline->wall_offset);
		pending_free(map_remove(&waits->by_tid, event->tid));
	} else if (event->context_switch.is_preempted) {
		wait->row.state = STATE_RUNNABLE;
	}
}

void waits_flush(struct waits *waits, struct samples *samples, uint64_t until)
{
	struct map going_on = { 0 };

	map_each(slot, &waits->by_tid) {
		if (!is_alive(samples, (uint32_t)slot->key))
			continue;

		struct pending_sample *wait =
			compact_copy(samples, *(struct pending_sample *)slot->value);

		submit_until(samples, wait, until);
		map_put(&going_on, slot->key, wait);
	}
	waits_drop(waits);
	waits->by_tid = going_on;
}

void waits_drop(struct waits *waits)
{
	map_each(slot, &waits->by_tid)
		pending_free(slot->value);
	map_deinit(&waits->by_tid);
}
