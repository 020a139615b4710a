/* The running kernel in the build-id cache. Its addresses hold for one boot only. */
#pragma once

#include "symbol/cache.h"

/* Whether the path names a kallsyms, and not an ELF file. */
bool cache_is_kallsyms_path(const char *path);
/* Keeps the table with the id of this boot. Both refuse a table whose addresses are hidden. */
int cache_add_kallsyms(const struct cache *cache, const char *path, struct build_id *ret_id,
                       struct error *err);
/* Keeps the code of the kernel and its modules from a kcore, with the kallsyms and modules files
 * that lie beside it, in the form that perf's --kallsyms and annotate take. */
int cache_add_kcore(const struct cache *cache, const char *path, struct build_id *ret_id,
                    struct error *err);
