/* The CPU time of a sampler's target. perf_meter.c says where each kind of target has it from. */
#pragma once

#include "source/perf/sampler.h"

/* A process or a thread that was named as a target. */
struct metered_task {
	uint32_t id;
	bool is_thread;
	bool has_ended;
	uint64_t cpu_ns; /* at its last reading */
};

/* A zeroed meter is closed. */
struct perf_meter {
	struct cpu_meter meter;
	const struct sampler *sampler; /* NULL while it is closed */
	VEC(struct metered_task) tasks;
	VEC(int) counters;
	bool has_clocks;   /* the scheduler's clocks can be had for this target */
	bool has_children; /* it has, or may have, made processes, which those leave out */
	bool is_stopped;   /* the CPU time stands still */
	bool has_failed;   /* so does that, but it is wrong */
	uint64_t first_clocks_ns;
	uint64_t counters_ns; /* at the last reading */
	struct cpu_reading reading;

	uint64_t exits; /* of threads, since the last reading */
	uint64_t sampled_weight;
	uint64_t unsampled_weight; /* the most that the events have counted beyond it */
	uint64_t longest_period;

	uint64_t samples;       /* with doubles, like sampled_weight */
	uint64_t single_weight; /* without them */
	bool was_read_without_program;
	int64_t unsampled_before_program;
};

/* Right after the sampler has attached. Returns false if it has no event to account for. */
bool perf_meter_open(struct perf_meter *meter, const struct sampler *sampler);
/* Takes a closed one too. */
void perf_meter_start(struct perf_meter *meter);
/* Takes any event, and heeds forks, exits and gaps. */
void perf_meter_see_change(struct perf_meter *meter, const struct event *event);
/* Also for one that is dropped. */
void perf_meter_see_sample(struct perf_meter *meter, const struct event *event, bool is_double);
/* When sampling has stopped. Later readings have the CPU time of this moment. */
void perf_meter_stop(struct perf_meter *meter);
/* It can still be read. */
void perf_meter_close(struct perf_meter *meter);
