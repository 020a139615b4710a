/* The walks that a source's walkers do on their own threads, before a sample is bound.
 *
 * A walker cannot know the maps of a sample's own moment, so it takes those that the process had
 * when the round began. The main thread takes the result only if they turn out to be the same, and
 * if it lacks nothing. Otherwise it walks the stack itself. So walkers change no result.
 *
 * They only read: the maps, to which this holds references, and the tables of their files. Those
 * change only when a job is collected or images are trimmed, which must wait for the round's end.
 * What is known of a VM changes with each walk, so stacks with its code are left alone. */
#pragma once

#include "pipeline/walk/walker.h"
#include "source/source.h"

/* A zeroed one is for a source without walkers. */
struct early_walks {
	struct early_walker *walkers;
	size_t count;
	struct map maps_by_pid; /* empty outside a round */
};

/* Gives the source its way to walk. */
void early_walks_init(struct early_walks *walks, struct source_info *info);
void early_walks_begin_round(struct early_walks *walks, const struct tasks *tasks);
void early_walks_end_round(struct early_walks *walks);
/* The trace that a walker has found, if it holds; else one without frames. It borrows from the
 * sample. */
struct trace early_walk_of(const struct sample_event *sample, const struct address_space *space);
void early_walks_deinit(struct early_walks *walks);
