/* Time off the CPU. A thread's stack is sampled as it is switched out, and the sample is held
 * until the switch back gives its weight. A thread that slept is runnable from its wake-up
 * on. If the source does not tell wake-ups, wake_estimates.h works them out.
 *
 * The kernel does not say whose records it lost. After a loss, any thread may therefore have woken
 * unseen, and every open wait is in doubt. Such a wait goes on once /proc shows its thread asleep
 * at the same instruction and stack pointer. Otherwise it is dropped. */
#pragma once

#include "pipeline/wake_estimates.h"

struct waits {
	struct samples *samples;
	const struct source_info *info;
	struct wake_estimates estimates;
	struct map by_tid;
	uint64_t losses; /* how many times samples went missing */
	bool is_checking;
};

void waits_init(struct waits *waits, struct samples *samples, const struct source_info *info);
void waits_begin(struct waits *waits, struct bound_sample *sample);
void waits_switch(struct waits *waits, const struct event *event);
void waits_wake(struct waits *waits, const struct event *event);
/* Writes what has been waited up to this time, so that a long wait shows when it was. For the waits
 * in doubt, a job does so later. Waits are measured on the events' clock, which no one can set. */
void waits_flush(struct waits *waits, uint64_t until);
void waits_end_round(struct waits *waits, uint64_t told_until);
void waits_doubt(struct waits *waits);
/* After the last jobs: writes what is still held back. */
void waits_finish(struct waits *waits);
/* It must have no job. */
void waits_deinit(struct waits *waits);
