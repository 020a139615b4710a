/* A set is an array of values, and a hash table of indexes into it with linear probing. Nothing
 * is ever removed. The table holds no whole hashes, so growing it hashes every value again. But an
 * index is smaller than the number of slots, and the bits of a slot above it hold a tag from the
 * hash. That spares a look at most values that differ, each of which would miss the cache. */
#include "base/intern.h"

#include <string.h>
#include <sys/auxv.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/number.h"

#define MAX_BLOCK_BYTES (256 * KIB)
#define FIRST_SLOT_COUNT 16
#define MANY_SLOTS (1U << 16)

static size_t next_slot(const struct intern_index *index, size_t at)
{
	return (at + 1) & (index->slot_count - 1);
}

static uint32_t tag_of(const struct intern_index *index, uint64_t hash)
{
	return (uint32_t)((hash >> 32) & ~(index->slot_count - 1));
}

/* Goes on to the next slot that has this tag, and returns its index + 1. Returns 0 at an empty
 * one. */
static inline uint32_t next_candidate(const struct intern_index *index, uint32_t tag, size_t *at)
{
	for (; index->slots[*at]; *at = next_slot(index, *at)) {
		if ((index->slots[*at] ^ tag) < index->slot_count)
			return index->slots[*at] ^ tag;
	}
	return 0;
}

/* A profiled program chooses the names that are hashed here. If it knew the seed, it could choose
 * names that collide and make each look-up slow. */
static uint64_t secret_seed(void)
{
	const size_t random_bytes = 16;

	return hash_bytes((const void *)getauxval(AT_RANDOM), random_bytes);
}

/* Growing hashes every value again, so a small table grows fourfold. A large one only doubles, to
 * spare memory. */
static size_t next_slot_count(size_t count)
{
	if (!count)
		return FIRST_SLOT_COUNT;
	return count < MANY_SLOTS ? count * 4 : count * 2;
}

/* `hash_at` gives the hash of a value in the set. */
static void grow(struct intern_index *index, size_t len, const void *set,
                 uint64_t (*hash_at)(const void *set, uint32_t at))
{
	free(index->slots);
	index->seed = secret_seed();
	index->slot_count = next_slot_count(index->slot_count);
	index->slots = xcalloc(index->slot_count, sizeof(*index->slots));
	alloc_prefault(index->slots, index->slot_count * sizeof(*index->slots));
	for (uint32_t i = 0; i < len; i++) {
		uint64_t hash = hash_at(set, i);
		size_t at = hash & (index->slot_count - 1);

		while (index->slots[at])
			at = next_slot(index, at);
		index->slots[at] = tag_of(index, hash) | (i + 1);
	}
}

static bool is_half_full(const struct intern_index *index, size_t len)
{
	return len * 2 >= index->slot_count;
}

static uint64_t row_hash_at(const void *set, uint32_t at)
{
	const struct row_set *rows = set;

	return hash_seeded(rows->index.seed, row_set_at(rows, at), rows->row_size);
}

/* musl's memcmp goes byte by byte, which shows in a profile of the recorder. */
static bool rows_equal(const uint8_t *a, const uint8_t *b, size_t size)
{
	size_t at = 0;

	for (; size - at >= sizeof(uint32_t); at += sizeof(uint32_t)) {
		uint32_t word_a;
		uint32_t word_b;

		__builtin_memcpy(&word_a, a + at, sizeof(word_a));
		__builtin_memcpy(&word_b, b + at, sizeof(word_b));
		if (word_a != word_b)
			return false;
	}
	return at == size || memcmp(a + at, b + at, size - at) == 0;
}

void row_set_init(struct row_set *set, size_t row_size)
{
	void *zero = xcalloc(1, row_size);

	*set = (struct row_set){ .row_size = row_size };
	row_set_add(set, zero);
	free(zero);
}

__attribute__((always_inline)) static inline uint32_t add_row(struct row_set *set, const void *row,
                                                              size_t size)
{
	struct intern_index *index = &set->index;

	if (is_half_full(index, set->len))
		grow(index, set->len, set, row_hash_at);

	uint64_t hash = hash_seeded(index->seed, row, size);
	uint32_t tag = tag_of(index, hash);
	size_t at = hash & (index->slot_count - 1);

	for (uint32_t found; (found = next_candidate(index, tag, &at)); at = next_slot(index, at)) {
		if (rows_equal(row_set_at(set, found - 1), row, size))
			return found - 1;
	}
	if (set->len == set->cap)
		set->rows = vec_grow(set->rows, &set->cap, set->len + 1, set->row_size);
	copy_item(row_set_at(set, (uint32_t)set->len), row, size);
	index->slots[at] = tag | (uint32_t)++set->len;
	return (uint32_t)set->len - 1;
}

/* Most rows are stacks, of one word. For a constant size the compiler leaves the loops out. */
uint32_t row_set_add(struct row_set *set, const void *row)
{
	return set->row_size == sizeof(uint64_t) ? add_row(set, row, sizeof(uint64_t))
	                                         : add_row(set, row, set->row_size);
}

void row_set_prefetch(const struct row_set *set, const void *row)
{
	const struct intern_index *index = &set->index;

	if (index->slot_count >= MANY_SLOTS)
		__builtin_prefetch(&index->slots[hash_seeded(index->seed, row, set->row_size) &
		                                 (index->slot_count - 1)]);
}

void row_set_deinit(struct row_set *set)
{
	free(set->rows);
	free(set->index.slots);
	*set = (struct row_set){ 0 };
}

static uint64_t string_hash_at(const void *set, uint32_t at)
{
	const struct string_set *strings = set;
	const char *text = strings->strings.items[at];

	return hash_seeded(strings->index.seed, text, strlen(text));
}

void string_set_init(struct string_set *set)
{
	*set = (struct string_set){ 0 };
	string_set_add(set, "");
}

/* Blocks double, so that a small set stays small and a large one seldom calls malloc. */
static char *keep_text(struct string_set *set, const char *text, size_t size)
{
	if (size > set->block_size - set->block_used) {
		set->block_size = max_u64(size, min_u64(2 * set->block_size, MAX_BLOCK_BYTES));
		set->block_used = 0;
		vec_push(&set->blocks, xmalloc(set->block_size));
	}

	char *copy = set->blocks.items[set->blocks.len - 1] + set->block_used;

	set->block_used += size;
	return memcpy(copy, text, size);
}

uint32_t string_set_add(struct string_set *set, const char *text)
{
	struct intern_index *index = &set->index;

	if (is_half_full(index, set->strings.len))
		grow(index, set->strings.len, set, string_hash_at);

	size_t len = strlen(text);
	uint64_t hash = hash_seeded(index->seed, text, len);
	uint32_t tag = tag_of(index, hash);
	size_t at = hash & (index->slot_count - 1);

	for (uint32_t found; (found = next_candidate(index, tag, &at)); at = next_slot(index, at)) {
		if (strcmp(set->strings.items[found - 1], text) == 0)
			return found - 1;
	}
	vec_push(&set->strings, keep_text(set, text, len + 1));
	index->slots[at] = tag | (uint32_t)set->strings.len;
	return (uint32_t)set->strings.len - 1;
}

void string_set_deinit(struct string_set *set)
{
	vec_each(block, &set->blocks)
		free(*block);
	vec_free(&set->blocks);
	vec_free(&set->strings);
	free(set->index.slots);
	*set = (struct string_set){ 0 };
}
