/* Reads folded stacks: "outermost;...;innermost COUNT" on each line. */
#pragma once

#include "model/profile.h"
#include "store/stream.h"

/* Tools print a few lines about themselves before the first stack. */
#define MAX_BANNER_LINES 10

/* Whether the line ends in a count that prof can read. */
bool folded_line_has_count(struct cursor line);
int folded_text_read(struct stream *stream, const char *name, struct profile *profile,
                     struct error *err);
