/* What `prof threads` prints, from a profile with one sample for each thread. */
#pragma once

#include <stdio.h>

#include "view/filter.h"

void threads_write(const struct profile *profile, const struct filter *filter, bool is_json,
                   FILE *out);
