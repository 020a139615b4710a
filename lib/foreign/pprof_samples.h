/* Reads pprof's profile.proto. */
#pragma once

#include "model/profile.h"
#include "store/stream.h"

int pprof_read(struct stream *stream, const char *name, struct profile *profile, struct error *err);
