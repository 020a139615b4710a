#include "base/escape.h"

#include "base/number.h"

#define LAST_CODE_POINT 0x10ffff

struct character {
	uint32_t code; /* the byte itself if it is not valid */
	uint32_t len;
	bool is_valid;
};

struct code_range {
	uint32_t first;
	uint32_t last;
};

static const struct code_range controls[] = {
	{ 0x0000, 0x001f }, /* C0 */
	{ 0x007f, 0x009f }, /* delete and C1 */
	{ 0x061c, 0x061c }, /* Arabic letter mark */
	{ 0x200e, 0x200f }, /* direction marks */
	{ 0x2028, 0x202e }, /* line and paragraph separators, embeddings, overrides */
	{ 0x2066, 0x2069 }, /* isolates */
};

static const struct code_range zero_width[] = {
	{ 0x0300, 0x036f }, { 0x1ab0, 0x1aff }, { 0x1dc0, 0x1dff }, { 0x200b, 0x200d },
	{ 0x20d0, 0x20ff }, { 0x3099, 0x309a }, { 0xfe00, 0xfe0f }, { 0xfeff, 0xfeff },
};

static const struct code_range double_width[] = {
	{ 0x1100, 0x115f },   { 0x2e80, 0x303e },   { 0x3041, 0xa4cf },   { 0xac00, 0xd7a3 },
	{ 0xf900, 0xfaff },   { 0xfe30, 0xfe6f },   { 0xff01, 0xff60 },   { 0xffe0, 0xffe6 },
	{ 0x1f300, 0x1f64f }, { 0x1f680, 0x1f6ff }, { 0x1f900, 0x1faff }, { 0x20000, 0x3fffd },
};

/* The ranges are in rising order. */
static bool is_within(uint32_t code, const struct code_range *ranges, size_t count)
{
	for (size_t i = 0; i < count && ranges[i].first <= code; i++) {
		if (code <= ranges[i].last)
			return true;
	}
	return false;
}

static bool is_control(uint32_t code)
{
	return is_within(code, controls, COUNT_OF(controls));
}

/* The terminating NUL is no continuation byte, so this never reads past it. */
static struct character decode(const char *text)
{
	static const uint32_t least_of_len[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;
	struct character single = { .code = bytes[0], .len = 1, .is_valid = bytes[0] < 0x80 };

	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return single;

	uint32_t len = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	uint32_t code = bytes[0] & (0x7fU >> len);

	for (uint32_t i = 1; i < len; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return single;
		code = code << 6 | (bytes[i] & 0x3f);
	}

	bool is_surrogate = code >= 0xd800 && code <= 0xdfff;

	if (code < least_of_len[len] || code > LAST_CODE_POINT || is_surrogate)
		return single;
	return (struct character){ .code = code, .len = len, .is_valid = true };
}

size_t plain_len(const char *text)
{
	size_t len = 0;

	while (text[len] >= ' ' && text[len] <= '~')
		len++;
	return len;
}

void escape_for_terminal(struct buffer *out, const char *text)
{
	size_t plain = plain_len(text);

	buffer_put(out, text, plain);
	for (text += plain; *text;) {
		struct character next = decode(text);

		if (next.is_valid && !is_control(next.code))
			buffer_put(out, text, next.len);
		else if (next.len == 1)
			buffer_printf(out, "\\x%02x", next.code);
		else
			buffer_printf(out, "\\u%04x", next.code);
		text += next.len;
	}
}

void escape_for_json(struct buffer *out, const char *text)
{
	buffer_put_byte(out, '"');
	while (*text) {
		struct character next = decode(text);

		if (!next.is_valid)
			buffer_printf(out, "\\\\x%02x", next.code);
		else if (is_control(next.code))
			buffer_printf(out, "\\u%04x", next.code);
		else if (next.code == '"' || next.code == '\\')
			buffer_printf(out, "\\%c", *text);
		else
			buffer_put(out, text, next.len);
		text += next.len;
	}
	buffer_put_byte(out, '"');
}

void escape_for_shell(struct buffer *out, const char *text)
{
	if (*text && !text[strspn(text, SHELL_SAFE)]) {
		buffer_put_text(out, text);
		return;
	}
	buffer_put_byte(out, '\'');
	for (; *text; text++) {
		/* Between quotes, fish takes a backslash for an escape, though sh does not. */
		if (*text == '\'' || *text == '\\')
			buffer_printf(out, "'\\%c'", *text);
		else
			buffer_put_byte(out, (uint8_t)*text);
	}
	buffer_put_byte(out, '\'');
}

size_t display_width(const char *text)
{
	size_t width = plain_len(text);

	for (text += width; *text;) {
		struct character next = decode(text);

		if (!is_within(next.code, zero_width, COUNT_OF(zero_width)))
			width += is_within(next.code, double_width, COUNT_OF(double_width)) ? 2 : 1;
		text += next.len;
	}
	return width;
}
