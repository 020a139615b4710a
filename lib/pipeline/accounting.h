/* Writes the account rows, which say how much CPU time the samples stand for. Counting samples
 * cannot tell that: the kernel retunes the period of cycles by the wall clock, samples get lost,
 * and a thread that ends within a period has none. The time of the whole run comes from the
 * source's meter, and that of each container from its cgroup. */
#pragma once

#include "pipeline/samples.h"

struct accounting {
	struct samples *samples;
	struct cpu_meter *meter; /* NULL: there is no accounting */
	struct cpu_account run;
	struct cpu_reading written; /* of the meter, at the end of the run's last row */
	uint64_t newest_time;       /* of a sample */
};

/* When the source has started. */
void accounting_start(struct accounting *accounting, struct cpu_meter *meter);
/* For every sample, also one that --container will drop. */
void accounting_add_sample(struct accounting *accounting, const struct bound_sample *sample);
/* Right after a round, which has told everything up to `told_until`. Returns how many samples
 * the kernel may have skipped since the last call. */
uint64_t accounting_write(struct accounting *accounting, uint64_t told_until);
