/* Blocks lie back to back, and each header tells where its two neighbours are. A block that is
 * freed joins its free neighbours, so what growing vectors leave behind serves the next large one.
 * The smallest bin that fits is used first, so that the end of the memory is touched last. */
#include "base/arena.h"

#define ALIGNMENT 16

struct block {
	uint32_t size;        /* with this header */
	uint32_t size_before; /* 0 for the first */
	bool is_free;
	_Alignas(ALIGNMENT) struct link link; /* of a free block; a used one's bytes begin here */
};

#define HEADER_BYTES offsetof(struct block, link)

static struct block *block_of(void *memory)
{
	return (struct block *)((char *)memory - HEADER_BYTES);
}

static struct block *block_at(struct block *block, ptrdiff_t distance)
{
	return (struct block *)((char *)block + distance);
}

/* NULL after the last. */
static struct block *next_block(const struct arena *arena, struct block *block)
{
	struct block *next = block_at(block, block->size);

	return arena_owns(arena, next) ? next : NULL;
}

static unsigned bin_of(uint32_t size)
{
	return ARENA_BINS - 1 - (unsigned)__builtin_clz(size);
}

/* For at most the arena's size. */
static uint32_t block_size_for(size_t size)
{
	size = (size + HEADER_BYTES + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
	return (uint32_t)(size > sizeof(struct block) ? size : sizeof(struct block));
}

static void set_size(const struct arena *arena, struct block *block, uint32_t size)
{
	block->size = size;

	struct block *next = next_block(arena, block);

	if (next)
		next->size_before = size;
}

/* The size that a block would have with the next one, if that is free. */
static uint32_t size_with_next(const struct arena *arena, struct block *block)
{
	const struct block *next = next_block(arena, block);

	return block->size + (next && next->is_free ? next->size : 0);
}

static void join_next(const struct arena *arena, struct block *block)
{
	uint32_t size = size_with_next(arena, block);

	if (size > block->size)
		list_remove(&block_at(block, block->size)->link);
	set_size(arena, block, size);
}

/* The block before it must be in use. */
static void put_in_bin(struct arena *arena, struct block *block)
{
	join_next(arena, block);
	block->is_free = true;
	block->link.list = NULL;
	list_append(&arena->bins[bin_of(block->size)], &block->link);
}

/* Frees what a used block has beyond `size`, if that makes a block. */
static void trim(struct arena *arena, struct block *block, uint32_t size)
{
	struct block *rest = block_at(block, size);

	if (block->size - size < sizeof(struct block))
		return;
	rest->size = block->size - size;
	set_size(arena, block, size);
	put_in_bin(arena, rest);
}

void arena_init(struct arena *arena, void *memory, size_t size)
{
	*arena = (struct arena){ .start = memory, .size = size };
	*(struct block *)memory = (struct block){ .size = (uint32_t)size };
	put_in_bin(arena, memory);
}

void *arena_alloc(struct arena *arena, size_t size)
{
	if (size >= arena->size)
		return NULL;

	uint32_t needed = block_size_for(size);

	for (unsigned bin = bin_of(needed); bin < ARENA_BINS; bin++) {
		struct link *newest = arena->bins[bin].last;

		for (int i = 0; i < 8 && newest && block_of(newest)->size < needed; i++)
			newest = newest->previous;
		if (newest && block_of(newest)->size >= needed) {
			list_remove(newest);
			block_of(newest)->is_free = false;
			trim(arena, block_of(newest), needed);
			return newest;
		}
	}
	return NULL;
}

bool arena_resize(struct arena *arena, void *memory, size_t size)
{
	struct block *block = block_of(memory);

	if (size >= arena->size || block_size_for(size) > size_with_next(arena, block))
		return false;
	join_next(arena, block);
	trim(arena, block, block_size_for(size));
	return true;
}

void arena_free(struct arena *arena, void *memory)
{
	struct block *block = block_of(memory);
	struct block *before = block_at(block, -(ptrdiff_t)block->size_before);

	if (before->is_free) {
		list_remove(&before->link);
		before->size += block->size;
		block = before;
	}
	put_in_bin(arena, block);
}

size_t arena_size_of(void *memory)
{
	return block_of(memory)->size - HEADER_BYTES;
}
