/* Reads folded stacks: "outermost;...;innermost COUNT" on each line. */
#pragma once

#include "base/error.h"
#include "model/profile.h"
#include "store/stream.h"

#define FOLDED_TEXT_PEEK_BYTES 65536

/* Whether input that starts with these bytes is meant as folded text. */
bool folded_text_starts(struct cursor start);
int folded_text_read(struct stream *stream, const char *name, struct profile *profile,
                     struct error *err);
