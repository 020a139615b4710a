/* Pairs the hits of one run into calls, for each container and function. */
#pragma once

#include "model/open_calls.h"
#include "model/profile.h"

struct call_group {
	row_id label;                     /* of its container */
	const char *function;             /* its event */
	VEC(uint64_t) durations;          /* nanoseconds, shortest first; can be empty */
	uint64_t untimed[CALL_END_COUNT]; /* calls without a duration, by the reason */
	uint32_t roles;                   /* of its entry: enum site_role */
};

struct calls {
	VEC(struct call_group) groups; /* most durations first */
	uint64_t unpaired_entries;     /* the untimed calls of all groups */
	uint64_t unpaired_returns;
	/* Calls made while hits were being lost. A lost return and a lost entry make one call of
	 * two, so they are left out, unless no others were seen. */
	uint64_t doubtful;
	bool has_only_doubtful;
};

/* The calls borrow their names from the profile. */
void calls_init(struct calls *calls, const struct profile *profile);
void calls_deinit(struct calls *calls);
/* The shortest duration that `percent` of the calls do not exceed. `percent` is 1 to 100. */
uint64_t calls_percentile(const struct call_group *group, unsigned percent);
