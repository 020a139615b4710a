/* CPU time over the time of a recording, in all and for each container, and its busiest span.
 * Containers go by their index in containers.h, which also feeds it. */
#pragma once

#include "view/cpu_time.h"
#include "view/time_slots.h"

#define ALL_CONTAINERS UINT32_MAX
/* In place of the cores of a slot in which no recorder ran. */
#define NOT_RECORDED (-1.0)

/* A zeroed one is empty. */
struct cpu_history {
	struct time_slots slots; /* none if there is no history to tell */
	uint64_t start_time;     /* of the recording */
	double *recorded;        /* for each slot, the seconds in which a recorder ran */
	double seconds;          /* the sum of those */
	VEC(struct slot_use {
		uint32_t use;
		uint32_t slot;
		double seconds;
	}) parts;           /* a container may have several for one slot */
	VEC(size_t) latest; /* for each container, one more than the index of its last part */
	struct cpu_time total;
	double average_cores;
	struct busiest_span {
		uint32_t first;
		uint32_t end;
		double cores;
		uint32_t riser; /* the container that was furthest above its own average there */
	} busiest;
};

/* It stays empty if the event or the filter is not for CPU time, or if the filter's time is shorter
 * than `least_ns`. */
void cpu_history_init(struct cpu_history *history, const struct profile *profile,
                      const struct filter *filter, const struct event_row *event,
                      uint64_t least_ns);
/* Only for one with slots. */
void cpu_history_add(struct cpu_history *history, uint32_t use, uint64_t time,
                     struct cpu_time used);
/* Likewise, for CPU time that has no sample to tell its moment. */
void cpu_history_spread(struct cpu_history *history, uint32_t use, uint64_t begin, uint64_t end,
                        struct cpu_time used);
/* Finds the busiest span. Without CPU time, it leaves no slots. */
void cpu_history_finish(struct cpu_history *history);
void cpu_history_deinit(struct cpu_history *history);

/* The cores of one container, or of ALL_CONTAINERS, in each slot. The caller frees them. */
double *cpu_history_cores(const struct cpu_history *history, uint32_t use);
/* Appends the options that choose the busiest span. */
void cpu_history_put_options(const struct cpu_history *history, struct buffer *out);
