/* One budget, and how much of it each container holds. The two rules below keep a container that
 * asks for too much from starving its neighbours. A container is given by the number that
 * groups_budget_key gives it, 0 being the host. A zeroed set is empty. */
#pragma once

#include <stdbool.h>

#include "base/map.h"

struct shares {
	struct map by_container; /* it has no memory while nothing is held */
	size_t total;
};

void shares_take(struct shares *shares, uint32_t container, size_t amount);
void shares_return(struct shares *shares, uint32_t container, size_t amount);
/* For what cannot be taken back once it is given. The whole budget is twice `alone`, and a
 * container may take more while it holds less than is still free. So the first gets `alone`, the
 * second half of that, and a newcomer always finds some room. */
bool shares_have_room(const struct shares *shares, uint32_t container, size_t alone);
/* For what can be taken back: true if the budget is exceeded, and this container holds more than
 * an equal part of it. */
bool shares_must_yield(const struct shares *shares, uint32_t container, size_t budget);
void shares_deinit(struct shares *shares);
