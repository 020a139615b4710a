/* The samples that pass a filter, summed for each thread and stack. */
#pragma once

#include "view/filter.h"
#include "view/tally.h"

struct thread_stack {
	row_id task;
	row_id stack;
	uint32_t is_cut;
};

/* Initialises `sums`, whose keys are struct thread_stack. Returns the first sample's event. */
row_id thread_stacks_sum(const struct profile *profile, const struct filter *filter,
                         struct tally *sums);

static inline bool event_weighs_time(const struct event_row *event)
{
	return event->unit == UNIT_NANOSECONDS || event->unit == UNIT_WAITING;
}
