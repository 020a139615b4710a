/* Reads recordings (docs/format.md), plain or gzipped, from a file or a pipe. */
#pragma once

#include "base/error.h"
#include "model/profile.h"
#include "store/stream.h"

/* Merges everything that `fd` holds into the profile. `name` is for messages. A recording that is
 * cut short or damaged gives what is sound, sets is_incomplete and adds a note. It fails only when
 * the input cannot be read, is no recording, is too large, or has a newer format version. */
int store_read(int fd, const char *name, struct profile *profile, struct error *err);
/* The same for a stream that has only been peeked at. */
int store_read_stream(struct stream *stream, const char *name, struct profile *profile,
                      struct error *err);
/* Whether a file that starts with these bytes is one of prof's own recordings, not gzipped. */
bool store_is_recording(struct cursor start);
