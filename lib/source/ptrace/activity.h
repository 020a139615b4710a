/* What /proc tells of a thread's running, and the decisions that follow from it: whether a stop is
 * worth making, whether it gave a fair sample, and what that weighs. Pure.
 *
 * A fair sample is of a moment at which the thread was on a CPU. The state R is not enough, for a
 * thread that has just been woken has it too, and its stack is that of its sleep. But the kernel
 * counts how often a thread has come onto a CPU and how often it has left one, and the first is one
 * more than the second for just as long as it runs. */
#pragma once

#include "system/sleeping.h"

/* A zeroed one is that of a thread at its birth. */
struct activity {
	struct schedstat seen; /* these two at the last look */
	struct switches switches;
	int64_t miscount;    /* arrivals less departures while it is off the CPU; normally 0 */
	uint64_t looked_ns;  /* its CPU time at the last look, which a stop leaves alone */
	uint64_t weighed_ns; /* the CPU time up to which samples stand for it */
};

enum position {
	POSITION_AWAY, /* asleep, or waiting for a CPU since a wake-up */
	POSITION_ON_CPU,
	POSITION_PREEMPTED, /* it waits for a CPU, perhaps only because we have taken its own */
	POSITION_PREEMPTED_LATE, /* the same, but it ran on for a while after the tick */
};

struct stop_facts {
	struct schedstat counters;
	bool has_slept; /* since the look */
	bool is_in_call;
};

/* Takes a look: the text of its status, and the schedstat that was read after that. */
enum position activity_look(struct activity *activity, struct cursor status, struct schedstat now);
/* For a thread of POSITION_PREEMPTED that left its CPU at one time, and a tick that was due at the
 * other. */
enum position activity_judge_preemption(const struct activity *activity, uint64_t left_at,
                                        uint64_t due_at, uint64_t period_ns);
/* Whether it was on a CPU more often than it needs to come to its stop. It has then slept or been
 * preempted since the look, which only its status can tell apart. */
bool activity_has_moved(const struct activity *activity, enum position position,
                        struct schedstat stopped);
/* Takes what was read during a stop. Returns whether that gives a fair sample. */
bool activity_stop(struct activity *activity, enum position position, struct stop_facts facts);
/* What it has used since the last call. Of the time before the last look, at most `limit_ns`. */
uint64_t activity_take_cpu_time(struct activity *activity, uint64_t limit_ns);
