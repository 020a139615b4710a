/* OCaml's symbols are "caml", a module, a separator and a function: camlStdlib__List.map_334. The
 * separator is a dot from OCaml 5.1 on, and two underscores before. Those still part a library's
 * name from its module's. Any other character than a letter, digit or underscore is "$" and two hex
 * digits. */
#include <ctype.h>

#include "demangle/demangle.h"

static bool ends_with_separator(struct cursor name)
{
	return cur_ends_with(name, ".") || cur_ends_with(name, "__");
}

/* A C function can be called camlInit, and its compiler can make camlInit.part.0 of that. OCaml
 * ends the name of a function with an underscore and a number, except for a few of its own. */
static bool is_ocaml_function(struct cursor name)
{
	if (!isupper(cur_peek(&name)))
		return false;
	if (cur_accept_suffix(&name, "entry") || cur_accept_suffix(&name, "code_begin") ||
	    cur_accept_suffix(&name, "code_end"))
		return ends_with_separator(name);
	cur_accept_suffix(&name, "_code"); /* Flambda 2 tells code from its closure by that */

	struct cursor stem = name;

	while (stem.left && isdigit(stem.at[stem.left - 1]))
		stem.left--;
	if (stem.left == name.left || !cur_accept_suffix(&stem, "_"))
		return false;
	while (stem.left && !ends_with_separator(stem))
		stem.left--;
	return stem.left;
}

/* Fails the cursor for a control character, which no name has. */
static uint8_t take_escaped(struct cursor *name)
{
	struct cursor digits = cur_slice(name, 2);
	uint8_t byte = (uint8_t)cur_number(&digits, 16);

	if (digits.left || byte < ' ' || byte == 0x7f)
		cur_fail(name);
	return byte;
}

bool demangle_ocaml(struct cursor name, struct buffer *out)
{
	size_t start = out->len;

	if (!cur_accept(&name, "caml") || !is_ocaml_function(name))
		return false;
	/* After a dot, two underscores are the function's own. */
	for (bool is_in_module = true; name.left;) {
		is_in_module &= cur_peek(&name) != '.';
		if (is_in_module && cur_accept(&name, "__"))
			buffer_put_byte(out, '.');
		else
			buffer_put_byte(out, cur_accept(&name, "$") ? take_escaped(&name)
			                                            : cur_u8(&name));
	}
	if (name.failed)
		out->len = start;
	return !name.failed;
}
