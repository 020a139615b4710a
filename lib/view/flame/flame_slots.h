/* The stretches of time that the page's strip shows. */
#pragma once

#include "base/vec.h"
#include "view/filter.h"

struct flame_slots {
	uint64_t start_time; /* of the recording */
	uint64_t length_ns;
	uint64_t first;            /* in slots from start_time */
	VEC(uint64_t) recorded_ns; /* for each slot, how long a recorder ran in it */
};

/* Unless every sample has a time of its own, there are no slots, and flame_slot_of gives 0. */
void flame_slots_init(struct flame_slots *slots, const struct profile *profile,
                      const struct filter *filter);
void flame_slots_deinit(struct flame_slots *slots);
uint32_t flame_slot_of(const struct flame_slots *slots, const struct sample *sample);
