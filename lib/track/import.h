/* A perf.data file into a profile, by the way that live events take. It has no workers, so nothing
 * asks /proc about the file's processes. */
#pragma once

#include "model/profile.h"
#include "source/perf_data.h"
#include "symbol/debug_files.h"

/* Merges it into the profile, with the same promises as store_read. `name` is for messages. */
int import_perf_data(struct stream *stream, const char *name, const struct debug_places *places,
                     struct profile *profile, struct error *err);
