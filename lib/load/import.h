/* A perf.data file into a profile, through the same pipeline as live events. */
#pragma once

#include "model/profile.h"
#include "source/perfdata/perf_data.h"
#include "symbol/debug_files.h"

/* Merges it into the profile, with the same promises as store_read. `name` is for messages. */
int import_perf_data(struct stream *stream, const char *name, const struct debug_places *places,
                     struct profile *profile, struct error *err);
