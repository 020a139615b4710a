/* Tells Rust's two schemes apart, and reads the legacy one: a C++ nested name whose last part is
 * a hash, with punctuation spelled as $LT$ or $u20$. */
#include "demangle/rust.h"

#include <ctype.h>

#include "base/number.h"
#include "demangle/demangle.h"

#define HASH_DIGITS 16

static bool is_made_of_words(struct cursor text, const char *punctuation)
{
	while (text.left) {
		uint8_t byte = cur_u8(&text);

		if (!byte || (!isalnum(byte) && !strchr(punctuation, byte)))
			return false;
	}
	return true;
}

static bool is_hash(struct cursor part)
{
	if (!cur_accept(&part, "h") || part.left != HASH_DIGITS)
		return false;
	cur_number(&part, 16);
	return !part.failed && !part.left;
}

static bool put_escape(struct cursor escape, struct buffer *out)
{
	static const struct {
		const char *name;
		char meaning;
	} escapes[] = {
		{ "SP", '@' }, { "BP", '*' }, { "RF", '&' }, { "LT", '<' },
		{ "GT", '>' }, { "LP", '(' }, { "RP", ')' }, { "C", ',' },
	};

	for (size_t i = 0; i < COUNT_OF(escapes); i++) {
		if (cur_equals(escape, escapes[i].name))
			return rust_put_character(escapes[i].meaning, out);
	}
	if (!cur_accept(&escape, "u"))
		return false;

	uint64_t code = cur_number(&escape, 16);

	return !escape.failed && !escape.left && rust_put_character(code, out);
}

static bool put_part(struct cursor part, struct buffer *out)
{
	struct cursor start = part;

	/* An identifier cannot begin with '$', so the compiler puts '_' before it. */
	if (cur_accept(&start, "_$"))
		cur_u8(&part);
	while (part.left) {
		if (cur_accept(&part, ".."))
			buffer_put_text(out, "::");
		else if (!cur_accept(&part, "$"))
			buffer_put_byte(out, cur_u8(&part));
		else if (!memchr(part.at, '$', part.left) ||
		         !put_escape(cur_until(&part, '$'), out))
			return false;
	}
	return true;
}

static bool put_legacy(struct cursor *name, struct buffer *out)
{
	for (bool is_first = true;; is_first = false) {
		struct cursor part = cur_slice(name, cur_number(name, 10));

		if (!part.left)
			return false;
		if (cur_accept(name, "E"))
			return !is_first && is_hash(part);
		if (!is_first)
			buffer_put_text(out, "::");
		if (!put_part(part, out))
			return false;
	}
}

static struct cursor take_until_dot(struct cursor *name)
{
	struct cursor rest = *name;

	return cur_slice(name, cur_until(&rest, '.').left);
}

/* ".llvm.N" only keeps names apart, like the hash. Others, such as ".cold", say something. */
static bool put_suffixes(struct cursor suffixes, struct buffer *out)
{
	while (cur_accept(&suffixes, ".")) {
		bool is_dropped = cur_accept(&suffixes, "llvm.");
		struct cursor suffix = take_until_dot(&suffixes);

		if (!is_dropped) {
			buffer_put_byte(out, '.');
			buffer_put(out, suffix.at, suffix.left);
		}
	}
	return !suffixes.left;
}

static bool put_symbol(struct cursor *name, struct buffer *out)
{
	if (name->left > RUST_MAX_NAME_BYTES)
		return false;
	/* Most such names are C++, which lacks the start of the hash. */
	if (cur_accept(name, "_ZN"))
		return memmem(name->at, name->left, "17h", strlen("17h")) &&
		       is_made_of_words(*name, "_$.") && put_legacy(name, out);
	return cur_accept(name, "_R") && is_made_of_words(*name, "_.") &&
	       rust_put_v0(take_until_dot(name), out);
}

bool demangle_rust(struct cursor name, struct buffer *out)
{
	size_t start = out->len;

	if (put_symbol(&name, out) && out->len > start && put_suffixes(name, out))
		return true;
	out->len = start;
	return false;
}
