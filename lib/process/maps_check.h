/* The checks of one program's maps against /proc, as its samples see them. maps_checker.h makes
 * them. Main thread only. */
#pragma once

#include "machine/pending.h"
#include "process/maps.h"

struct maps_check {
	unsigned refs; /* its process, the checker, and samples */
	uint32_t pid;
	uint32_t container; /* its budget key */
	struct pending answer;
	uint64_t started; /* these two count readings of /proc */
	uint64_t answered;
	bool is_due;     /* another is to start */
	bool is_running; /* the last one has yet to be applied */
	uint64_t samples;
	uint64_t paid_at;      /* when the readings so far will have been rested for */
	struct maps *replaced; /* mappings in whose place other code was found */
	/* For the samples of a process in doubt. */
	uint64_t needed_reading; /* the last that one of them waits for */
	uint64_t confirmed_by;   /* the last of those that found the maps right, */
	struct maps *confirmed;  /* and these maps */
};

/* The reading that a sample waits for. */
struct check_ticket {
	struct maps_check *check; /* NULL: none */
	uint64_t reading;
	bool needs_proof; /* the sample gets no name unless that reading confirms its maps */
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
	maps_unref(check->confirmed);
	free(check);
}
