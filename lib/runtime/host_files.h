/* Reads below the host's root and in /proc. What cannot be read is empty. */
#pragma once

#include "base/fd.h"
#include "runtime/runtime.h"

/* The file's content, which lives in `storage`. */
struct cursor host_read(const struct runtime_query *query, struct buffer *storage,
                        const char *path_format, ...) PRINTF_LIKE(3);
void host_list(const struct runtime_query *query, const char *path, name_list *ret);
/* The same for a file in a process's directory. */
struct cursor host_read_process(int process, const char *name, struct buffer *storage);
