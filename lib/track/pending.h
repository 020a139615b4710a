/* A sample on its way into the profile, with everything that the tasks may have forgotten by the
 * time it gets there. It borrows from the ring and the tasks until it is copied. */
#pragma once

#include "track/stacks.h"
#include "track/timeline.h"

struct pending_sample {
	struct sample_event event;
	struct trace trace; /* once it has frames, the event's bytes are not needed */
	struct sample row;
	size_t event_at;
	const char *arguments; /* may be NULL */
	struct address_space space;
	struct task_row task; /* without its references */
	char comm[COMM_SIZE];
	struct group *cgroup;
	struct group *group;
	struct mapped_file *awaited;
	size_t bytes; /* of a copy */
};

/* Describes the sample's thread as the timeline has it now. */
struct pending_sample pending_describe(struct timeline *timeline, const struct event *event,
                                       size_t event_at);
struct pending_sample *pending_copy(const struct pending_sample *sample);
/* For a copy. Takes NULL. */
void pending_free(struct pending_sample *sample);
