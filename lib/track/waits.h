/* Time off the CPU. A thread's stack is sampled as it is switched out, and the sample is held
 * until the switch back gives its weight. The kernel does not report wake-ups here, so a blocked
 * thread counts as blocked until it runs again. A zeroed set is empty. Capture thread only. */
#pragma once

#include "track/samples.h"

struct waits {
	struct map by_tid;
};

void waits_begin(struct waits *waits, struct samples *samples, struct pending_sample *sample);
void waits_switch(struct waits *waits, struct samples *samples, const struct event *event);
/* Writes what has been waited up to this wall-clock time, so that a long wait shows when it was. */
void waits_flush(struct waits *waits, struct samples *samples, uint64_t until);
/* After a loss, any of them may have ended unseen. */
void waits_drop(struct waits *waits);
