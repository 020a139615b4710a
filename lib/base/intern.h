/* Sets that give each distinct value a small index, in order of arrival. Index 0 is always there:
 * the all-zero row, or the empty string. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/vec.h"

/* Hash slots that hold indexes, shared by both kinds of set. */
struct intern_index {
	uint32_t *slots; /* index + 1 below some bits of the hash, or 0 where empty */
	size_t slot_count;
	uint64_t seed;
};

/* Rows of one size, compared as bytes: a row type must have no padding. */
struct row_set {
	uint8_t *rows;
	size_t row_size;
	size_t len;
	size_t cap;
	struct intern_index index;
};

void row_set_init(struct row_set *set, size_t row_size);
/* `row` must not point into the set. A row is new if its index equals the former len. */
uint32_t row_set_add(struct row_set *set, const void *row);
/* Starts to fetch what adding this row will read first. */
void row_set_prefetch(const struct row_set *set, const void *row);
void row_set_deinit(struct row_set *set);

/* Valid until the next row is added. */
static inline void *row_set_at(const struct row_set *set, uint32_t index)
{
	return set->rows + index * set->row_size;
}

/* The strings never move: items[index] is valid as long as the set. */
struct string_set {
	VEC(char *) strings;
	VEC(char *) blocks; /* which hold their text */
	size_t block_size;  /* of the last */
	size_t block_used;
	struct intern_index index;
};

void string_set_init(struct string_set *set);
uint32_t string_set_add(struct string_set *set, const char *text);
void string_set_deinit(struct string_set *set);
