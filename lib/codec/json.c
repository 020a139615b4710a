#include "codec/json.h"

#include "base/alloc.h"
#include "base/buffer.h"

#define HIGH_SURROGATE 0xd800
#define LOW_SURROGATE 0xdc00
#define SURROGATE_BITS 10
#define REPLACEMENT_CHARACTER 0xfffd

static const struct cursor no_value = { .failed = true };

static bool accept_any(struct cursor *cur, const char *set)
{
	return cur_peek(cur) && strchr(set, cur_peek(cur)) && cur_take(cur, 1);
}

static void skip_space(struct cursor *cur)
{
	while (accept_any(cur, " \t\r\n"))
		continue;
}

static bool accept_token(struct cursor *cur, const char *token)
{
	skip_space(cur);
	return cur_accept(cur, token);
}

static void expect_token(struct cursor *cur, const char *token)
{
	if (!accept_token(cur, token))
		cur_fail(cur);
}

static uint32_t take_code_unit(struct cursor *cur)
{
	struct cursor digits = cur_slice(cur, 4);
	uint64_t unit = cur_number(&digits, 16);

	if (digits.failed || digits.left)
		cur_fail(cur);
	return (uint32_t)unit;
}

static bool is_surrogate(uint32_t unit, uint32_t kind)
{
	return unit >> SURROGATE_BITS == kind >> SURROGATE_BITS;
}

static uint32_t take_code_point(struct cursor *cur)
{
	uint32_t first = take_code_unit(cur);
	struct cursor ahead = *cur;

	if (!is_surrogate(first, HIGH_SURROGATE))
		return is_surrogate(first, LOW_SURROGATE) ? REPLACEMENT_CHARACTER : first;

	uint32_t second = cur_accept(&ahead, "\\u") ? take_code_unit(&ahead) : 0;

	if (!is_surrogate(second, LOW_SURROGATE))
		return REPLACEMENT_CHARACTER;
	*cur = ahead;
	return 0x10000 + ((first - HIGH_SURROGATE) << SURROGATE_BITS) + (second - LOW_SURROGATE);
}

/* The character that the text after a backslash stands for. */
static uint32_t take_escape(struct cursor *cur)
{
	static const char letters[] = "\"\\/bfnrt";
	static const uint8_t meanings[] = "\"\\/\b\f\n\r\t";
	uint8_t letter = cur_u8(cur);
	const char *found = letter ? strchr(letters, letter) : NULL;

	if (letter == 'u')
		return take_code_point(cur);
	if (found)
		return meanings[found - letters];
	cur_fail(cur);
	return 0;
}

/* `out` is NULL when the string is only to be stepped over. */
static void take_string(struct cursor *cur, struct buffer *out)
{
	expect_token(cur, "\"");
	for (uint8_t byte = cur_u8(cur); byte != '"'; byte = cur_u8(cur)) {
		if (byte < ' ') {
			cur_fail(cur);
			return;
		}
		if (byte == '\\') {
			uint32_t code = take_escape(cur);

			if (out)
				buffer_put_utf8(out, code);
		} else if (out) {
			buffer_put_byte(out, byte);
		}
	}
}

static void skip_digits(struct cursor *cur)
{
	size_t before = cur->left;

	while (accept_any(cur, "0123456789"))
		continue;
	if (cur->left == before)
		cur_fail(cur);
}

static void skip_number(struct cursor *cur)
{
	cur_accept(cur, "-");
	if (!cur_accept(cur, "0"))
		skip_digits(cur);
	if (cur_accept(cur, "."))
		skip_digits(cur);
	if (accept_any(cur, "eE")) {
		accept_any(cur, "+-");
		skip_digits(cur);
	}
}

static struct cursor take_value(struct cursor *cur, unsigned depth);

/* What follows the opening bracket of an object or an array. */
static void skip_contents(struct cursor *cur, bool is_object, unsigned depth)
{
	const char *closer = is_object ? "}" : "]";

	if (depth > JSON_MAX_DEPTH)
		cur_fail(cur);
	if (cur->failed || accept_token(cur, closer))
		return;
	do {
		if (is_object) {
			take_string(cur, NULL);
			expect_token(cur, ":");
		}
		take_value(cur, depth);
	} while (accept_token(cur, ","));
	expect_token(cur, closer);
}

static struct cursor take_value(struct cursor *cur, unsigned depth)
{
	skip_space(cur);

	struct cursor start = *cur;

	if (cur_peek(cur) == '"')
		take_string(cur, NULL);
	else if (cur_peek(cur) == '{' || cur_peek(cur) == '[')
		skip_contents(cur, cur_u8(cur) == '{', depth + 1);
	else if (!cur_accept(cur, "true") && !cur_accept(cur, "false") && !cur_accept(cur, "null"))
		skip_number(cur);
	return cur->failed ? no_value : cur_slice(&start, start.left - cur->left);
}

struct cursor json_parse(struct cursor text)
{
	struct cursor value = take_value(&text, 0);

	skip_space(&text);
	return text.left ? no_value : value;
}

struct cursor json_member(struct cursor object, const char *name)
{
	expect_token(&object, "{");
	do {
		struct cursor key = take_value(&object, 0);

		expect_token(&object, ":");

		struct cursor value = take_value(&object, 0);

		if (json_is_string(key, name))
			return value;
	} while (accept_token(&object, ","));
	return no_value;
}

struct cursor json_items(struct cursor array)
{
	expect_token(&array, "[");
	return array;
}

bool json_next(struct cursor *items, struct cursor *ret)
{
	*ret = take_value(items, 0);
	accept_token(items, ",");
	return !ret->failed;
}

char *json_string(struct cursor value)
{
	auto_buffer struct buffer out = { 0 };

	take_string(&value, &out);
	if (value.failed || strlen(buffer_text(&out)) != out.len)
		return NULL;
	return xstrdup(buffer_text(&out));
}

bool json_is_string(struct cursor value, const char *text)
{
	/* Most keys differ in their first byte, which saves decoding them. */
	struct cursor content = cur_from(value, 1);
	uint8_t first = cur_peek(&content);

	if (*text && first != '\\' && first != (uint8_t)*text)
		return false;

	auto_free char *decoded = json_string(value);

	return decoded && strcmp(decoded, text) == 0;
}

uint64_t json_uint(struct cursor value)
{
	uint64_t number = cur_number(&value, 10);

	return value.failed || value.left ? 0 : number;
}
