/* Reads a sample of a branch event as an edge between two frames. */
#pragma once

#include "model/profile.h"

/* Neither frame is of inlined code. */
struct edge {
	row_id from;
	row_id to;
};

static inline bool event_is_branch(const struct profile *profile, row_id event)
{
	return profile_event(profile, event)->unit == UNIT_BRANCH;
}

/* Whether there are events, and all are of branches. */
bool profile_is_branches(const struct profile *profile);
struct edge edge_of(const struct profile *profile, const struct sample *branch);
/* The innermost frame at the source, inlined or not. 0 for a sample that is no branch. */
row_id branch_source(const struct profile *profile, const struct sample *sample);
/* A call, or a jump to the first instruction of another function. */
bool branch_enters_function(const struct profile *profile, const struct sample *sample);
