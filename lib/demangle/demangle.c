#include "demangle/demangle.h"

bool demangle(const char *name, struct buffer *out)
{
	const char *suffix = strchrnul(name, '@');
	struct cursor symbol = cur_make(name, (size_t)(suffix - name));

	if (!demangle_rust(symbol, out))
		return false;
	buffer_put_text(out, suffix);
	return true;
}
