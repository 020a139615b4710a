/* Time off the CPU. A thread's stack is sampled as it is switched out, and the sample is held
 * until the switch back gives its weight. The kernel does not report wake-ups here, so a blocked
 * thread counts as blocked until it runs again. `waits` has them by tid. */
#pragma once

#include "pipeline/samples.h"

void waits_begin(struct map *waits, struct samples *samples, struct bound_sample *sample);
void waits_switch(struct map *waits, struct samples *samples, const struct event *event);
/* Writes what has been waited up to this time, so that a long wait shows when it was. Waits are
 * measured on the events' clock, which no one can set. */
void waits_flush(struct map *waits, struct samples *samples, uint64_t until);
/* After a loss, any of them may have ended unseen. */
void waits_drop(struct map *waits);
