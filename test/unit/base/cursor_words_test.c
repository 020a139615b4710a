/* The cursor reads text eight bytes at a time. These compare it with reading one at a time. */
#include "base/alloc.h"
#include "base/cursor.h"
#include "check.h"

/* Mostly of `usual`. It fills its block, so the sanitizer sees a read past the end. */
static uint8_t *random_text(const char *usual, size_t len)
{
	uint8_t *text = xmalloc(len);

	for (size_t i = 0; i < len; i++)
		text[i] = (uint8_t)(test_random_below(12)
		                            ? (uint8_t)usual[test_random_below(strlen(usual))]
		                            : test_random());
	return text;
}

static void check_hex(struct cursor text)
{
	static const char digits[] = "0123456789abcdef0123456789ABCDEF";
	unsigned __int128 want = 0;
	size_t len = 0;

	for (; len < text.left && text.at[len] && strchr(digits, text.at[len]); len++)
		want = want << 4 | (unsigned)(strchr(digits, text.at[len]) - digits) % 16;

	struct cursor rest = text;
	uint64_t got = cur_number(&rest, 16);

	CHECK_EQ(rest.failed, !len || want > UINT64_MAX);
	CHECK(rest.failed || (got == want && rest.left == text.left - len));
}

TEST(cursor_reads_hexadecimal_numbers_of_any_length)
{
	for (int round = 0; round < 50000; round++) {
		size_t len = test_random_below(28);
		auto_free uint8_t *text =
			random_text(round % 2 ? "0123456789abcdef" : "00000000f", len);

		check_hex(cur_make(text, len));
	}
}

static size_t distance_to_either(struct cursor text, uint8_t one, uint8_t other)
{
	size_t len = 0;

	while (len < text.left && text.at[len] != one && text.at[len] != other)
		len++;
	return len;
}

TEST(cursor_finds_the_first_delimiter_and_the_first_blank)
{
	for (int round = 0; round < 50000; round++) {
		size_t len = test_random_below(40);
		auto_free uint8_t *bytes = random_text("abcdefgh\x80\xa0\xff!\x01\x0b\n\t ", len);
		struct cursor text = cur_make(bytes, len);
		struct cursor rest = text;
		uint8_t delimiter = round % 2 ? '\n' : (uint8_t)test_random();

		CHECK_EQ(cur_until(&rest, (char)delimiter).left,
		         distance_to_either(text, delimiter, delimiter));
		cur_skip_blanks(&text);
		rest = text;
		CHECK_EQ(cur_word(&rest).left, distance_to_either(text, ' ', '\t'));
	}
}
