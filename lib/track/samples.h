/* Sample events to the segment's samples. Most are finished in place in the ring. One whose
 * tables are still being fetched is copied and parked, under a cap. Capture thread only. */
#pragma once

#include "track/segment.h"
#include "track/stacks.h"
#include "track/timeline.h"

typedef VEC(const char *) glob_list;

struct samples {
	const glob_list *containers; /* if there are any, only their samples are kept */
	struct timeline *timeline;
	struct segment *segment;
	struct stack_builder stacks;
	VEC(struct parked_sample *) parked;
	size_t parked_bytes;
	uint64_t count; /* finished */
};

void samples_init(struct samples *samples, struct timeline *timeline, struct segment *segment,
                  const glob_list *containers);
/* The timeline must stand at the sample's time. `event_at` is an index into the segment's events.
 */
void samples_add(struct samples *samples, const struct event *event, size_t event_at);
/* Call it when workers have finished jobs, and after each round. */
void samples_retry(struct samples *samples, enum patience patience);
/* Call it when the segment was replaced in place. */
void samples_enter_segment(struct samples *samples);
void samples_deinit(struct samples *samples);
