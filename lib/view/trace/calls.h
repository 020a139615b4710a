/* Pairs the entry and return hits of one run into calls, for each container and function. */
#pragma once

#include "model/profile.h"

#define RETURN_SUFFIX "__return"

struct call_group {
	row_id label;            /* of its container */
	const char *function;    /* the entry's event */
	VEC(uint64_t) durations; /* nanoseconds, shortest first; never empty */
};

struct calls {
	VEC(struct call_group) groups; /* most calls first */
	uint64_t unpaired_entries;
	uint64_t unpaired_returns;
	/* Calls made while hits were being lost. A lost return and a lost entry make one call of
	 * two, so they are left out, unless no others were seen. */
	uint64_t doubtful;
	bool has_only_doubtful;
	struct string_set names;
};

void calls_init(struct calls *calls, const struct profile *profile);
void calls_deinit(struct calls *calls);
/* The shortest duration that `percent` of the calls do not exceed. `percent` is 1 to 100. */
uint64_t calls_percentile(const struct call_group *group, unsigned percent);
