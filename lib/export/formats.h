/* The formats in which other tools take a profile. Write errors are left in the stream. */
#pragma once

#include <stdio.h>

#include "view/cpu_time.h"
#include "view/tally.h"

struct export_format {
	const char *name;
	bool holds_one_event;
	bool is_binary;
	bool takes_raw_frames; /* mangled names and line rows, with no frames for inlined calls */
	void (*write)(const struct profile *profile, const struct filter *filter, FILE *out);
};

/* NULL, with err set, if there is none. */
const struct export_format *export_format_find(const char *name, struct error *err);

void folded_write(const struct profile *profile, const struct filter *filter, FILE *out);
void pprof_write(const struct profile *profile, const struct filter *filter, FILE *out);
void speedscope_write(const struct profile *profile, const struct filter *filter, FILE *out);
/* The first leaves user code for perf to name; the second carries every name. */
void perf_data_write(const struct profile *profile, const struct filter *filter, FILE *out);
void perf_data_write_named(const struct profile *profile, const struct filter *filter, FILE *out);

struct thread_stack {
	row_id task;
	row_id stack;
	uint32_t is_cut;
};

/* Sums the samples that pass, for each thread and stack. Initialises `sums`, whose keys are struct
 * thread_stack. Returns the first sample's event. */
row_id thread_stacks_sum(const struct profile *profile, const struct filter *filter,
                         struct tally *sums);

/* Whether those sums are of CPU time, and only estimates. */
static inline bool export_has_estimates(const struct profile *profile, const struct filter *filter,
                                        row_id event)
{
	return profile_event(profile, event)->unit == UNIT_NANOSECONDS &&
	       cpu_time_is_estimate(cpu_time_of_code(profile, filter));
}

static inline bool event_weighs_time(const struct event_row *event)
{
	return event->unit == UNIT_NANOSECONDS || event->unit == UNIT_WAITING;
}
