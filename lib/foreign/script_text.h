/* Reads the text that `perf script` and `prof script` print. */
#pragma once

#include "model/profile.h"
#include "store/stream.h"

int script_text_read(struct stream *stream, const char *name, struct profile *profile,
                     struct error *err);
