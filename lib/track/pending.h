/* A sample on its way into the profile, with everything that the tasks may have forgotten by the
 * time it gets there. It borrows from the ring and the tasks until it is copied. */
#pragma once

#include "track/stacks.h"
#include "track/timeline.h"

/* Either may be NULL. */
struct sample_groups {
	struct group *cgroup;
	struct group *counted; /* that, or a pid namespace */
};

struct pending_sample {
	struct sample_event event;
	struct trace trace; /* once it has frames, the event's bytes are not needed */
	struct sample row;
	size_t event_at;
	const char *arguments; /* may be NULL */
	struct address_space space;
	struct task_row task; /* without its references */
	char comm[COMM_SIZE];
	struct sample_groups groups;
	struct exec_place *exec_place; /* if not NULL, its answer corrects the groups */
	uint64_t cgroup_id;
	struct mapped_file *awaited;
	size_t bytes; /* of a copy */
};

/* Describes the sample's thread as the timeline has it now. */
struct pending_sample pending_describe(struct timeline *timeline, const struct event *event,
                                       size_t event_at);
/* The placer has yet to tell where its process went. */
bool pending_awaits_place(const struct pending_sample *sample);
/* The best that is known by now. The result is borrowed. */
struct sample_groups pending_groups(struct timeline *timeline, const struct pending_sample *sample);
struct pending_sample *pending_copy(const struct pending_sample *sample);
/* For a copy. Takes NULL. */
void pending_free(struct pending_sample *sample);
