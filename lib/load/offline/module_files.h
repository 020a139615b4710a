/* The name of a kernel module that a perf.data lists, and its functions from a file of that build.
 */
#pragma once

#include "kernel/kallsyms.h"
#include "symbol/debug_files.h"

/* Takes a module that has its start and build-id. The query's path is perf's: a .ko file, which may
 * be compressed, or "[name]". Without a file, the table stays empty. */
void module_files_read(struct kernel_module *module, const struct debug_query *query);
/* Where the cache keeps the file `name` of a build, whose id is `len` bytes long for perf. NULL if
 * there is no such place. The caller frees it. */
char *perf_cache_path(const struct debug_query *query, uint8_t len, const char *name);
