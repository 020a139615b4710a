/* Time off the CPU. A thread's stack is sampled as it is switched out, and the sample is held
 * until the switch back gives its weight. The kernel does not report wake-ups here, so a blocked
 * thread counts as blocked until it runs again.
 *
 * The kernel does not say whose records it lost. After a loss, any thread may therefore have woken
 * unseen, and every open wait is in doubt. Such a wait goes on once /proc shows its thread asleep
 * at the same instruction and stack pointer. Otherwise it is dropped. */
#pragma once

#include "pipeline/samples.h"

struct waits {
	struct samples *samples;
	struct map by_tid;
	uint64_t losses; /* how many times samples went missing */
	bool is_checking;
};

void waits_begin(struct waits *waits, struct bound_sample *sample);
void waits_switch(struct waits *waits, const struct event *event);
/* Writes what has been waited up to this time, so that a long wait shows when it was. For the waits
 * in doubt, a job does so later. Waits are measured on the events' clock, which no one can set. */
void waits_flush(struct waits *waits, uint64_t until);
/* After each round: has an interpreter's threads read that fell asleep before they were followed.
 */
void waits_read_sleepers(struct waits *waits);
void waits_doubt(struct waits *waits);
/* It must have no job. */
void waits_deinit(struct waits *waits);
