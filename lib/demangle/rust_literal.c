/* The values of constant generic arguments in Rust's v0 scheme. */
#include <ctype.h>

#include "demangle/rust.h"

#define MAX_HEX_DIGITS 16
#define SIGNED_TYPES "aslxni"
#define UNSIGNED_TYPES "htmyoj"

static void put_quoted(uint64_t code, struct buffer *out)
{
	static const char escaped[] = "\t\n\r'\\";
	const char *escape = code && code < 0x80 ? strchr(escaped, (int)code) : NULL;

	if (escape)
		buffer_printf(out, "'\\%c'", "tnr'\\"[escape - escaped]);
	else if (code >= ' ' && code <= '~')
		buffer_printf(out, "'%c'", (int)code);
	else
		buffer_printf(out, "'\\u{%llx}'", (unsigned long long)code);
}

bool rust_put_literal(struct cursor text, struct buffer *out)
{
	uint8_t type = cur_u8(&text);
	bool is_integer = strchr(SIGNED_TYPES UNSIGNED_TYPES, type);

	if (strchr(SIGNED_TYPES, type) && cur_accept(&text, "n"))
		buffer_put_byte(out, '-');
	if (is_integer && text.left > MAX_HEX_DIGITS) {
		buffer_printf(out, "0x%.*s", (int)text.left, (const char *)text.at);
		while (isxdigit(cur_peek(&text)))
			cur_u8(&text);
		return !text.left;
	}

	uint64_t value = cur_number(&text, 16);

	if (is_integer)
		buffer_printf(out, "%llu", (unsigned long long)value);
	else if (type == 'b' && value <= 1)
		buffer_put_text(out, value ? "true" : "false");
	else if (type == 'c' && value <= RUST_LAST_CHARACTER)
		put_quoted(value, out);
	else
		return false;
	return !text.failed && !text.left;
}
