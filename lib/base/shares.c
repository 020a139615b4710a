#include "base/shares.h"

#include <stdlib.h>

#include "base/alloc.h"

static size_t held_by(const struct shares *shares, uint32_t tenant)
{
	const size_t *held = map_get(&shares->by_tenant, tenant);

	return held ? *held : 0;
}

void shares_take(struct shares *shares, uint32_t tenant, size_t amount)
{
	size_t *held = map_get(&shares->by_tenant, tenant);

	if (held)
		*held += amount;
	else if (amount)
		map_put(&shares->by_tenant, tenant, xmemdup(&amount, sizeof(amount)));
	shares->total += amount;
}

void shares_return(struct shares *shares, uint32_t tenant, size_t amount)
{
	size_t *held = map_get(&shares->by_tenant, tenant);

	if (!held)
		return;
	*held -= amount;
	shares->total -= amount;
	if (!*held)
		free(map_remove(&shares->by_tenant, tenant));
	if (!shares->total)
		map_deinit(&shares->by_tenant);
}

bool shares_have_room(const struct shares *shares, uint32_t tenant, size_t alone)
{
	return held_by(shares, tenant) + shares->total < 2 * alone;
}

bool shares_must_yield(const struct shares *shares, uint32_t tenant, size_t budget)
{
	return shares->total > budget && held_by(shares, tenant) * shares->by_tenant.len > budget;
}

void shares_deinit(struct shares *shares)
{
	map_each(slot, &shares->by_tenant)
		free(slot->value);
	map_deinit(&shares->by_tenant);
}
