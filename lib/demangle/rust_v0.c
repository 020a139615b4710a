/* Rust's v0 scheme, printed while it is parsed. Functions are named after the grammar in the rustc
 * book. A back reference is an offset into the symbol, which is parsed again from there. An error
 * fails the cursor, which ends every loop. Forms that need unstable features, namely pattern types
 * and constants of compound types, stay mangled. */
#include <ctype.h>

#include "demangle/rust.h"

#define MAX_DEPTH 256
#define MAX_STEPS 100000
#define MAX_BOUND_LIFETIMES 26 /* 'a to 'z */

struct parser {
	struct cursor symbol;
	struct cursor in;
	struct buffer *out;
	size_t out_limit;
	unsigned depth;
	unsigned steps;
	uint64_t bound_lifetimes;
	bool is_muted; /* in a part that only makes the symbol unique */
};

typedef void rule(struct parser *parser);

static rule type, constant, value_path, type_path;

static void put_bytes(struct parser *parser, struct cursor text)
{
	if (parser->out->len + text.left > parser->out_limit)
		cur_fail(&parser->in);
	else if (!parser->is_muted && text.left)
		buffer_put(parser->out, text.at, text.left);
}

static void put(struct parser *parser, const char *text)
{
	put_bytes(parser, cur_of_text(text));
}

static void put_number(struct parser *parser, uint64_t number)
{
	if (!parser->is_muted)
		buffer_printf(parser->out, "%llu", (unsigned long long)number);
}

static bool accept(struct parser *parser, const char *tag)
{
	return cur_accept(&parser->in, tag);
}

/* "_" is 0, and digits before it stand for one more than their value. */
static uint64_t base62(struct parser *parser)
{
	static const char digits[] =
		"0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
	uint64_t value = 0;

	if (accept(parser, "_"))
		return 0;
	while (!accept(parser, "_")) {
		const char *digit = memchr(digits, cur_u8(&parser->in), sizeof(digits) - 1);

		if (!digit || __builtin_mul_overflow(value, sizeof(digits) - 1, &value) ||
		    __builtin_add_overflow(value, digit - digits, &value) ||
		    value >= UINT64_MAX - 1) {
			cur_fail(&parser->in);
			return 0;
		}
	}
	return value + 1;
}

static uint64_t optional_number(struct parser *parser, const char *tag)
{
	return accept(parser, tag) ? base62(parser) + 1 : 0;
}

static struct cursor counted_bytes(struct parser *parser)
{
	uint64_t len = accept(parser, "0") ? 0 : cur_number(&parser->in, 10);

	accept(parser, "_");
	return cur_slice(&parser->in, len);
}

static void identifier(struct parser *parser, const char *prefix_unless_empty)
{
	bool is_punycode = accept(parser, "u");
	struct cursor text = counted_bytes(parser);

	if (text.left)
		put(parser, prefix_unless_empty);
	if (!is_punycode)
		put_bytes(parser, text);
	else if (!parser->is_muted && !rust_put_punycode(text, parser->out))
		cur_fail(&parser->in);
}

static void follow_back_reference(struct parser *parser, rule *parse)
{
	size_t own_offset = parser->symbol.left - parser->in.left - 1;
	uint64_t offset = base62(parser);

	if (offset >= own_offset)
		cur_fail(&parser->in);
	if (parser->in.failed || parser->is_muted)
		return;

	struct cursor rest = parser->in;

	parser->in = cur_from(parser->symbol, offset);
	parse(parser);
	if (!parser->in.failed)
		parser->in = rest;
}

/* All recursion passes through here. `again` is the rule that calls it. */
static void descend(struct parser *parser, rule *again, rule *parse)
{
	if (parser->depth == MAX_DEPTH || ++parser->steps > MAX_STEPS || !parser->in.left) {
		cur_fail(&parser->in);
		return;
	}
	parser->depth++;
	if (accept(parser, "B"))
		follow_back_reference(parser, again);
	else
		parse(parser);
	parser->depth--;
}

static size_t list(struct parser *parser, rule *item, const char *separator)
{
	size_t count = 0;

	while (!parser->in.failed && !accept(parser, "E")) {
		if (count++)
			put(parser, separator);
		item(parser);
	}
	return count;
}

