#include "view/readable.h"

#include "base/alloc.h"
#include "demangle/demangle.h"

string_id *readable_names_add(struct profile *profile)
{
	string_id *readable = xcalloc(profile->strings.strings.len, sizeof(*readable));
	auto_buffer struct buffer text = { 0 };

	for (row_id id = 1; id < profile_count(profile, TABLE_FUNCTION); id++) {
		string_id name = profile_function(profile, id)->name;

		if (!name || readable[name])
			continue;
		text.len = 0;
		readable[name] = name;
		if (demangle(profile_string(profile, name), &text))
			readable[name] = profile_add_string(profile, buffer_text(&text));
	}
	return readable;
}

void readable_names_apply(struct profile *profile, const string_id *readable)
{
	for (row_id id = 1; id < profile_count(profile, TABLE_FUNCTION); id++) {
		struct function_row *function = row_set_at(&profile->tables[TABLE_FUNCTION], id);

		function->name = readable[function->name];
	}
}
