/* The profile that the pipeline is filling, and its rows that are not about one sample. A long
 * recording is a series of segments, each with tables of its own, so whatever holds for the whole
 * run is added to each again. */
#pragma once

#include "container/groups.h"
#include "model/profile.h"

struct segment {
	struct profile *profile; /* borrowed */
	row_id host;
	struct source_info *info;
	VEC(row_id) events; /* one for each of the source's kinds */
};

void segment_begin(struct segment *segment, struct profile *profile, row_id host,
                   struct groups *groups);
/* For this segment and all later ones. Takes a string from malloc, or NULL. */
void segment_add_note(struct segment *segment, char *note);
row_id segment_event_row(struct segment *segment, uint32_t kind);
/* NULL stands for the tasks that are in no group. */
row_id segment_group_row(struct segment *segment, struct group *group);
/* Adds labels and usage for what has changed about the groups that have a row. */
void segment_describe_groups(struct segment *segment, struct groups *groups, uint64_t time);
