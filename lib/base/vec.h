/* Typed growable arrays. A zeroed vector is empty. Growth moves the items, and the macros
 * evaluate their vector argument more than once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		type *items;                                                                       \
		size_t len;                                                                        \
		size_t cap;                                                                        \
	}

/* Words of the command line. The strings are borrowed from argv. */
typedef VEC(char *) word_list;

/* Returns items with room for `needed` of them. */
__attribute__((returns_nonnull)) void *vec_grow(void *items, size_t *cap, size_t needed,
                                                size_t item_size);
/* The same for one more item of any VEC. */
void vec_grow_by_one(void *vec, size_t item_size);
/* Counts one more item of any VEC, and returns its place. */
void *vec_append(void *vec, size_t item_size);
/* Frees the items of any VEC, and leaves it empty. */
void vec_release(void *vec);
/* Replaces `removed` items at `at` by a gap of `added` ones. There must be room. */
void vec_shift(void *items, size_t *len, size_t at, size_t removed, size_t added, size_t item_size);

/* musl's memcpy takes longer to start than these few words take to copy. */
static inline void copy_item(void *place, const void *item, size_t size)
{
	char *to = place;
	const char *from = item;

	if (size % sizeof(uint64_t) == 0) {
		for (size_t at = 0; at < size; at += sizeof(uint64_t))
			__builtin_memcpy(to + at, from + at, sizeof(uint64_t));
		return;
	}
	if (size % sizeof(uint32_t)) {
		memcpy(to, from, size);
		return;
	}
	for (size_t at = 0; at < size; at += sizeof(uint32_t))
		__builtin_memcpy(to + at, from + at, sizeof(uint32_t));
}

#define vec_item_size(vec) sizeof(__typeof__(*(vec)->items))

#define vec_reserve(vec, needed)                                                                   \
	((vec)->items = vec_grow((vec)->items, &(vec)->cap, (needed), vec_item_size(vec)))

/* These two have hundreds of uses, and a call is much shorter. Spelled out, they are quicker, and
 * clang's analyzer can follow them. */
#ifdef BUILT_FOR_SIZE
#define vec_push(vec, ...)                                                                         \
	do {                                                                                       \
		__typeof__(*(vec)->items) pushed_item = (__VA_ARGS__);                             \
		*(__typeof__((vec)->items))vec_append(vec, vec_item_size(vec)) = pushed_item;      \
	} while (0)

#define vec_free(vec) vec_release(&(vec)->items)
#else
#define vec_push(vec, ...)                                                                         \
	do {                                                                                       \
		__typeof__(*(vec)->items) pushed_item = (__VA_ARGS__);                             \
		if ((vec)->len == (vec)->cap)                                                      \
			vec_grow_by_one(vec, vec_item_size(vec));                                  \
		(vec)->items[(vec)->len++] = pushed_item;                                          \
	} while (0)

#define vec_free(vec)                                                                              \
	do {                                                                                       \
		free((void *)(vec)->items);                                                        \
		(vec)->items = NULL;                                                               \
		(vec)->len = 0;                                                                    \
		(vec)->cap = 0;                                                                    \
	} while (0)
#endif

/* Replaces `removed` items at `at` by `added` ones, which the caller then fills in. */
#define vec_splice(vec, at, removed, added)                                                        \
	do {                                                                                       \
		vec_reserve(vec, (vec)->len + (added));                                            \
		vec_shift((vec)->items, &(vec)->len, (at), (removed), (added),                     \
		          vec_item_size(vec));                                                     \
	} while (0)

/* Gives back the room for more items. Its value is how many bytes it then takes. */
#define vec_shrink(vec)                                                                            \
	((vec)->cap = (vec)->len,                                                                  \
	 (vec)->items = xreallocarray((vec)->items, (vec)->len + 1, vec_item_size(vec)),           \
	 (vec)->len * vec_item_size(vec))

/* For items in ascending order of a field: how many have at most `value` there. */
#define vec_count_up_to(vec, field, value)                                                         \
	({                                                                                         \
		size_t counted = 0;                                                                \
		for (size_t unsure = (vec)->len; unsure;) {                                        \
			size_t half = unsure / 2;                                                  \
			bool is_counted = (vec)->items[counted + half].field <= (value);           \
			counted += is_counted ? half + 1 : 0;                                      \
			unsure = is_counted ? unsure - half - 1 : half;                            \
		}                                                                                  \
		counted;                                                                           \
	})

/* Frees a vector when its scope ends. `items` is its first member. */
#define auto_vec auto_free

/* `item` points at each item in turn. */
#define vec_each(item, vec)                                                                        \
	for (__typeof__(*(vec)->items) *item = (vec)->items;                                       \
	     (item) && (item) < (vec)->items + (vec)->len; (item)++)
