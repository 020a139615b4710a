/* Which label holds for each group of tasks. Containers are named through that label. */
#pragma once

#include "model/profile.h"
#include "model/selection.h"

/* For each container row: its latest label, or its owner's. Outside containers it is the latest
 * label of the host's group 0, or 0 if there is none. The caller frees the array. */
row_id *labels_resolve(const struct profile *profile);
/* For each container row: its own latest label, or 0. The caller frees the array. */
row_id *labels_of_groups(const struct profile *profile);
/* What --container sees of a label from labels_resolve. */
struct container_traits label_traits(const struct profile *profile, row_id label);

/* Of the same age, the one that was read last is the newer. */
static inline bool label_is_newer(const struct profile *profile, row_id label, row_id other)
{
	uint64_t time = profile_label(profile, label)->time;
	uint64_t other_time = profile_label(profile, other)->time;

	return time == other_time ? label > other : time > other_time;
}

static inline uint32_t label_cid(const struct profile *profile, row_id label)
{
	return label ? profile_label(profile, label)->cid : CID_UNKNOWN;
}

static inline double label_limit_cores(const struct label_row *label)
{
	return label->limit_millicores / 1000.0;
}
