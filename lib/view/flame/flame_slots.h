/* The stretches of time that the page's strip shows. */
#pragma once

#include "view/time_slots.h"

struct flame_slots {
	uint64_t start_time; /* of the recording, a whole number of slots before theirs */
	struct time_slots slots;
	double *recorded; /* for each slot, the seconds in which a recorder ran */
};

/* Unless every sample has a time of its own, there are no slots, and flame_slot_of gives 0. */
void flame_slots_init(struct flame_slots *strip, const struct profile *profile,
                      const struct filter *filter);
void flame_slots_deinit(struct flame_slots *strip);

static inline uint32_t flame_slot_of(const struct flame_slots *strip, const struct sample *sample)
{
	return strip->slots.count ? time_slot_of(&strip->slots, sample->time) : 0;
}
