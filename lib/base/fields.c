#include "base/fields.h"

struct cursor field_find(struct cursor text, const char *key)
{
	while (text.left) {
		struct cursor line = cur_until(&text, '\n');

		if (cur_accept(&line, key)) {
			cur_skip_blanks(&line);
			return line;
		}
	}
	return text;
}

uint64_t field_number(struct cursor text, const char *key)
{
	struct cursor value = field_find(text, key);

	return cur_number(&value, 10);
}

bool field_list_has(struct cursor list, const char *wanted)
{
	while (list.left) {
		if (cur_equals(cur_until(&list, ','), wanted))
			return true;
	}
	return false;
}
