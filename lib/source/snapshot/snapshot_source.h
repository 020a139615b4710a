/* The source of `prof threads`: one sample of each thread, with its state as the sample's
 * `arguments`. A thread that could not be read has a sample without a stack. */
#pragma once

#include "source/snapshot/census.h"

/* The threads that have one kind of gap. */
struct shortfall {
	size_t threads;
	uint32_t pid; /* these two of the last of them */
	uint32_t tracer_pid;
};

/* It must not move. */
struct snapshot_source {
	struct source source;
	struct census census;
	struct shortfall shortfalls[THREAD_GAP_COUNT];
	struct shortfall traced; /* whether or not that left a gap */
	size_t stacks;
	bool has_told_clock;
};

/* It fills `info` in, and fails for a task that is not there. The arguments are borrowed. */
int snapshot_source_init(struct snapshot_source *snapshot, struct source_info *info,
                         struct samples *samples, const struct sampler_options *options,
                         const struct ns_home *home, struct error *err);
/* After the stop: how many threads were stopped, and which lack their stacks. */
void snapshot_source_add_notes(const struct snapshot_source *snapshot, name_list *notes);
