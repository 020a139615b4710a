#include "base/shares.h"

#include <stdlib.h>

#include "base/alloc.h"

static size_t held_by(const struct shares *shares, uint32_t container)
{
	const size_t *held = map_get(&shares->by_container, container);

	return held ? *held : 0;
}

void shares_take(struct shares *shares, uint32_t container, size_t amount)
{
	size_t *held = map_get(&shares->by_container, container);

	if (held)
		*held += amount;
	else if (amount)
		map_put(&shares->by_container, container, xmemdup(&amount, sizeof(amount)));
	shares->total += amount;
}

void shares_return(struct shares *shares, uint32_t container, size_t amount)
{
	size_t *held = map_get(&shares->by_container, container);

	if (!held)
		return;
	*held -= amount;
	shares->total -= amount;
	if (!*held)
		free(map_remove(&shares->by_container, container));
	if (!shares->total)
		map_deinit(&shares->by_container);
}

bool shares_have_room(const struct shares *shares, uint32_t container, size_t alone)
{
	return held_by(shares, container) + shares->total < 2 * alone;
}

bool shares_must_yield(const struct shares *shares, uint32_t container, size_t budget)
{
	return shares->total > budget &&
	       held_by(shares, container) * shares->by_container.len > budget;
}

void shares_deinit(struct shares *shares)
{
	map_free_values(&shares->by_container);
}
