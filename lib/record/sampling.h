/* A live pipeline with all that feeds it: the sampler and its source. A recording has
 * one, and the wait of --when-cpu another. */
#pragma once

#include "branch/branch_source.h"
#include "pipeline/pipeline.h"
#include "record/detached.h"
#include "record/live_machine.h"
#include "source/chains/bpf_taker.h"
#include "source/ptrace/ptrace_source.h"
#include "source/snapshot/sleeper_source.h"
#include "source/snapshot/snapshot_source.h"
#include "source/uprobes/probe_source.h"

/* It must not move. */
struct sampling {
	struct sampler sampler;
	struct perf_source perf;
	struct bpf_taker chains;
	struct probe_source probes; /* these two wrap `perf`, if the recording has them */
	struct branch_source branches;
	struct sleeper_source sleepers;  /* wraps any of those, for --off-cpu */
	struct snapshot_source snapshot; /* each of these two in place of them all */
	struct ptrace_source ptrace;
	struct pipeline pipeline;
	struct detached detached;
	uint64_t targets_asked_at;
};

struct sampling_setup {
	const struct host_view *host;
	struct machine *machine; /* made by the first sampling_connect */
	const glob_list *containers;
	const struct naming *naming;
	struct branch_trace *trace; /* may be NULL */
	int signal_fd;
	size_t max_fds; /* for events, and again for leases */
	bool jvm_attach;
	bool is_snapshot;
	void (*show_note)(const char *text);
};

static inline bool sampling_uses_ptrace(const struct sampling *sampling)
{
	return sampling->ptrace.table.options;
}

/* Opens the events. Threads start only with sampling_connect, so that capabilities can be dropped
 * in between. */
int sampling_open(struct sampling *sampling, const struct sampler_options *options,
                  const struct sampling_setup *setup, struct error *err);
int sampling_connect(struct sampling *sampling, struct sampling_setup *setup, struct error *err);
/* False unless -p or -t chose the target, or a snapshot is complete. */
bool sampling_targets_have_ended(struct sampling *sampling);
