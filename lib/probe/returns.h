/* Turns a definition, which knows only where its functions begin, into the sites that see them
 * return. Definitions are kept in the first form, so that those of any release stay safe. */
#pragma once

#include "probe/define.h"

/* Does so for those of the program's probes that are on returns, or for those on entries if the
 * context times calls. */
int returns_place(const struct probe_context *context, struct program *program,
                  struct probe *probes, size_t count, struct error *err);
/* The same for kept definitions, from the cache's copies of their programs. */
int returns_place_kept(const struct probe_context *context, struct probe *probes, size_t count,
                       struct error *err);
