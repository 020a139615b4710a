/* CPU time over the time of a recording, in all and for each container, and its busiest span. */
#pragma once

#include "view/containers/containers.h"
#include "view/time_slots.h"

#define ALL_CONTAINERS UINT32_MAX
/* In place of the cores of a slot in which no recorder ran. */
#define NOT_RECORDED (-1.0)

struct cpu_history {
	const struct containers *containers;
	struct time_slots slots; /* none if there is no history to tell */
	double *recorded;        /* for each slot, the seconds in which a recorder ran */
	VEC(struct slot_use {
		uint32_t use; /* an index into the containers' `all` */
		uint32_t slot;
		double seconds;
	}) parts; /* a container may have several for one slot */
	struct cpu_time total;
	double average_cores;
	struct busiest_span {
		uint32_t first;
		uint32_t end;
		double cores;
		uint32_t riser; /* the container that was furthest above its own average there */
	} busiest;
};

/* It stays empty if the samples that pass are not of CPU time, or if the recording is shorter than
 * `least_ns`. It borrows the containers. */
void cpu_history_init(struct cpu_history *history, const struct containers *containers,
                      uint64_t least_ns);
void cpu_history_deinit(struct cpu_history *history);
/* The cores of one container, or of ALL_CONTAINERS, in each slot. The caller frees them. */
double *cpu_history_cores(const struct cpu_history *history, uint32_t use);
/* Appends the options that choose the busiest span. */
void cpu_history_put_options(const struct cpu_history *history, struct buffer *out);
