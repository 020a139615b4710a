/* The one way to read foreign bytes, binary or text. Failure is sticky: a failed cursor is empty
 * and reads give zero, so a parser checks once for each record and in every loop condition.
 * Integers are little-endian, like both supported architectures. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* With a length of 32 bits, a cursor is passed and returned in two registers, which makes prof 3%
 * smaller. The sum of two lengths still fits. */
#define CURSOR_BYTES_MAX INT32_MAX

struct cursor {
	const uint8_t *at;
	uint32_t left;
	bool failed;
};

/* Code that is built for size calls the copies of these functions that cursor.c has. */

/* A failed cursor for more than CURSOR_BYTES_MAX. */
inline struct cursor cur_make(const void *bytes, size_t len)
{
	bool is_too_long = len > CURSOR_BYTES_MAX;

	return (struct cursor){ bytes, is_too_long ? 0 : (uint32_t)len, is_too_long };
}

inline struct cursor cur_of_text(const char *text)
{
	return cur_make(text, strlen(text));
}

/* The two arguments of printf's "%.*s". */
#define CUR_ARGS(cur) (int)(cur).left, (cur).left ? (const char *)(cur).at : ""

inline void cur_fail(struct cursor *cur)
{
	cur->left = 0;
	cur->failed = true;
}

/* Steps over `len` bytes and returns their start, or NULL if they are not all there. */
inline const uint8_t *cur_take(struct cursor *cur, uint64_t len)
{
	const uint8_t *start = cur->at;

	if (cur->failed || len > cur->left) {
		cur_fail(cur);
		return NULL;
	}
	if (len)
		cur->at += len;
	cur->left -= len;
	return start;
}

/* An unsigned integer of 1 to 8 bytes. */
inline uint64_t cur_uint(struct cursor *cur, size_t width)
{
	const uint8_t *bytes = cur_take(cur, width <= sizeof(uint64_t) ? width : UINT64_MAX);
	uint64_t value = 0;

	/* A copy of a width that is not known here would be a slow call. */
	if (bytes && width == sizeof(uint64_t))
		__builtin_memcpy(&value, bytes, sizeof(uint64_t));
	else if (bytes && width == sizeof(uint32_t))
		__builtin_memcpy(&value, bytes, sizeof(uint32_t));
	else if (bytes && width == sizeof(uint16_t))
		__builtin_memcpy(&value, bytes, sizeof(uint16_t));
	else
		for (size_t i = 0; bytes && i < width; i++)
			value |= (uint64_t)bytes[i] << 8 * i;
	return value;
}

inline uint8_t cur_u8(struct cursor *cur)
{
	return (uint8_t)cur_uint(cur, 1);
}

inline uint16_t cur_u16(struct cursor *cur)
{
	return (uint16_t)cur_uint(cur, 2);
}

inline uint32_t cur_u32(struct cursor *cur)
{
	return (uint32_t)cur_uint(cur, 4);
}

inline uint64_t cur_u64(struct cursor *cur)
{
	return cur_uint(cur, 8);
}

/* Some editors start a file of UTF-8 with it. */
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

inline bool is_blank(uint8_t byte)
{
	return byte == ' ' || byte == '\t';
}

/* The next byte without taking it, or 0 at the end. */
inline uint8_t cur_peek(const struct cursor *cur)
{
	return cur->left ? *cur->at : 0;
}

/* Takes `len` bytes as a cursor of their own. Both fail if the bytes are not there. */
struct cursor cur_slice(struct cursor *cur, uint64_t len);
/* What follows `offset` bytes of `whole`; a failed cursor if that is past the end. */
struct cursor cur_from(struct cursor whole, uint64_t offset);
uint64_t cur_uleb(struct cursor *cur);
int64_t cur_sleb(struct cursor *cur);
/* A string whose NUL lies inside the cursor; "" on failure. */
const char *cur_string(struct cursor *cur);

/* Takes what comes before `delimiter`, or all that is left, and steps over the delimiter. */
struct cursor cur_until(struct cursor *cur, char delimiter);
/* Steps over `prefix` if it comes next. A mismatch is no failure. */
bool cur_accept(struct cursor *cur, const char *prefix);
/* The same at the end. */
bool cur_accept_suffix(struct cursor *cur, const char *suffix);
bool cur_equals(struct cursor cur, const char *text);
bool cur_ends_with(struct cursor cur, const char *suffix);
void cur_skip_blanks(struct cursor *cur);
/* Skips blanks, then takes what comes before the next one. */
struct cursor cur_word(struct cursor *cur);
/* Digits in base 10 or 16. Fails if there are none, or on overflow. */
uint64_t cur_number(struct cursor *cur, unsigned base);
/* What is left, as a string that the caller frees. */
char *cur_dup(struct cursor cur);
/* What is left, cut to fit `size` bytes with its NUL. */
void cur_copy_text(struct cursor cur, char *out, size_t size);
