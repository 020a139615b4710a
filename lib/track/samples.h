/* Sample events to the segment's samples. Most are finished in place in the ring. One whose
 * tables are still being fetched is copied and parked, under a cap. Capture thread only. */
#pragma once

#include "track/pending.h"
#include "track/segment.h"

typedef VEC(const char *) glob_list;

enum patience {
	MAY_WAIT,
	MUST_FINISH, /* with whatever tables there are */
};

struct samples {
	const glob_list *containers; /* if there are any, only their samples are kept */
	struct timeline *timeline;
	struct segment *segment;
	struct stack_builder stacks;
	VEC(struct pending_sample *) parked;
	struct shares parked_bytes; /* by mount namespace */
	uint64_t count;             /* finished */
};

void samples_init(struct samples *samples, struct timeline *timeline, struct segment *segment,
                  const glob_list *containers);
/* Whether --container takes the group, as it is named now. */
bool samples_select(const struct samples *samples, struct group *group);
/* False if --container rules it out for good. */
bool samples_may_want(const struct samples *samples, const struct pending_sample *sample);
/* Gives the sample its trace, which it borrows until the next walk. False if it has to wait. */
bool samples_walk(struct samples *samples, struct pending_sample *sample, enum patience patience);
/* Returns whether the sample is done with: written, or not wanted. */
bool samples_try_finish(struct samples *samples, struct pending_sample *sample,
                        enum patience patience);
/* Finishes the sample, or parks a copy. */
void samples_submit(struct samples *samples, struct pending_sample *sample);
/* Call it when workers have finished jobs, and after each round. */
void samples_retry(struct samples *samples, enum patience patience);
/* Call it when the segment was replaced in place. */
void samples_enter_segment(struct samples *samples);
void samples_deinit(struct samples *samples);
