/* Sums of CPU time, and how far they can be trusted.
 *
 * A sum that has all the samples of its accounts is what the kernel accounted, whatever the event
 * and whatever became of other samples. A sum of only some of them, such as one command's, divides
 * the accounts by the samples' weights. That holds as long as the samples fall evenly on the time.
 * Where there is reason to doubt it, the sum is an estimate, which views mark. */
#pragma once

#include "view/accounts.h"
#include "view/filter.h"

/* It stands before a figure that is an estimate. */
#define ESTIMATE_MARK "~"
/* For a view whose figures are all of one kind. */
#define ESTIMATE_REMARK "CPU times are estimates"

enum doubt {
	DOUBT_LOSSES = 1 << 0,        /* samples were lost or throttled */
	DOUBT_SHORT_THREADS = 1 << 1, /* threads ended before their next sample */
	DOUBT_ONE_MODE = 1 << 2,      /* only user mode or only the kernel was sampled */
	DOUBT_BARE_CYCLES = 1 << 3,   /* cycles that no account covers */
	DOUBT_EXITS = 1 << 4,         /* the account itself is rough */
	DOUBT_NOT_TIME = 1 << 5,      /* the event does not go with time at all */
	DOUBT_DETACHED = 1 << 6,      /* the kernel stopped following a process */
	DOUBT_CUT = 1 << 7,           /* the recording has the time, but lost its samples */
	DOUBT_BRIEF_RUNS = 1 << 8,    /* threads ran too briefly for ptrace to stop them */
};

struct cpu_time {
	double seconds;
	double doubted_seconds;
	unsigned doubts;
};

/* What a sum is of. */
enum cpu_sum {
	SUM_OF_RUNS,       /* all samples, whatever the filter */
	SUM_OF_CONTAINERS, /* those of whole containers that pass the filter */
	SUM_OF_CODE,       /* any smaller part */
};

/* What is known of one run, within the time of the sum. */
struct run_facts {
	uint64_t begin_time;   /* of the part of it that the profile has; 0 for its start */
	uint64_t end_time;     /* of its last span */
	double seconds;        /* by its own accounts */
	double missed_seconds; /* of those, in short threads */
	unsigned doubts;
	row_id label;      /* of its tasks' container, unless it is mixed */
	bool has_one_mode; /* its clock samples only user mode, or only the kernel */
	bool is_mixed;     /* its own accounts are of several containers */
	bool is_split;     /* the filter leaves out some of its tasks or code */
};

struct cpu_timer {
	const struct profile *profile;
	enum cpu_sum sum;
	uint64_t first_time;
	uint64_t last_time;
	row_id *labels;         /* by container row */
	bool *is_split;         /* by label: only some of its samples are summed */
	struct run_facts *runs; /* by host row */
};

void cpu_timer_init(struct cpu_timer *timer, const struct profile *profile,
                    const struct filter *filter, enum cpu_sum sum);
void cpu_timer_deinit(struct cpu_timer *timer);
void cpu_timer_add_sample(const struct cpu_timer *timer, const struct sample *sample,
                          struct cpu_time *time);
/* Whether the filter leaves out some of an account's samples, time aside. */
bool cpu_timer_splits(const struct cpu_timer *timer, const struct account_row *account);
/* The time of an account that has no sample to stand for it, and else none. `ret_label` is of the
 * container that it counts for. */
struct cpu_time cpu_timer_unsampled(const struct cpu_timer *timer,
                                    const struct account_row *account, row_id *ret_label);

/* Of everything that was recorded, whatever the filter. */
struct cpu_time cpu_time_of_runs(const struct profile *profile, const struct filter *filter);
/* Of the samples that pass the filter, as a flame graph or an export divides it. */
struct cpu_time cpu_time_of_code(const struct profile *profile, const struct filter *filter);

/* What short threads ran after their last samples, in the runs where that matters. */
struct missed_time {
	double seconds; /* 0 if there is no such run */
	double used_seconds;
	bool is_estimate;
};

struct missed_time cpu_time_missed(const struct profile *profile, const struct filter *filter);

static inline double missed_percent(struct missed_time missed)
{
	return 100 * missed.seconds / missed.used_seconds;
}

static inline void cpu_time_add(struct cpu_time *time, struct cpu_time more)
{
	time->seconds += more.seconds;
	time->doubted_seconds += more.doubted_seconds;
	time->doubts |= more.doubts;
}

/* It may be off by more than 5%. */
bool cpu_time_is_estimate(struct cpu_time time);
/* False if there is none, or if the event allows not even an estimate. */
bool cpu_time_is_known(struct cpu_time time);
/* ESTIMATE_MARK or "". */
const char *cpu_time_mark(struct cpu_time time);
