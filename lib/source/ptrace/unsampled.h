/* The CPU time that the sampler had no chance to sample.
 *
 * A thread or a process can come and go between two ticks, or sleep again before it is stopped. The
 * kernel adds such a thread's time to its process's, and such a process's to that of its parent's
 * children. So these totals tell how much time is missing.
 *
 * The brief threads that do get a sample are a fair choice of all, since the chance grows with the
 * time used. So a thread's first sample is filled up to a whole period from the missing time. What
 * is then still missing counts as lost samples. Pure. */
#pragma once

#include "base/cursor.h"

/* The sums of a recording. */
struct unsampled {
	uint64_t seen_ns;    /* by the threads' own counters */
	uint64_t family_ns;  /* by the processes' totals, which lag */
	uint64_t weighed_ns; /* by samples, lost ones too */
	uint64_t lost_ns;
	uint64_t refused_ns; /* of threads that we may not stop; it fills up no sample */
};

/* What was last read of one process. A zeroed one is that of a process at its birth. */
struct family_time {
	uint64_t own_ns;
	uint64_t children_ns; /* of those that it has waited for */
	uint64_t read_at;
	uint32_t parent_pid;
	bool is_unknown; /* it is older than the recording, and has yet to be read */
};

/* What those two have gained from one reading to the next. */
struct family_gain {
	uint64_t own_ns;
	uint64_t children_ns;
};

/* Takes the text of the process's `stat`. */
struct family_gain family_time_update(struct family_time *time, struct cursor stat, uint64_t now);
/* The weight of a sample that stands for `used_ns` of its thread, and is to weigh `wanted_ns` if
 * other time that lacks a sample allows it. */
uint64_t unsampled_weigh(struct unsampled *sums, uint64_t used_ns, uint64_t wanted_ns);
/* How many more samples are to count as lost. */
uint64_t unsampled_take_losses(struct unsampled *sums, uint64_t period_ns);
