/* The records of the tracepoint that tells of each task that is moved to another cgroup. */
#pragma once

#include "base/cursor.h"

#define MOVE_TRACEPOINT "cgroup/cgroup_attach_task"

/* Offsets in a record. */
struct move_layout {
	uint64_t hierarchy_at;
	uint64_t tid_at;
	uint64_t path_at;
};

/* From the text of the tracepoint's `format`. Returns false if a field is missing. */
bool move_layout_init(struct move_layout *layout, struct cursor format);
/* The task's new cgroup from the true root, for the caller to free; NULL unless it is one of v2. */
char *move_parse(const struct move_layout *layout, struct cursor record, uint32_t *ret_tid);
