/* The live source: perf events and their rings. Each online CPU has one ring for samples and one
 * for side-band records, so that a burst of samples cannot evict a mapping. The rings belong to
 * quiet events of our own, which outlive every target; the real events write into them. */
#pragma once

#include "base/fd.h"
#include "base/map.h"
#include "event/event.h"
#include "source/cpus.h"
#include "source/event_fds.h"
#include "source/event_spec.h"
#include "source/perf_open.h"
#include "source/procfs.h"
#include "source/ring.h"

enum call_graph {
	CALL_GRAPH_UNWIND, /* from registers and a copy of the stack */
	CALL_GRAPH_FP,
	CALL_GRAPH_NONE,
};

#define MAX_STACK_BYTES 65528

typedef VEC(const char *) cgroup_list;

struct sampler_options {
	VEC(struct event_spec) events; /* empty: the default */
	uint64_t frequency;            /* 0 with no period: the default */
	uint64_t period;
	enum call_graph call_graph;
	uint32_t stack_bytes; /* 0: as many as the rings allow, up to the default */
	bool is_always_on;    /* the default rate is a tenth */
	bool off_cpu;
	bool keeps_arguments; /* of probes */
	bool keeps_stack_marks;
	const struct cpu_set *cpus; /* NULL: all */
	bool whole_machine;
	pid_list pids;
	pid_list tids;
	cgroup_list cgroups;
	uint32_t command_pid; /* followed from its exec, if there is no other target */
};

struct sampled_event {
	struct event_spec spec; /* as it was accepted */
	struct perf_event_attr attr;
};

typedef VEC(struct ring) ring_list;

struct sampler {
	const struct sampler_options *options;
	const struct ns_home *home;
	unsigned features;
	size_t max_held_fds;
	cpu_list cpus;
	ring_list side_rings; /* both in the order of cpus */
	ring_list sample_rings;
	struct event_layout side_layout;
	struct event_layout sample_layout;
	VEC(struct sampled_event) events;
	struct event_fds fds;
	struct map event_by_id;
	VEC(int) cgroup_dirs; /* those of -G */
	bool follows_tasks;   /* the events are bound to tasks, not to CPUs */
	pid_list processes;   /* those that were attached to */
	bool may_double; /* a thread may have inherited events and been given its own as well */
	bool reports_kernel_code; /* every load and unload of BPF programs on the machine */
	struct map id_by_thread;
	name_list notes; /* what it had to do without */
};

/* Settles events and rate, and maps the rings. Release it with sampler_deinit even on failure. */
int sampler_init(struct sampler *sampler, const struct sampler_options *options,
                 const struct ns_home *home, size_t max_held_fds, struct error *err);
/* Opens the events on the targets. Side-band records flow from here on, samples after
 * sampler_start at the latest. */
int sampler_attach(struct sampler *sampler, struct error *err);
bool sampler_samples_kernel(const struct sampler *sampler);
void sampler_start(struct sampler *sampler);
void sampler_stop(struct sampler *sampler);
/* The index in events that a sample belongs to, or -1 if it is a double and must be dropped. */
int sampler_event_of(struct sampler *sampler, const struct event *sample);
void sampler_deinit(struct sampler *sampler);
bool sampler_uses_cpu(const struct sampler *sampler, int cpu);
bool sampler_has_probes(const struct sampler_options *options);
