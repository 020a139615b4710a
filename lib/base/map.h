/* A hash map from 64-bit keys to pointers that are not NULL. A zeroed map is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/alloc.h"

struct map_slot {
	uint64_t key;
	void *value;
};

struct map {
	struct map_slot *slots;
	size_t slot_count;
	size_t len;
};

void *map_get(const struct map *map, uint64_t key);
/* Both return the value that the key had, or NULL. */
void *map_put(struct map *map, uint64_t key, void *value);
void *map_remove(struct map *map, uint64_t key);
/* The used slot after `slot`; the first one after NULL. */
struct map_slot *map_next(const struct map *map, struct map_slot *slot);
/* Leaves the values to the caller. */
void map_deinit(struct map *map);
/* The same for values that `free` releases. */
void map_free_values(struct map *map);
/* The used slots, and an empty one after them. The caller frees the array. */
struct map_slot *map_copy_slots(const struct map *map);

/* The map must not change meanwhile. */
#define map_each(slot, map)                                                                        \
	for (struct map_slot *slot = map_next(map, NULL); (slot); (slot) = map_next(map, slot))
/* Goes through a copy of the slots, so the body may remove the slot's key from the map. */
#define map_each_copy(slot, map)                                                                   \
	for (struct map_slot *slot##s auto_free = map_copy_slots(map), *slot = slot##s;            \
	     (slot)->value; (slot)++)
