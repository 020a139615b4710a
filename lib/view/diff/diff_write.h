/* Writes the rows of a comparison. */
#pragma once

#include <stdio.h>

#include "view/diff/diff.h"

struct diff_style {
	double min_points; /* rows that changed by less are left out */
	bool is_terminal;
	size_t columns; /* of the terminal; 0 for any number */
	size_t lines;   /* likewise */
};

void diff_write_text(const struct diff *diff, const struct diff_style *style, FILE *out);
void diff_write_json(const struct diff *diff, const struct diff_style *style, FILE *out);
