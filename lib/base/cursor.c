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

static size_t distance_to(const struct cursor *cur, char wanted)
{
	const uint8_t *found = cur->left ? memchr(cur->at, wanted, cur->left) : NULL;

	return found ? (size_t)(found - cur->at) : cur->left;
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

/* True if one of eight bytes is below '!'. A borrow reaches the top bit of just such a byte. */
static bool may_hold_blank(const uint8_t *bytes)
{
	const uint64_t ones = UINT64_MAX / 0xff;
	uint64_t word;

	__builtin_memcpy(&word, bytes, sizeof(word));
	return (word - ones * '!') & ~word & ones * 0x80;
}

struct cursor cur_word(struct cursor *cur)
{
	size_t len = 0;

	cur_skip_blanks(cur);
	while (len + sizeof(uint64_t) <= cur->left && !may_hold_blank(cur->at + len))
		len += sizeof(uint64_t);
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

uint64_t cur_number(struct cursor *cur, unsigned base)
{
	uint64_t value = 0;
	bool overflows = false;
	size_t len = 0;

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
