/* What a reader makes of the line rows of a profile. */
#pragma once

#include "view/filter.h"

/* Whether too many calls are inlined at this place to show them. */
bool lines_nest_too_deeply(const struct profile *profile, row_id line);
/* Gives each inlined call a frame of its own. It renumbers the stacks, so it must come before a
 * filter is made. */
void lines_expand_inlined(struct profile *profile);
/* Appends a sentence if a sizeable share of the samples that pass lacks a source line. */
void lines_describe_gap(const struct profile *profile, const struct filter *filter,
                        struct buffer *out);
