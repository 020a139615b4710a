/* Changes to a profile that has been read, after which every view of it needs no special case. */
#pragma once

#include "view/filter.h"

/* Drops the samples, spans and usage outside these times. Returns whether anything is left. */
bool rewrite_keep_time(struct profile *profile, uint64_t first, uint64_t last);
/* Drops the samples, times and events that do not pass. The filter then no longer fits. */
void rewrite_keep_passing(struct profile *profile, const struct filter *filter);
/* Where runs measured CPU time in ways that do not add up, such as cycles on two machines, or
 * cycles beside cpu-clock, makes their events one, in nanoseconds. */
void rewrite_as_cpu_time(struct profile *profile);
