/* What a reader makes of the line rows of a profile. */
#pragma once

#include "view/filter.h"

/* Gives each inlined call a frame of its own. It renumbers the stacks. */
void lines_expand_inlined(struct profile *profile);
/* Appends a sentence if a sizeable share of the samples that pass lacks a source line. */
void lines_describe_gap(const struct profile *profile, const struct filter *filter,
                        struct buffer *out);
