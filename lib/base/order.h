/* Rings are read one after another, so a later read can hold an earlier event. This queue gives
 * items back by time, and in order of arrival where times are equal. A zeroed queue is empty. */
#pragma once

#include <stdint.h>

#include "base/vec.h"

struct order_entry {
	uint64_t time;
	uint64_t arrival;
	void *item;
};

struct order {
	VEC(struct order_entry) heap;
	uint64_t arrivals;
};

void order_push(struct order *order, uint64_t time, void *item);
/* Removes the earliest item, unless it is later than `until`. NULL if there is none. */
void *order_pop(struct order *order, uint64_t until);
void order_deinit(struct order *order);
