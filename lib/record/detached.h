/* When a task executes a program that changes its privileges, or one that it may not read, the
 * kernel takes the task's own events off it. This puts new ones on where we have the right, and
 * words the note. Events on whole CPUs or cgroups are not affected. */
#pragma once

#include "process/timeline.h"
#include "source/perf/sampler.h"

/* Zeroed at the start. Each of the three notes is given once. */
struct detached {
	bool has_told_of_gap;
	bool has_told_of_loss;
	bool has_told_of_shortage;
};

/* Call it after each step. It appends to `notes`, and returns how many processes lost events that
 * sampled them. */
size_t detached_follow(struct detached *detached, struct sampler *sampler,
                       struct timeline *timeline, name_list *notes);
/* A child can also be born outside the cgroups that a source listens to, so that neither its cgroup
 * nor its end is told. Call it once a second. */
void detached_find_strays(const struct source_info *info, struct timeline *timeline);
