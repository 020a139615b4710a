/* Definitions in the build-id cache: a file "prof-probes" in the build's entry. perf's own file
 * there, "probes", has no room for a site's code, and is left alone. */
#pragma once

#include "probe/program.h"
#include "symbol/cache.h"

/* Appends the definitions of every build. It takes no lock, and a missing cache is empty. */
int kept_read_all(const char *cache_path, probe_list *ret, struct error *err);
/* The probes are the program's. They replace its earlier ones of the same names. */
int kept_add(const struct cache *cache, const struct program *program, const probe_list *probes,
             struct error *err);
/* By name or glob. Appends those that went. */
int kept_delete(const struct cache *cache, const char *pattern, probe_list *ret, struct error *err);
/* Moves those of that name, or else those that it matches as a glob. Fails if there is none. */
int kept_select(probe_list *probes, const char *pattern, probe_list *ret, struct error *err);
