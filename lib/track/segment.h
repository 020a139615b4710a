/* The profile that the recorder is filling, with the rows that every segment starts with. */
#pragma once

#include "model/profile.h"
#include "source/sampler.h"

struct segment {
	struct profile profile;
	row_id host;
	VEC(row_id) events; /* in the order of the sampler's */
};

/* `start_time` and `start_monotonic` are those of the whole run. */
void segment_init(struct segment *segment, const struct sampler *sampler, uint64_t start_time,
                  uint64_t start_monotonic);
enum weight_unit segment_unit_of(const struct event_spec *spec);
/* Its tables have grown so large that a new segment should take over. */
bool segment_is_full(const struct segment *segment);
void segment_deinit(struct segment *segment);
