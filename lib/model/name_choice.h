/* What --comms, --dsos and --symbols select. Many names look like globs, as `operator*` and
 * `main.(*Till).Scan` do, so a word is one only if nothing has it for its name. */
#pragma once

#include "base/vec.h"

/* Borrowed words. An empty list lets everything pass. */
struct choices {
	char *const *words;
	size_t len;
};

struct name_choice {
	char *list;  /* the words, joined by commas; NULL if there are none */
	char *globs; /* the same, with NULs between the globs and in place of all else */
	bool is_settled;
};

/* Returns whether it may have globs. If so, put every name to name_choice_has once. */
bool name_choice_init(struct name_choice *choice, struct choices words);
/* From here on, the words that were no name match as globs. */
void name_choice_settle(struct name_choice *choice);
/* In a path, no wildcard matches a slash. */
bool name_choice_has(struct name_choice *choice, const char *name, bool is_path);
void name_choice_deinit(struct name_choice *choice);
