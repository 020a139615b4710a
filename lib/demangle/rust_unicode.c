/* Characters beyond ASCII in Rust's identifiers. */
#include <ctype.h>

#include "base/number.h"
#include "demangle/rust.h"

#define MAX_CHARACTERS 256

/* Punycode's parameters. */
#define BASE 36
#define MIN_THRESHOLD 1
#define MAX_THRESHOLD 26
#define SKEW 38
#define FIRST_DAMPING 700
#define FIRST_BIAS 72
#define FIRST_CODE 0x80

bool rust_put_character(uint64_t code, struct buffer *out)
{
	bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0);
	bool is_surrogate = code >= 0xd800 && code < 0xe000;

	if (is_control || is_surrogate || code > RUST_LAST_CHARACTER)
		return false;
	buffer_put_utf8(out, (uint32_t)code);
	return true;
}

static uint64_t take_delta(struct cursor *text, uint64_t bias)
{
	uint64_t delta = 0;
	uint64_t weight = 1;

	for (uint64_t level = BASE; weight <= UINT32_MAX; level += BASE) {
		uint8_t letter = cur_u8(text);
		uint64_t threshold =
			level > bias ? min_u64(level - bias, MAX_THRESHOLD) : MIN_THRESHOLD;

		if (!islower(letter) && !isdigit(letter))
			break;

		uint64_t digit = islower(letter) ? letter - 'a' : letter - '0' + 26;

		delta += digit * weight;
		if (digit < threshold)
			return delta;
		weight *= BASE - threshold;
	}
	cur_fail(text);
	return 0;
}

static uint64_t next_bias(uint64_t damped_delta, size_t count)
{
	uint64_t delta = damped_delta + damped_delta / count;
	uint64_t bias = 0;

	for (; delta > (BASE - MIN_THRESHOLD) * MAX_THRESHOLD / 2; bias += BASE)
		delta /= BASE - MIN_THRESHOLD;
	return bias + BASE * delta / (delta + SKEW);
}

/* Inserts the encoded characters among the `count` plain ones, and returns the new count. */
static size_t insert_characters(struct cursor *text, uint32_t *codes, size_t count)
{
	uint64_t damping = FIRST_DAMPING;
	uint64_t bias = FIRST_BIAS;
	uint64_t code = FIRST_CODE;
	uint64_t place = 0;

	while (text->left) {
		uint64_t delta = take_delta(text, bias);

		count++;
		code += (place + delta) / count;
		place = (place + delta) % count;
		memmove(&codes[place + 1], &codes[place], (count - 1 - place) * sizeof(*codes));
		codes[place++] = (uint32_t)min_u64(code, UINT32_MAX);
		bias = next_bias(delta / damping, count);
		damping = 2;
	}
	return count;
}

bool rust_put_punycode(struct cursor text, struct buffer *out)
{
	uint32_t codes[MAX_CHARACTERS];
	size_t count = 0;

	/* Each character takes at least one byte of the text. */
	if (!text.left || text.left > MAX_CHARACTERS)
		return false;

	const uint8_t *delimiter = memrchr(text.at, '_', text.left);

	while (delimiter && text.at < delimiter)
		codes[count++] = cur_u8(&text);
	cur_accept(&text, "_");
	count = insert_characters(&text, codes, count);
	for (size_t i = 0; i < count; i++) {
		if (!rust_put_character(codes[i], out))
			return false;
	}
	return !text.failed;
}
