/* The arena is driven at random, with a byte of its own in each block. */
#include "base/arena.h"

#include <string.h>

#include "base/alloc.h"
#include "base/number.h"
#include "check.h"

#define ROOM_BYTES (64 * KIB)
#define SLOTS 64
#define STEPS 20000

struct slot {
	uint8_t *bytes;
	size_t size;
};

static void check_filled(const uint8_t *bytes, size_t size, size_t mark)
{
	for (size_t i = 0; i < size; i++)
		CHECK_EQ(bytes[i], mark);
}

/* Returns whether the arena had room. */
static bool change_slot(struct arena *arena, struct slot *slot, size_t mark)
{
	size_t size = test_random_below(1U << test_random_below(15));

	check_filled(slot->bytes, slot->size, mark);
	if (slot->bytes && test_random_below(2)) {
		arena_free(arena, slot->bytes);
		*slot = (struct slot){ 0 };
		return true;
	}
	if (slot->bytes ? !arena_resize(arena, slot->bytes, size)
	                : !(slot->bytes = arena_alloc(arena, size)))
		return false;
	check_filled(slot->bytes, min_u64(size, slot->size), mark);
	slot->size = arena_size_of(slot->bytes);
	CHECK(slot->size >= size && (uintptr_t)slot->bytes % 16 == 0);
	CHECK(arena_owns(arena, slot->bytes) && arena_owns(arena, slot->bytes + slot->size - 1));
	memset(slot->bytes, (int)mark, slot->size);
	return true;
}

TEST(arena_blocks_never_overlap_and_all_join_again)
{
	auto_free char *room = xmalloc(ROOM_BYTES);
	struct slot slots[SLOTS] = { 0 };
	struct arena arena;
	size_t refusals = 0;

	arena_init(&arena, room, ROOM_BYTES);
	for (size_t step = 0; step < STEPS; step++) {
		size_t at = test_random_below(SLOTS);

		refusals += !change_slot(&arena, &slots[at], at);
	}
	CHECK(refusals > 0 && refusals < STEPS / 2);
	for (size_t at = 0; at < SLOTS; at++) {
		if (slots[at].bytes)
			arena_free(&arena, slots[at].bytes);
	}
	CHECK(!arena_alloc(&arena, SIZE_MAX));
	CHECK(arena_alloc(&arena, ROOM_BYTES - 16) == room + 16);
	CHECK(!arena_alloc(&arena, 0));
}

TEST(arena_that_is_zeroed_has_no_room)
{
	struct arena arena = { 0 };

	CHECK(!arena_alloc(&arena, 0) && !arena_owns(&arena, NULL));
}
