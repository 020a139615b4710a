/* The first stage of a sample: it is bound to its task, its container and the maps of its own
 * moment. From then on it needs nothing that the tasks may change or forget, so it can wait for as
 * long as it must. It borrows from its event and from the tasks until it is copied. */
#pragma once

#include "pipeline/walk/walker.h"
#include "process/timeline.h"

/* Either may be NULL. */
struct sample_groups {
	struct group *cgroup;
	struct group *counted; /* that, or a pid namespace */
};

struct bound_sample {
	struct waiter waiter; /* these two are for a parked copy */
	struct link in_parked;
	struct sample_event event;
	struct trace trace; /* once it has frames, the event's stacks are not needed */
	/* Of a frame in an interpreter's file, once its names are fetched. */
	uint64_t interpreter_pc;
	uint32_t kind;
	struct sample row;      /* its time is still on the events' clock */
	uint64_t runnable_tail; /* of a blocked row's weight: it is written as a second row */
	struct task_row task;   /* these two without their references to other rows */
	char comm[COMM_SIZE];
	struct address_space space;
	struct sample_groups groups;
	struct exec_placement *exec; /* if not NULL, its answer corrects the groups */
	struct check_ticket ticket;  /* its answer can take its maps away */
	size_t bytes;                /* of a copy */
};

/* The timeline must have reached the event's time. */
void sample_bind(struct timeline *timeline, const struct event *event, struct bound_sample *ret);
/* Takes the answer about its exec, if it has one. Returns what is still to be waited for. */
struct pending *sample_follow_exec(struct groups *groups, struct bound_sample *sample);
/* The same for the check of its maps, once it has its trace. */
struct pending *sample_follow_check(struct bound_sample *sample);
/* For one that can wait no longer: it goes by what the check has found so far. */
void sample_end_check(struct bound_sample *sample);
struct bound_sample *sample_copy(const struct bound_sample *sample);
/* Whether two walked samples of one thread and kind differ only in their rows and their times. */
bool sample_is_alike(const struct bound_sample *first, const struct bound_sample *second);
/* For a copy. Takes NULL. */
void sample_free(struct bound_sample *sample);
