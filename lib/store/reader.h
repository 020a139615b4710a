/* Reads recordings (docs/format.md), plain or gzipped, from a file or a pipe. */
#pragma once

#include "base/error.h"
#include "model/profile.h"
#include "store/stream.h"

#define DEFAULT_RECORDING "prof.data"

/* Merges everything that `fd` holds into the profile. `name` is for messages. A recording that is
 * cut short or damaged gives what is sound, sets is_incomplete and adds a note. It fails only when
 * the input cannot be read, is no recording, is too large, or has a newer format version. */
int store_read(int fd, const char *name, struct profile *profile, struct error *err);

/* An input may be several recordings, joined as by cat. `call` comes before each of them, and can
 * fail the reading. */
struct recording_hook {
	int (*call)(void *context, const char *name, struct error *err);
	void *context;
};

/* Like store_read, for a stream that has only been peeked at. The hook may be zeroed. */
int store_read_stream(struct stream *stream, const char *name, struct recording_hook hook,
                      struct profile *profile, struct error *err);
/* Whether a file that starts with these bytes is one of prof's own recordings, not gzipped. */
bool store_is_recording(struct cursor start);
