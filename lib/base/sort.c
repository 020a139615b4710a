#include "base/sort.h"

#include <stdint.h>
#include <string.h>

#include "base/alloc.h"
#include "base/number.h"

struct sorter {
	size_t item_size;
	compare_fn compare;
	void *context;
	char *spare;
};

/* musl's memcpy takes longer to start than these few words take to copy. */
static void copy_item(char *to, const char *from, size_t size)
{
	if (size % sizeof(uint32_t)) {
		memcpy(to, from, size);
		return;
	}
	for (size_t at = 0; at < size; at += sizeof(uint32_t))
		__builtin_memcpy(to + at, from + at, sizeof(uint32_t));
}

/* Merges the sorted runs [out, right) and [right, end) in place. */
static void merge(const struct sorter *sorter, char *out, const char *right, const char *end)
{
	size_t size = sorter->item_size;
	const char *left = sorter->spare;
	const char *left_end = left + (right - out);

	if (sorter->compare(right - size, right, sorter->context) <= 0)
		return;
	memcpy(sorter->spare, out, (size_t)(right - out));
	for (; left < left_end && right < end; out += size) {
		const char **least =
			sorter->compare(left, right, sorter->context) <= 0 ? &left : &right;

		copy_item(out, *least, size);
		*least += size;
	}
	memcpy(out, left, (size_t)(left_end - left));
}

void sort_items(void *items, size_t count, size_t item_size, compare_fn compare, void *context)
{
	struct sorter sorter = { item_size, compare, context,
		                 xreallocarray(NULL, count, item_size) };
	char *bytes = items;

	for (size_t run = 1; run < count; run *= 2) {
		for (size_t at = 0; at + run < count; at += 2 * run) {
			merge(&sorter, bytes + at * item_size, bytes + (at + run) * item_size,
			      bytes + min_u64(at + 2 * run, count) * item_size);
		}
	}
	free(sorter.spare);
}
