#include "base/cursor.h"

#include "base/alloc.h"
#include "base/number.h"

extern inline struct cursor cur_make(const void *bytes, size_t len);
extern inline struct cursor cur_of_text(const char *text);
extern inline void cur_fail(struct cursor *cur);
extern inline const uint8_t *cur_take(struct cursor *cur, uint64_t len);
extern inline uint64_t cur_uint(struct cursor *cur, size_t width);
extern inline uint8_t cur_u8(struct cursor *cur);
extern inline uint16_t cur_u16(struct cursor *cur);
extern inline uint32_t cur_u32(struct cursor *cur);
extern inline uint64_t cur_u64(struct cursor *cur);
extern inline bool is_blank(uint8_t byte);
extern inline uint8_t cur_peek(const struct cursor *cur);

struct cursor cur_slice(struct cursor *cur, uint64_t len)
{
	const uint8_t *start = cur_take(cur, len);

	return cur->failed ? *cur : cur_make(start, len);
}

struct cursor cur_from(struct cursor whole, uint64_t offset)
{
	cur_take(&whole, offset);
	return whole;
}

static inline uint64_t read_leb(struct cursor *cur, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned shift = 0; shift < 64 && cur->left && !cur->failed; shift += 7) {
		uint8_t byte = *cur->at++;

		cur->left--;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	cur_fail(cur);
	return 0;
}

uint64_t cur_uleb(struct cursor *cur)
{
	return read_leb(cur, false);
}

int64_t cur_sleb(struct cursor *cur)
{
	return (int64_t)read_leb(cur, true);
}

#define ONES (UINT64_MAX / 0xff)

static uint64_t word_at(const uint8_t *bytes)
{
	uint64_t word;

	__builtin_memcpy(&word, bytes, sizeof(word));
	return word;
}

/* Sets the top bit of the first byte that is below `limit`, and perhaps of later ones. A borrow
 * reaches that bit of just such a byte. */
static uint64_t mark_below(uint64_t word, uint8_t limit)
{
	return (word - ONES * limit) & ~word & ONES * 0x80;
}

/* Up to the first byte that differs from `pattern` by less than `limit`. musl's memchr goes byte by
 * byte at both ends, which is most of a short text. */
static size_t distance_to_like(struct cursor cur, uint8_t pattern, uint8_t limit)
{
	size_t len = 0;

	for (; len + sizeof(uint64_t) <= cur.left; len += sizeof(uint64_t)) {
		uint64_t marks = mark_below(word_at(cur.at + len) ^ ONES * pattern, limit);

		if (marks)
			return len + (size_t)__builtin_ctzll(marks) / 8;
	}
	while (len < cur.left && (cur.at[len] ^ pattern) >= limit)
		len++;
	return len;
}

static size_t distance_to(const struct cursor *cur, char wanted)
{
	return distance_to_like(*cur, (uint8_t)wanted, 1);
}

const char *cur_string(struct cursor *cur)
{
	const uint8_t *text = cur_take(cur, distance_to(cur, '\0') + 1);

	return text ? (const char *)text : "";
}

struct cursor cur_until(struct cursor *cur, char delimiter)
{
	struct cursor field = cur_slice(cur, distance_to(cur, delimiter));

	if (cur->left)
		cur_take(cur, 1);
	return field;
}

bool cur_accept(struct cursor *cur, const char *prefix)
{
	size_t len = 0;

	for (; prefix[len]; len++) {
		if (len == cur->left || cur->at[len] != (uint8_t)prefix[len])
			return false;
	}
	cur_take(cur, len);
	return true;
}

bool cur_equals(struct cursor cur, const char *text)
{
	return cur_accept(&cur, text) && !cur.left;
}

bool cur_ends_with(struct cursor cur, const char *suffix)
{
	return cur_equals(cur_from(cur, cur.left - strlen(suffix)), suffix);
}

bool cur_accept_suffix(struct cursor *cur, const char *suffix)
{
	if (!cur_ends_with(*cur, suffix))
		return false;
	cur->left -= strlen(suffix);
	return true;
}

void cur_skip_blanks(struct cursor *cur)
{
	while (is_blank(cur_peek(cur)))
		cur_take(cur, 1);
}

struct cursor cur_word(struct cursor *cur)
{
	cur_skip_blanks(cur);

	size_t len = distance_to_like(*cur, 0, '!');

	while (len < cur->left && !is_blank(cur->at[len]))
		len++;
	return cur_slice(cur, len);
}

static unsigned digit_value(uint8_t byte)
{
	uint8_t lower = byte | 0x20;

	if (byte >= '0' && byte <= '9')
		return byte - '0';
	if (lower >= 'a' && lower <= 'f')
		return lower - 'a' + 10;
	return UINT8_MAX;
}

/* Appends eight lower-case hexadecimal digits to a value, if that is what the bytes are. It turns
 * each byte into a digit, and sees whether spelling the digits gives the same bytes. */
static bool append_hex_digits(const uint8_t *bytes, uint64_t *value)
{
	uint64_t word = word_at(bytes);
	uint64_t digits = ((word & ONES * 0xf) + (word >> 6 & ONES) * 9) & ONES * 0xf;
	uint64_t letters = (digits + ONES * 6) >> 4 & ONES;

	if (digits + ONES * '0' + letters * ('a' - '0' - 10) != word)
		return false;
	digits = __builtin_bswap64(digits);
	digits = (digits | digits >> 4) & 0x00ff00ff00ff00ff;
	digits = (digits | digits >> 8) & 0x0000ffff0000ffff;
	*value = *value << 32 | (uint32_t)(digits | digits >> 16);
	return true;
}

uint64_t cur_number(struct cursor *cur, unsigned base)
{
	uint64_t value = 0;
	bool overflows = false;
	size_t len = 0;

	while (base == 16 && value <= UINT32_MAX && len + sizeof(uint64_t) <= cur->left &&
	       append_hex_digits(cur->at + len, &value))
		len += sizeof(uint64_t);
	for (; len < cur->left; len++) {
		unsigned digit = digit_value(cur->at[len]);

		if (digit >= base)
			break;
		overflows |= __builtin_mul_overflow(value, base, &value);
		overflows |= __builtin_add_overflow(value, digit, &value);
	}
	cur_take(cur, len && !overflows ? len : UINT64_MAX);
	return cur->failed ? 0 : value;
}

char *cur_dup(struct cursor cur)
{
	return xstrndup(cur.left ? (const char *)cur.at : "", cur.left);
}

void cur_copy_text(struct cursor cur, char *out, size_t size)
{
	size_t len = min_u64(cur.left, size - 1);

	if (len)
		memcpy(out, cur.at, len);
	out[len] = '\0';
}
