/* Only tracefs tells a tracepoint's number and the layout of its records, and prof never mounts it.
 */
#pragma once

#include "base/cursor.h"

/* The absolute path of its events/, for the caller to free; or NULL. proc/ is below `root`. */
char *tracefs_find_events(int root);
/* From the text of a tracepoint's `format`: the offset of a field such as "pid_t pid", or 0. */
uint64_t tracefs_field_offset(struct cursor format, const char *field);
