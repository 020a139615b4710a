#include "model/name_choice.h"

#include <fnmatch.h>

#include "base/buffer.h"

#define WILDCARDS "*?["

bool name_choice_init(struct name_choice *choice, struct choices words)
{
	auto_buffer struct buffer list = { 0 };

	*choice = (struct name_choice){ 0 };
	if (!words.len)
		return false;
	for (size_t i = 0; i < words.len; i++)
		buffer_printf(&list, "%s%s", i ? "," : "", words.words[i]);
	choice->list = xstrdup(buffer_text(&list));
	choice->globs = xstrdup(choice->list);
	return strpbrk(choice->list, WILDCARDS);
}

/* "[vdso]" is a name even where nothing has it, and no choice of one letter. */
static bool is_glob(const char *word)
{
	const char *bracket = strchr(word, ']');

	return strpbrk(word, WILDCARDS) && !(word[0] == '[' && bracket && !bracket[1]);
}

void name_choice_settle(struct name_choice *choice)
{
	choice->is_settled = true;
	/* A comma before a blank is within a name, as in "pair<int, *>::swap". */
	for (size_t at = 0; choice->list && choice->list[at]; at++) {
		if (choice->list[at] == ',' && choice->list[at + 1] != ' ')
			choice->globs[at] = '\0';
	}
}

/* A name may hold commas itself, so the list cannot be split. */
static bool is_listed(struct name_choice *choice, const char *name)
{
	size_t len = strlen(name);
	bool is_found = false;

	for (const char *at = choice->list; len && (at = strstr(at, name)); at++) {
		if ((at != choice->list && at[-1] != ',') || (at[len] != ',' && at[len]))
			continue;
		memset(choice->globs + (at - choice->list), 0, len);
		is_found = true;
	}
	return is_found;
}

bool name_choice_has(struct name_choice *choice, const char *name, bool is_path)
{
	if (!choice->list || is_listed(choice, name))
		return true;

	const char *end = choice->globs + (choice->is_settled && *name ? strlen(choice->list) : 0);

	for (const char *glob = choice->globs; glob < end; glob += strlen(glob) + 1) {
		if (is_glob(glob) && fnmatch(glob, name, is_path ? FNM_PATHNAME : 0) == 0)
			return true;
	}
	return false;
}

void name_choice_deinit(struct name_choice *choice)
{
	free(choice->list);
	free(choice->globs);
}
