/* The checks of one program's maps against /proc, as its samples see them. maps_checker.h makes
 * them. Main thread only. */
#pragma once

#include "machine/pending.h"
#include "process/maps.h"

struct maps_check {
	unsigned refs; /* its process, the checker, and samples */
	uint32_t pid;
	uint32_t container; /* its budget key */
	uint64_t reset_time;
	struct pending answer;
	uint64_t started; /* these two count readings of /proc */
	uint64_t answered;
	bool is_due;     /* another is to start */
	bool is_running; /* the last one has yet to be applied */
	uint64_t samples;
	uint64_t paid_at;      /* when the readings so far will have been rested for */
	struct maps *replaced; /* mappings in whose place other code was found */
};

/* The reading that a sample waits for. */
struct check_ticket {
	struct maps_check *check; /* NULL: none */
	uint64_t reading;
};

/* These two take NULL. */
static inline struct maps_check *maps_check_ref(struct maps_check *check)
{
	if (check)
		check->refs++;
	return check;
}

static inline void maps_check_unref(struct maps_check *check)
{
	if (!check || --check->refs)
		return;
	maps_unref(check->replaced);
	free(check);
}
