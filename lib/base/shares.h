/* How much of one budget each tenant holds. A zeroed set is empty. */
#pragma once

#include <stdbool.h>

#include "base/map.h"

struct shares {
	struct map by_tenant; /* it has no memory while nothing is held */
	size_t total;
};

void shares_take(struct shares *shares, uint32_t tenant, size_t amount);
void shares_return(struct shares *shares, uint32_t tenant, size_t amount);
/* For what cannot be taken back. A tenant holds no more than it leaves free of twice `alone`, so
 * one gets `alone`, and a newcomer finds room. */
bool shares_have_room(const struct shares *shares, uint32_t tenant, size_t alone);
/* For what can: the budget is exceeded, and this tenant holds more than an equal part of it. */
bool shares_must_yield(const struct shares *shares, uint32_t tenant, size_t budget);
void shares_deinit(struct shares *shares);
