#include "base/sort.h"

#include <stdint.h>
#include <string.h>

#include "base/alloc.h"
#include "base/number.h"
#include "base/vec.h"

#define RADIX_BITS 11
#define RADIX (1U << RADIX_BITS)

struct sorter {
	size_t item_size;
	compare_fn compare;
	void *context;
	char *spare;
};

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

static uint64_t first_word(const char *item)
{
	uint64_t word;

	__builtin_memcpy(&word, item, sizeof(word));
	return word;
}

static void distribute(char *to, const char *from, size_t count, size_t size, unsigned shift)
{
	size_t starts[RADIX + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		starts[(first_word(from + i * size) >> shift) % RADIX + 1]++;
	for (size_t digit = 1; digit < RADIX; digit++)
		starts[digit] += starts[digit - 1];
	for (size_t i = 0; i < count; i++, from += size)
		copy_item(to + starts[(first_word(from) >> shift) % RADIX]++ * size, from, size);
}

/* A radix sort, which skips the digits that all words share. */
static void order_first_words(char *items, size_t count, size_t size)
{
	uint64_t varying = 0;
	bool is_sorted = true;

	for (size_t i = 1; i < count; i++) {
		varying |= first_word(items + i * size) ^ first_word(items);
		is_sorted &= first_word(items + (i - 1) * size) <= first_word(items + i * size);
	}
	if (is_sorted)
		return;

	auto_free char *spare = xreallocarray(NULL, count, size);
	char *from = items;

	alloc_prefault(spare, count * size);
	for (unsigned shift = 0; shift < 64; shift += RADIX_BITS) {
		char *to = from == items ? spare : items;

		if ((varying >> shift) % RADIX == 0)
			continue;
		distribute(to, from, count, size, shift);
		from = to;
	}
	if (from != items)
		memcpy(items, from, count * size);
}

void sort_by_first_word(void *items, size_t count, size_t item_size, compare_fn compare)
{
	char *end = (char *)items + count * item_size;

	order_first_words(items, count, item_size);
	for (char *run = items; run < end;) {
		char *next = run + item_size;
		bool is_sorted = true;

		for (; next < end && first_word(next) == first_word(run); next += item_size)
			is_sorted = is_sorted && compare(next - item_size, next, NULL) <= 0;
		if (!is_sorted)
			sort_items(run, (size_t)(next - run) / item_size, item_size, compare, NULL);
		run = next;
	}
}
