/* A query as a screen for people, as text for pipes, or as JSON. Write errors are left in the
 * stream. */
#pragma once

#include <stdio.h>

#include "view/query.h"

struct report_style {
	bool shows_samples;
	double percent_limit; /* rows below it are left out */
	bool is_of_directory; /* it then charts CPU time, however short the recording is */

	/* These are for a screen. */
	unsigned window_columns;
	unsigned window_lines; /* 0: it may scroll */
	bool has_default_keys;
	bool shows_all_notes;
	const char *command; /* what the user typed, for a hint to add to; or NULL */
};

/* Scripts read it, so its table folds and shortens nothing. */
void report_write_text(const struct query *query, const struct report_style *style, FILE *out);
void report_write_screen(const struct query *query, const struct report_style *style, FILE *out);
void report_write_json(const struct query *query, const struct report_style *style, FILE *out);
