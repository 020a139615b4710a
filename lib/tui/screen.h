/* What the user has chosen to see of a profile, and the keys that change it. Choices are kept by
 * name, so that they outlast the profile. */
#pragma once

#include "view/containers/findings.h"
#include "view/report/screen_rows.h"

/* Set `keys`, and perhaps `wants_children` and `is_live`, in a zeroed screen. */
struct screen {
	const key_list *keys;
	bool wants_children;
	bool is_live;
	bool is_paused;
	bool is_typing;
	bool shows_callers;
	struct buffer container; /* the chosen one's identity; empty for all */
	struct buffer function;  /* that of the row under the cursor; empty for the first */
	struct buffer pattern;
	struct buffer message; /* replaces the list of keys until the next key */
	size_t cursor;
	size_t first_caller_line;
	size_t page_lines;

	const struct profile *profile;
	const struct filter *whole;
	struct filter narrowed;
	struct query query;
	struct containers containers; /* of the whole; their query is not kept */
	finding_list findings;
	struct missed_time missed;
	size_t container_at; /* plus one; 0 if none is chosen, or that one has no samples */
	row_list rows;
	bool has_function; /* `function` is among the rows */
};

enum screen_request {
	SCREEN_STAY,
	SCREEN_SAVE,
	SCREEN_QUIT,
};

/* Borrows both until the next call. The former ones need not exist any more. */
void screen_show(struct screen *screen, const struct profile *profile, const struct filter *filter);
enum screen_request screen_press(struct screen *screen, int key);
/* Paints the whole terminal. */
void screen_draw(struct screen *screen);
void screen_deinit(struct screen *screen);
