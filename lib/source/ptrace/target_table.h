/* The processes that the ptrace sampler watches. At each tick it starts a look at those that are
 * due, and it takes their answers. Main thread only. */
#pragma once

#include "base/order.h"
#include "pipeline/samples.h"
#include "source/perf/sampler.h"
#include "source/ptrace/births.h"
#include "source/ptrace/watch.h"

/* Set the first six in a zeroed one. It must not move. */
struct target_table {
	struct samples *samples;
	const struct sampler_options *options;
	const struct ns_home *home;
	size_t max_fds;
	struct tick tick;
	struct event_sink sink; /* for side-band events, which cannot wait for a round */
	bool follows_gap;       /* that tick came long after the one before */
	bool has_stopped;       /* the owner's to set: further answers are dropped */
	struct map by_pid;
	size_t looks;       /* under way */
	struct order taken; /* samples, as struct owned_event; the owner takes them out */
	struct unsampled sums;
	struct trace_refusal refusal; /* the last one that cost CPU time */
};

/* For a process that is there at the start. */
void target_table_add(struct target_table *table, uint32_t pid);
/* Adds the process, if it belongs to the targets. */
void target_table_take_birth(struct target_table *table, struct birth birth);
/* For a tick that is so many periods after the one before. */
void target_table_look(struct target_table *table, uint64_t periods);
/* It must have no job. */
void target_table_deinit(struct target_table *table);
