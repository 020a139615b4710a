/* The kernel's tracepoints, whose numbers only tracefs tells. prof never mounts it. */
#pragma once

#include "base/cursor.h"
#include "source/event_spec.h"

/* `root` is the directory that holds proc/ and the mount points. */
int tracepoint_resolve(int root, struct cursor subsystem, struct cursor name,
                       struct event_spec *ret, struct error *err);
