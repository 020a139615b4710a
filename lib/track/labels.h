/* Groups to the container, label and usage rows of a segment. */
#pragma once

#include "track/groups.h"
#include "track/segment.h"

/* NULL stands for the tasks that are in no group. */
row_id labels_row_of(struct segment *segment, struct group *group);
/* Writes what has changed about the groups that have a row. */
void labels_flush(struct segment *segment, struct groups *groups, uint64_t time);
/* For a new segment. */
void labels_forget_rows(struct groups *groups);
