/* Branches to the segment's samples. Their order is their meaning, so they cannot be parked one by
 * one as samples are: while one waits for a file's tables, all later ones wait behind it. */
#pragma once

#include "pipeline/samples.h"

/* Set the samples in a zeroed one. */
struct branch_queue {
	struct samples *samples;
	struct list batches;
	size_t held;        /* branches in them */
	struct map threads; /* what each one's last batch left, by tid */
};

/* Takes an EVENT_BRANCHES whose time the timeline has reached, and adds its losses to the span. */
void branch_queue_add(struct branch_queue *queue, const struct event *event, struct span_row *span);
void branch_queue_write(struct branch_queue *queue, bool may_wait);
void branch_queue_tidy(struct branch_queue *queue);
void branch_queue_deinit(struct branch_queue *queue);
