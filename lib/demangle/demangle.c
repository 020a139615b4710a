#include "demangle/demangle.h"

bool demangle(const char *name, struct buffer *out)
{
	const char *suffix = strchrnul(name, '@');
	struct cursor symbol = cur_make(name, (size_t)(suffix - name));

	/* Rust first: a legacy name is valid C++ too, but would keep its hash and escapes. */
	if (!demangle_rust(symbol, out) && !demangle_cxx(symbol, out) &&
	    !demangle_ocaml(symbol, out))
		return false;
	buffer_put_text(out, suffix);
	return true;
}
