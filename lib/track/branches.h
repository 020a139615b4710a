/* Batches of branches to the segment's samples. Their order is their meaning, so while one waits
 * for a file's tables, all later ones wait too. Capture thread only. */
#pragma once

#include "source/branch_source.h"
#include "track/samples.h"

struct branches {
	struct branch_source *source; /* NULL if the recording traces none */
	struct samples *samples;
	uint32_t command_pid;
	size_t event_at;                   /* in the segment's events */
	struct order arrived;              /* ahead of the timeline */
	VEC(struct queued_batch *) queued; /* behind it, with their tasks */
	size_t held;                       /* branches in both */
	struct map threads;                /* what each one's last batch left, by tid */
	uint64_t dropped;
	uint64_t gaps;
};

/* For a batch that does not come from `source`. */
void branches_add(struct branches *branches, const struct branch_batch *batch);
/* Takes every side-band event, as soon as it is read. */
void branches_follow(struct branches *branches, const struct event *event);
/* Call it before the side-band is drained, so that no batch misses its mappings. */
void branches_drain(struct branches *branches);
/* The same for the last time. */
int branches_stop(struct branches *branches, struct error *err);
/* Advances the timeline through the batches that have arrived. */
void branches_place(struct branches *branches);
void branches_write(struct branches *branches, enum patience patience);
void branches_tidy(struct branches *branches);
void branches_deinit(struct branches *branches);
