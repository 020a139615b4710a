/* A stable merge sort. musl's qsort is several times slower on large tables. */
#pragma once

#include <stddef.h>

typedef int (*compare_fn)(const void *a, const void *b, void *context);

void sort_items(void *items, size_t count, size_t item_size, compare_fn compare, void *context);

#define vec_sort(vec, compare, context)                                                            \
	sort_items((vec)->items, (vec)->len, sizeof(__typeof__(*(vec)->items)), compare, context)

/* The same for many items that begin with a uint64_t by which `compare` orders them first. */
void sort_by_first_word(void *items, size_t count, size_t item_size, compare_fn compare);
