/* Each container is driven at random beside a plain array that must agree with it. */
#include <stdio.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/hash.h"
#include "base/intern.h"
#include "base/map.h"
#include "base/number.h"
#include "base/sort.h"
#include "check.h"

#define KEYS 300
#define STEPS 20000

TEST(map_agrees_with_an_array)
{
	static char values[STEPS];
	void *model[KEYS] = { 0 };
	struct map map = { 0 };
	size_t len = 0;

	for (size_t step = 0; step < STEPS; step++) {
		uint64_t key = test_random_below(KEYS);
		void *value = test_random_below(2) ? &values[step] : NULL;

		CHECK(map_get(&map, key) == model[key]);
		CHECK((value ? map_put(&map, key, value) : map_remove(&map, key)) == model[key]);
		len = len + (value != NULL) - (model[key] != NULL);
		model[key] = value;
		CHECK_EQ(map.len, len);
	}
	map_each(slot, &map) {
		CHECK(slot->value == model[slot->key]);
		model[slot->key] = NULL;
		len--;
	}
	CHECK_EQ(len, 0);
	map_deinit(&map);
}

TEST(intern_numbers_values_in_order_of_arrival)
{
	uint32_t model[KEYS] = { 0 };
	uint32_t next = 1;
	struct string_set strings;
	struct row_set rows;

	string_set_init(&strings);
	row_set_init(&rows, 7);
	for (size_t step = 0; step < STEPS; step++) {
		unsigned key = (unsigned)test_random_below(KEYS);
		char text[16] = { 0 };

		if (key)
			snprintf(text, sizeof(text), "key%u", key);
		if (key && !model[key])
			model[key] = next++;
		CHECK_EQ(string_set_add(&strings, text), model[key]);
		CHECK_EQ(row_set_add(&rows, text), model[key]);
		CHECK_TEXT(strings.strings.items[model[key]], text);
		CHECK_TEXT(row_set_at(&rows, model[key]), text);
	}
	string_set_deinit(&strings);
	row_set_deinit(&rows);
}

TEST(interned_strings_of_any_length_never_move)
{
	const char *kept[KEYS];
	size_t lens[KEYS];
	auto_buffer struct buffer text = { 0 };
	struct string_set strings;

	string_set_init(&strings);
	for (size_t i = 0; i < KEYS; i++) {
		lens[i] = sizeof("000") + test_random_below(1U << test_random_below(21));
		text.len = 0;
		buffer_printf(&text, "%-*zu", (int)lens[i], i);
		CHECK_EQ(string_set_add(&strings, buffer_text(&text)), i + 1);
		kept[i] = strings.strings.items[i + 1];
	}
	for (size_t i = 0; i < KEYS; i++) {
		CHECK_EQ(strlen(kept[i]), lens[i]);
		CHECK_EQ(strtoul(kept[i], NULL, 10), i);
	}
	string_set_deinit(&strings);
}

TEST(buffer_printf_writes_text_of_each_length_whole)
{
	for (int len = 1; len < KEYS; len++) {
		auto_buffer struct buffer text = { 0 };

		buffer_printf(&text, "%*s", len, "x");
		CHECK_EQ(text.len, len);
		CHECK_EQ(text.bytes[len - 1], 'x');
	}
}

static int compare_by_key(const void *a, const void *b, void *context)
{
	const uint64_t *keys = context;

	return compare_u64(keys[*(const uint16_t *)a], keys[*(const uint16_t *)b]);
}

TEST(sort_is_ordered_and_stable)
{
	for (size_t count = 0; count < KEYS; count++) {
		uint64_t keys[KEYS];
		VEC(uint16_t) order = { 0 };

		for (size_t i = 0; i < count; i++) {
			keys[i] = test_random_below(20);
			vec_push(&order, (uint16_t)i);
		}
		vec_sort(&order, compare_by_key, keys);
		for (size_t i = 1; i < count; i++) {
			uint16_t before = order.items[i - 1];
			uint16_t after = order.items[i];

			CHECK(keys[before] * KEYS + before < keys[after] * KEYS + after);
		}
		vec_free(&order);
	}
}

TEST(vec_splice_keeps_both_sides)
{
	VEC(uint8_t) vec = { 0 };
	auto_buffer struct buffer model = { 0 };

	vec_reserve(&vec, 1);
	for (size_t step = 0; step < STEPS; step++) {
		size_t at = test_random_below(vec.len + 1);
		size_t removed = test_random_below(min_u64(vec.len - at, 8) + 1);
		size_t added = test_random_below(10);

		model.len = 0;
		buffer_put(&model, vec.items, at);
		memset(buffer_room(&model, added), (uint8_t)step, added);
		model.len += added;
		buffer_put(&model, vec.items + at + removed, vec.len - at - removed);
		vec_splice(&vec, at, removed, added);
		memset(vec.items + at, (uint8_t)step, added);
		CHECK_EQ(vec.len, model.len);
		CHECK(memcmp(vec.items, model.bytes, vec.len) == 0);
	}
	vec_free(&vec);
}

TEST(cursor_reads_what_a_buffer_wrote_or_fails_for_good)
{
	for (size_t step = 0; step < STEPS; step++) {
		auto_buffer struct buffer bytes = { 0 };
		uint64_t value = test_random() >> test_random_below(64);
		size_t width = 1 + (test_random() & 7);

		buffer_put_uleb(&bytes, zigzag_encode(value));
		buffer_put_uint(&bytes, value, width);
		buffer_printf(&bytes, "%llx %llu:end%c", (unsigned long long)value,
		              (unsigned long long)value, '\0');

		struct cursor cur = cur_make(bytes.bytes, bytes.len);

		CHECK_EQ(zigzag_decode(cur_uleb(&cur)), value);
		CHECK_EQ(cur_uint(&cur, width), value & (UINT64_MAX >> (64 - 8 * width)));
		CHECK_EQ(cur_number(&cur, 16), value);
		cur_skip_blanks(&cur);
		CHECK_EQ(cur_number(&cur, 10), value);
		CHECK_TEXT(cur_string(&cur), ":end");
		CHECK(!cur.failed && !cur.left);

		cur = cur_make(bytes.bytes, test_random_below(bytes.len));
		cur_uleb(&cur);
		cur_slice(&cur, width);
		CHECK_TEXT(cur_string(&cur), "");
		CHECK(cur.failed && !cur.left && !cur_take(&cur, 0));
	}
}

TEST(cursor_refuses_overflow)
{
	struct cursor number = cur_of_text("18446744073709551616");
	struct cursor leb = cur_of_text("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01");
	struct cursor negative = cur_of_text("\xc0\xbb\x78");

	cur_number(&number, 10);
	cur_uleb(&leb);
	CHECK(number.failed && leb.failed);
	CHECK(cur_from(negative, UINT64_MAX).failed);
	CHECK_EQ(cur_sleb(&negative), -123456);
}

/* The second word undoes what the first did to the hash. */
TEST(rows_that_are_made_to_collide_are_spread)
{
	struct row_set set;
	size_t run = 0;

	row_set_init(&set, 2 * sizeof(uint64_t));
	for (uint64_t first = 1; first < 3000; first++) {
		uint64_t row[] = { first, hash_mix(2 * sizeof(uint64_t), first) };

		row_set_add(&set, row);
	}
	for (size_t at = 0; at < set.index.slot_count; at++) {
		run = set.index.slots[at] ? run + 1 : 0;
		CHECK(run < 1000);
	}
	row_set_deinit(&set);
}
