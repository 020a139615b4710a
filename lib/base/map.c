#include "base/map.h"

#include "base/hash.h"

static size_t home_of(const struct map *map, uint64_t key)
{
	return hash_mix(0, key) & (map->slot_count - 1);
}

/* The key's slot, or the empty one where it belongs. */
static struct map_slot *find_slot(const struct map *map, uint64_t key)
{
	size_t at = home_of(map, key);

	while (map->slots[at].value && map->slots[at].key != key)
		at = (at + 1) & (map->slot_count - 1);
	return &map->slots[at];
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->slot_count = old.slot_count ? old.slot_count * 2 : 16;
	map->slots = xcalloc(map->slot_count, sizeof(*map->slots));
	map_each(slot, &old)
		*find_slot(map, slot->key) = *slot;
	free(old.slots);
}

void *map_get(const struct map *map, uint64_t key)
{
	return map->len ? find_slot(map, key)->value : NULL;
}

void *map_put(struct map *map, uint64_t key, void *value)
{
	if (map->len * 2 >= map->slot_count)
		grow(map);

	struct map_slot *slot = find_slot(map, key);
	void *old = slot->value;

	*slot = (struct map_slot){ key, value };
	if (!old)
		map->len++;
	return old;
}

/* Moves later entries of the same run back, so that no search stops early at the hole. */
static void close_hole(struct map *map, size_t hole)
{
	size_t mask = map->slot_count - 1;

	for (size_t at = (hole + 1) & mask; map->slots[at].value; at = (at + 1) & mask) {
		size_t from_home = (at - home_of(map, map->slots[at].key)) & mask;

		if (from_home >= ((at - hole) & mask)) {
			map->slots[hole] = map->slots[at];
			hole = at;
		}
	}
	map->slots[hole].value = NULL;
}

void *map_remove(struct map *map, uint64_t key)
{
	void *old = map_get(map, key);

	if (old) {
		close_hole(map, (size_t)(find_slot(map, key) - map->slots));
		map->len--;
	}
	return old;
}

struct map_slot *map_next(const struct map *map, struct map_slot *slot)
{
	for (size_t at = slot ? (size_t)(slot - map->slots) + 1 : 0; at < map->slot_count; at++) {
		if (map->slots[at].value)
			return &map->slots[at];
	}
	return NULL;
}

void map_deinit(struct map *map)
{
	free(map->slots);
	*map = (struct map){ 0 };
}

void map_free_values(struct map *map)
{
	map_each(slot, map)
		free(slot->value);
	map_deinit(map);
}

struct map_slot *map_copy_slots(const struct map *map)
{
	struct map_slot *copy = xcalloc(map->len + 1, sizeof(*copy));
	size_t len = 0;

	map_each(slot, map)
		copy[len++] = *slot;
	return copy;
}
