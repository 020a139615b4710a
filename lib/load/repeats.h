/* Drops the samples that one input repeats from another. */
#pragma once

#include "model/profile.h"

/* The samples that one recording gave, which lie together in the profile's log. Those of one part
 * are never repeats of each other, however alike they are. */
struct part {
	char *name;     /* of its input */
	uint64_t first; /* the number of its first sample in the log */
	uint64_t count;
	size_t offset;        /* of that sample in the log's bytes */
	struct sample before; /* the sample before it, which decoding starts from */
	struct time_range times;
	bool has_spans;   /* folded text has none, and no times */
	uint64_t repeats; /* how many of its samples were dropped */
};

typedef VEC(struct part) part_list;

/* Only the first `count` calls of sample_next give samples of the part. */
static inline struct sample_iter part_iter(const struct profile *profile, const struct part *part)
{
	return sample_log_iter_from(&profile->samples, part->offset, &part->before);
}

/* Compares the samples of the runs that `is_suspect` marks by host, and the parts without times.
 * Sets each part's `repeats`. If any is above 0, the parts no longer fit the log. */
void repeats_drop(struct profile *profile, part_list *parts, const bool *is_suspect);