/* 1 is the lifetime that was bound last, and 0 one that the compiler erased. */
static void put_lifetime(struct parser *parser, uint64_t index)
{
	char text[] = "'_";

	if (index > parser->bound_lifetimes)
		cur_fail(&parser->in);
	else if (index)
		text[1] = (char)('a' + parser->bound_lifetimes - index);
	put(parser, text);
}

static void with_binder(struct parser *parser, rule *parse)
{
	uint64_t count = optional_number(parser, "G");

	if (count > MAX_BOUND_LIFETIMES - parser->bound_lifetimes) {
		cur_fail(&parser->in);
		return;
	}
	for (uint64_t i = 0; i < count; i++) {
		put(parser, i ? ", " : "for<");
		parser->bound_lifetimes++;
		put_lifetime(parser, 1);
	}
	put(parser, count ? "> " : "");
	parse(parser);
	parser->bound_lifetimes -= count;
}

static void generic_argument(struct parser *parser)
{
	if (accept(parser, "L"))
		put_lifetime(parser, base62(parser));
	else if (accept(parser, "K"))
		constant(parser);
	else
		type(parser);
}

static void skip_path(struct parser *parser)
{
	bool was_muted = parser->is_muted;

	parser->is_muted = true;
	type_path(parser);
	parser->is_muted = was_muted;
}

static void nested_path(struct parser *parser, rule *parent)
{
	uint8_t space = cur_u8(&parser->in);

	if (!isalpha(space))
		cur_fail(&parser->in);
	parent(parser);

	uint64_t disambiguator = optional_number(parser, "s");

	if (islower(space)) {
		identifier(parser, "::");
		return;
	}
	put(parser, "::{");
	if (space == 'C' || space == 'S')
		put(parser, space == 'C' ? "closure" : "shim");
	else
		put_bytes(parser, cur_make(&space, 1));
	identifier(parser, ":");
	put(parser, "#");
	put_number(parser, disambiguator);
	put(parser, "}");
}

/* M is an inherent impl, X a trait's impl, and Y a trait's own item. */
static void qualified_path(struct parser *parser, uint8_t tag)
{
	if (tag != 'Y') {
		optional_number(parser, "s");
		skip_path(parser);
	}
	put(parser, "<");
	type(parser);
	if (tag != 'M') {
		put(parser, " as ");
		type_path(parser);
	}
	put(parser, ">");
}

static void path(struct parser *parser, rule *parent, const char *opening)
{
	uint8_t tag = cur_u8(&parser->in);

	if (tag == 'C') {
		optional_number(parser, "s");
		identifier(parser, "");
	} else if (tag == 'N') {
		nested_path(parser, parent);
	} else if (tag == 'M' || tag == 'X' || tag == 'Y') {
		qualified_path(parser, tag);
	} else if (tag == 'I') {
		parent(parser);
		put(parser, opening);
		list(parser, generic_argument, ", ");
		put(parser, ">");
	} else {
		cur_fail(&parser->in);
	}
}

static void spelled_value_path(struct parser *parser)
{
	path(parser, value_path, "::<");
}

static void value_path(struct parser *parser)
{
	descend(parser, value_path, spelled_value_path);
}

static void spelled_type_path(struct parser *parser)
{
	path(parser, type_path, "<");
}

static void type_path(struct parser *parser)
{
	descend(parser, type_path, spelled_type_path);
}

static void abi(struct parser *parser)
{
	struct cursor name = accept(parser, "C") ? cur_of_text("C") : counted_bytes(parser);

	put(parser, "extern \"");
	while (name.left) {
		put_bytes(parser, cur_until(&name, '_'));
		put(parser, name.left ? "-" : "");
	}
	put(parser, "\" ");
}

static void function_signature(struct parser *parser)
{
	if (accept(parser, "U"))
		put(parser, "unsafe ");
	if (accept(parser, "K"))
		abi(parser);
	put(parser, "fn(");
	list(parser, type, ", ");
	put(parser, ")");
	if (!accept(parser, "u")) {
		put(parser, " -> ");
		type(parser);
	}
}

