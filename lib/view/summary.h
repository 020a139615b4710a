/* What is true of a whole profile, whatever the filters. */
#pragma once

#include "view/names.h"

struct summary {
	uint64_t start_time;
	double seconds; /* during which at least one recorder ran */
	uint64_t cpus;  /* each machine counts once */
	uint64_t lost_samples;
	uint64_t skipped_samples;
	uint64_t lost_records;
	uint64_t throttles;
	uint64_t dropped_branches;
	uint64_t branch_gaps;
};

/* Nothing is advised that all the runs had. An old recording or a perf.data file tells of none. */
struct traits {
	uint64_t of_all;
	uint64_t of_any;
};

static inline bool event_is_off_cpu(const struct profile *profile, row_id event)
{
	return profile_event(profile, event)->unit == UNIT_WAITING;
}

/* Its weights are worth showing as they are. */
static inline bool event_weighs_sizes(const struct event_row *event)
{
	return event->unit == UNIT_BYTES || event->unit == UNIT_VALUE;
}

/* The first event decides, since the loader leaves such events alone or puts them first. */
static inline bool profile_weighs_sizes(const struct profile *profile)
{
	return profile_count(profile, TABLE_EVENT) > 1 &&
	       event_weighs_sizes(profile_event(profile, 1));
}

struct summary summary_of(const struct profile *profile);
struct traits summary_traits(const struct profile *profile);

/* ptrace counts time in the kernel for the user code that entered it. */
static inline bool summary_tells_kernel_time(const struct profile *profile)
{
	return !(summary_traits(profile).of_any & RUN_USES_PTRACE);
}

typedef VEC(struct time_range) time_range_list;

/* When at least one recorder ran between two times, in order. The caller frees the list. */
time_range_list summary_recorded_ranges(const struct profile *profile, uint64_t first,
                                        uint64_t last);
/* The sum of those, in seconds. */
double summary_seconds_between(const struct profile *profile, uint64_t first, uint64_t last);
/* From the start of the first to the end of the last; zero if there is none. */
struct time_range summary_held_time(const struct profile *profile);
/* "2026-12-25 03:00:00 UTC to 2026-12-25 03:05:00 UTC (300.0 s)". */
void summary_put_held_time(struct buffer *out, struct time_range held);
/* Where the first span begins, since a rotated file holds only a part of its run. Without spans,
 * the start of the earliest run, or 0. */
uint64_t summary_start_time(const struct profile *profile);
/* How many samples are of waiting, or else how many are not. */
uint64_t summary_count_samples(const struct profile *profile, bool off_cpu);
/* Like summary_list_names, for the events that are of waiting, or else for the others. */
size_t summary_list_events(const struct profile *profile, bool off_cpu, name_fn name,
                           struct buffer *out);
/* Appends the distinct names of a table's rows, joined by commas. Returns how many they are. */
size_t summary_list_names(const struct profile *profile, enum table table, name_fn name,
                          struct buffer *out);
/* The same for the hosts, unless no input names its host. */
size_t summary_list_hosts(const struct profile *profile, struct buffer *out);
