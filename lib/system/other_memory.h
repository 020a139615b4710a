/* Reads the memory of another process. That takes the right to trace it, and it can wait for the
 * process's locks and files, so it belongs in a job. */
#pragma once

#include "ns.h"

/* Returns how many bytes there were before the first page that cannot be read. With 0, errno is
 * EACCES or EPERM if the process may not be read at all. Any thread's id will do for `pid`. */
size_t other_memory_read(const struct ns_home *home, uint32_t pid, uint64_t address, void *ret,
                         size_t len);
