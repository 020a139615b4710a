/* An allocator within one piece of memory, which it never gives back to the kernel. It has no lock.
 * A zeroed arena has no room. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/list.h"

#define ARENA_BINS 32

struct arena {
	char *start;
	size_t size;
	struct list bins[ARENA_BINS]; /* bin N has the free blocks of 2^N to 2^(N+1) bytes */
};

/* The memory must be aligned to 16 bytes, and its size a multiple of that below 4 GiB. */
void arena_init(struct arena *arena, void *memory, size_t size);
/* NULL if there is no room. */
void *arena_alloc(struct arena *arena, size_t size);
/* Returns false, and changes nothing, unless it can be done without a move. */
bool arena_resize(struct arena *arena, void *memory, size_t size);
void arena_free(struct arena *arena, void *memory);
/* At least what was asked for. */
size_t arena_size_of(void *memory);

static inline bool arena_owns(const struct arena *arena, const void *memory)
{
	return (uintptr_t)memory - (uintptr_t)arena->start < arena->size;
}
