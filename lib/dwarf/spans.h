/* Address ranges that may overlap, each with the index of what owns it. A zeroed list is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"

struct span {
	uint64_t start;
	uint64_t end;
	uint64_t reach; /* the highest end up to here in the sorted list */
	size_t owner;
};

typedef VEC(struct span) span_list;

/* The lowest and the highest owner among the spans that hold an address. */
struct span_owners {
	size_t first;
	size_t last;
};

/* Call it after the last span is added and before the first search. */
void spans_sort(span_list *spans);
bool spans_find(const span_list *spans, uint64_t vaddr, struct span_owners *ret);
