/* A set of perf events and their rings. Each online CPU has one ring for samples and one for
 * side-band records, so that a burst of samples cannot evict a mapping, and a doorbell. The rings
 * belong to quiet events of our own, which outlive every target; the real events write into them.
 * perf_source.h reads them. */
#pragma once

#include "base/fd.h"
#include "base/map.h"
#include "source/events/event_spec.h"
#include "source/perf/event_fds.h"
#include "source/perf/perf_open.h"
#include "source/perf/perf_record.h"
#include "source/rings/ring.h"
#include "system/cgroup_moves.h"
#include "system/cpus.h"
#include "system/procfs.h"

#define DEFAULT_STACK_BYTES (32 * KIB)

enum call_graph {
	CALL_GRAPH_UNWIND, /* from registers and a copy of the stack */
	CALL_GRAPH_FP,
	CALL_GRAPH_NONE,
};

enum sampler_choice {
	SAMPLER_PERF,
	SAMPLER_PTRACE,
	SAMPLER_AUTO, /* perf events, or ptrace if they are refused */
};

typedef VEC(const char *) cgroup_list;

struct sampler_options {
	enum sampler_choice choice;
	VEC(struct event_spec) events; /* empty: the default */
	uint64_t frequency;            /* 0 with no period: the default */
	uint64_t period;
	enum call_graph call_graph;
	uint32_t stack_bytes; /* 0: as many as the rings allow, up to the default */
	bool is_always_on;    /* the default rate is a tenth */
	bool off_cpu;
	bool memory;
	bool only_counts;     /* samples lose their addresses, so that no file is read for them */
	bool keeps_arguments; /* of probes */
	bool keeps_stack_marks;
	bool skips_languages;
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
	struct cpu_set cpus; /* those of -C whose cores have it; none unless it is plain */
	bool is_of_memory;
};

struct sampler {
	const struct sampler_options *options;
	const struct ns_home *home;
	unsigned features;
	size_t max_held_fds;
	cpu_list cpus;
	ring_list side_rings; /* all three in the order of cpus */
	ring_list sample_rings;
	ring_list doorbells; /* may be empty; see side_band.c */
	struct event_layout side_layout;
	struct event_layout sample_layout;
	VEC(struct sampled_event) events;
	struct event_fds fds;
	struct map event_by_id;
	VEC(int) cgroup_dirs; /* those of -G */
	bool may_double; /* a thread may have inherited events and been given its own as well */
	bool has_attached_again;
	int program; /* the BPF program of its sampling events; or -1 */
	struct map id_by_thread;
	struct move_layout moves;
	uint64_t woken_tid_at;       /* in the record of a wake-up */
	bool is_refused;             /* sampler_init got no event at all */
	const char *small_rings_fix; /* if they are smaller than wanted; else NULL */
	bool is_copy_capped;         /* the rings have no room for larger copies of stacks */
	struct source_info info;
};

/* Settles events and rate, and maps the rings. Release it with sampler_deinit even on failure. */
int sampler_init(struct sampler *sampler, const struct sampler_options *options,
                 const struct ns_home *home, size_t max_held_fds, struct error *err);
/* Opens the events on the targets. Side-band records flow from here on, samples after
 * sampler_start at the latest. */
int sampler_attach(struct sampler *sampler, struct error *err);
/* For a process that has lost its events. Sets errno on failure. */
int sampler_attach_again(struct sampler *sampler, uint32_t pid);
/* Opens the event by which a BPF program writes into that CPU's ring. The sampler keeps the
 * descriptor that it returns. Sets errno on failure. */
int sampler_open_chain_output(struct sampler *sampler, size_t cpu_at);
/* Takes the descriptor. Events that tasks have inherited by now do not get the program. */
void sampler_attach_program(struct sampler *sampler, int program);
/* Gives such a task events of its own, whose samples then count in place of the others'. */
void sampler_cover_thread(struct sampler *sampler, uint32_t tid);
/* For a tracepoint that names tasks, such as "sched/sched_wakeup": an event that samples each hit,
 * and the text of its format. Returns false if it is missing or of no use. */
bool sampler_find_tracepoint(const struct sampler *sampler, const char *name,
                             struct perf_event_attr *ret, struct buffer *format);
bool sampler_samples_kernel(const struct sampler *sampler);
void sampler_start(struct sampler *sampler);
/* The index in events that a sample belongs to, or -1 if it is a double and must be dropped. */
int sampler_event_of(struct sampler *sampler, const struct event *sample);
/* For a thread whose events are gone: whichever samples it next is no double. */
void sampler_forget_claims(struct sampler *sampler, uint32_t tid);
void sampler_deinit(struct sampler *sampler);
bool sampler_uses_cpu(const struct sampler *sampler, int cpu);
bool sampler_has_probes(const struct sampler_options *options);
/* For a target's process. With -t the threads' processes are listed too, but not sampled whole. */
bool sampler_takes_whole(const struct sampler_options *options, const struct ns_home *home,
                         uint32_t pid);
/* For an item of `cgroups`, whose events also cover those below it. Of two equal ones, the first
 * counts. */
bool sampler_cgroup_is_within_another(const struct sampler_options *options, const char **name);

/* How many threads should share the reading of its rings; 0 if the main thread will do. */
size_t sampler_wanted_walkers(const struct sampler *sampler);
/* Whether it can spare so many descriptors on each CPU, for what it could do without. */
bool sampler_can_spare(const struct sampler *sampler, size_t descriptors);
/* For sampler_init, once the events are settled, and for sampler_deinit. */
int sampler_create_rings(struct sampler *sampler, struct error *err);
void sampler_unmap_rings(struct sampler *sampler);

/* These three are in faults.c. The fields of a fault that this kernel gives us, or 0 without
 * --memory. The samples of all events get them, so that a ring finds an id and a stack in the same
 * place in each. It notes what the figures will lack. */
uint64_t faults_fields(struct sampler *sampler);
/* A fault's sample lacks the period, since asking for that would sample every fault. */
struct event_layout faults_layout_of_next(const struct sampler *sampler, const struct ring *ring);
/* Turns its period into bytes. Returns false if the fault made no memory resident. */
bool faults_weigh(const struct sampler *sampler, struct sample_event *sample);
