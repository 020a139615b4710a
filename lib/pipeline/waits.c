#include "pipeline/waits.h"

static bool is_alive(const struct samples *samples, uint32_t tid)
{
	const struct thread *thread = map_get(&samples->timeline->tasks.threads, tid);

	return thread && !thread->has_exited;
}

/* Walked at once if it can be, so that a sleeping thread does not hold a copy of its stack. */
static struct bound_sample *compact_copy(struct samples *samples, struct bound_sample sample)
{
	samples_walk(samples, &sample, true);
	return sample_copy(&sample);
}

void waits_begin(struct map *waits, struct samples *samples, struct bound_sample *sample)
{
	uint32_t tid = sample->task.tid;

	sample_free(map_remove(waits, tid));
	sample->row.state = STATE_BLOCKED;
	/* A thread's last switch has no return. */
	if (is_alive(samples, tid) && samples_may_want(samples, sample))
		map_put(waits, tid, compact_copy(samples, *sample));
}

static void submit_until(struct samples *samples, struct bound_sample *wait, uint64_t until)
{
	struct bound_sample part = *wait;

	if (until <= wait->row.time)
		return;
	part.row.weight = until - wait->row.time;
	samples_submit(samples, &part);
	wait->row.time = until;
}

void waits_switch(struct map *waits, struct samples *samples, const struct event *event)
{
	struct bound_sample *wait = map_get(waits, event->tid);

	if (!wait)
		return;
	if (!event->context_switch.is_out) {
		submit_until(samples, wait, event->time);
		sample_free(map_remove(waits, event->tid));
	} else if (event->context_switch.is_preempted) {
		wait->row.state = STATE_RUNNABLE;
	}
}

void waits_flush(struct map *waits, struct samples *samples, uint64_t until)
{
	map_each_copy(slot, waits) {
		struct bound_sample *wait = map_remove(waits, slot->key);

		if (is_alive(samples, (uint32_t)slot->key)) {
			map_put(waits, slot->key, compact_copy(samples, *wait));
			submit_until(samples, map_get(waits, slot->key), until);
		}
		sample_free(wait);
	}
}

void waits_drop(struct map *waits)
{
	map_each(slot, waits)
		sample_free(slot->value);
	map_deinit(waits);
}