/* A trait's path ends with '>' only if it has arguments. */
static bool take_back_bracket(struct parser *parser)
{
	struct buffer *out = parser->out;

	if (parser->is_muted || !out->len || out->bytes[out->len - 1] != '>')
		return false;
	out->len--;
	return true;
}

static void dyn_trait(struct parser *parser)
{
	type_path(parser);
	while (accept(parser, "p")) {
		/* Associated types join the trait's own arguments, inside the same brackets. */
		put(parser, take_back_bracket(parser) ? ", " : "<");
		identifier(parser, "");
		put(parser, " = ");
		generic_argument(parser);
		put(parser, ">");
	}
}

static void dyn_traits(struct parser *parser)
{
	list(parser, dyn_trait, " + ");
}

static void dyn_type(struct parser *parser)
{
	put(parser, "dyn ");
	with_binder(parser, dyn_traits);
	if (!accept(parser, "L"))
		cur_fail(&parser->in);

	uint64_t lifetime = base62(parser);

	if (lifetime) {
		put(parser, " + ");
		put_lifetime(parser, lifetime);
	}
}

static void reference_type(struct parser *parser, const char *mutability)
{
	uint64_t lifetime = accept(parser, "L") ? base62(parser) : 0;

	put(parser, "&");
	if (lifetime) {
		put_lifetime(parser, lifetime);
		put(parser, " ");
	}
	put(parser, mutability);
	type(parser);
}

static void basic_type(struct parser *parser, uint8_t letter)
{
	static const char *const names[26] = {
		"i8",    "bool", "char", "f64", "str",  "f32",  "",    "u8", "isize",
		"usize", "",     "i32",  "u32", "i128", "u128", "_",   "",   "",
		"i16",   "u16",  "()",   "...", "",     "i64",  "u64", "!",
	};

	if (!names[letter - 'a'][0])
		cur_fail(&parser->in);
	put(parser, names[letter - 'a']);
}

static void spelled_type(struct parser *parser)
{
	struct cursor start = parser->in;
	uint8_t tag = cur_u8(&parser->in);

	if (tag >= 'a' && tag <= 'z') {
		basic_type(parser, tag);
	} else if (tag == 'A' || tag == 'S') {
		put(parser, "[");
		type(parser);
		if (tag == 'A') {
			put(parser, "; ");
			constant(parser);
		}
		put(parser, "]");
	} else if (tag == 'T') {
		put(parser, "(");
		put(parser, list(parser, type, ", ") == 1 ? ",)" : ")");
	} else if (tag == 'R' || tag == 'Q') {
		reference_type(parser, tag == 'Q' ? "mut " : "");
	} else if (tag == 'P' || tag == 'O') {
		put(parser, tag == 'O' ? "*mut " : "*const ");
		type(parser);
	} else if (tag == 'F') {
		with_binder(parser, function_signature);
	} else if (tag == 'D') {
		dyn_type(parser);
	} else {
		parser->in = start;
		spelled_type_path(parser);
	}
}

static void type(struct parser *parser)
{
	descend(parser, type, spelled_type);
}

static void spelled_constant(struct parser *parser)
{
	if (accept(parser, "p")) {
		put(parser, "_");
		return;
	}

	size_t start = parser->out->len;

	if (!memchr(parser->in.at, '_', parser->in.left) ||
	    !rust_put_literal(cur_until(&parser->in, '_'), parser->out))
		cur_fail(&parser->in);
	if (parser->is_muted)
		parser->out->len = start;
}

static void constant(struct parser *parser)
{
	descend(parser, constant, spelled_constant);
}

bool rust_put_v0(struct cursor symbol, struct buffer *out)
{
	struct parser parser = { .symbol = symbol,
		                 .in = symbol,
		                 .out = out,
		                 .out_limit = out->len + RUST_MAX_NAME_BYTES };

	value_path(&parser);
	if (parser.in.left)
		skip_path(&parser); /* the crate that instantiated it */
	return !parser.in.failed && !parser.in.left && out->len <= parser.out_limit;
}
