/* What a reader makes of the line rows of a profile. */
#pragma once

#include "model/profile.h"

/* Gives each inlined call a frame of its own. It renumbers the stacks. */
void lines_expand_inlined(struct profile *profile);
