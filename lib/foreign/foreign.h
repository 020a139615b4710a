/* The profiles of other tools that come with their names: pprof, perf script's text and folded
 * stacks. None has a magic number, so they are told by what their first bytes parse as. */
#pragma once

#include "model/profile.h"
#include "store/stream.h"

/* `name` is for messages. */
typedef int (*foreign_reader)(struct stream *stream, const char *name, struct profile *profile,
                              struct error *err);

/* NULL if the stream is none of them. For some formats that prof does not read, the reader only
 * says what they are. */
foreign_reader foreign_reader_for(struct stream *stream);
/* Whether it is a profile with addresses, which folded stacks lack. */
bool foreign_has_addresses(struct stream *stream);
