/* What a comparison says before its rows, in a table and in a graph. Both functions append escaped
 * text, and nothing unless both sides have CPU time, but for the headline of --memory. */
#pragma once

#include "view/diff/diff.h"

/* "0.13 -> 0.25 cores (1.96x)". */
void diff_put_headline(const struct diff *diff, struct buffer *out);
/* A line for each thing without which the headline or the rows could mislead. */
void diff_put_remarks(const struct diff *diff, struct buffer *out);
