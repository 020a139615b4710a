/* One side of a comparison: its rows, and what is true of it as a whole. */
#pragma once

#include "view/cpu_time.h"
#include "view/query.h"

struct diff_side {
	const struct profile *profile;
	const struct filter *filter;
	struct query query;
	/* The same rows by squared weights. It has no table if all weights are equal. */
	struct query squares;
	struct profile squared; /* borrows all but its samples */
	struct amount total;
	double effective_samples;
	double length;        /* in seconds */
	struct cpu_time time; /* as a report has it, so also what no sample stands for */
	size_t containers;
	bool is_whole_command; /* from its start to its exit */
};

/* Borrows the profile, the filter and the keys. The side must not move. */
void diff_side_init(struct diff_side *side, const struct profile *profile,
                    const struct filter *filter, const key_list *keys, bool wants_children);
void diff_side_deinit(struct diff_side *side);

static inline bool diff_side_has_time(const struct diff_side *side)
{
	return side->total.cpu_seconds > 0 && side->length > 0;
}

static inline double diff_side_cores(const struct diff_side *side, double cpu_seconds)
{
	return cpu_seconds / side->length;
}
