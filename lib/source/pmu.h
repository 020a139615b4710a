/* Events that the kernel's PMUs describe in sysfs. `root` is the directory that holds sys/.
 * Each function sets the type and the configs of `ret`. */
#pragma once

#include "base/cursor.h"
#include "source/event_spec.h"

/* `terms` is what stands between the slashes of cpu/event=0x3c,inv/ or cpu/ref-cycles/. */
int pmu_resolve(int root, struct cursor pmu, struct cursor terms, struct event_spec *ret,
                struct error *err);
/* An event by its name alone. Returns 1 if one PMU has it, 0 if none has, else -1. */
int pmu_find_event(int root, struct cursor name, struct event_spec *ret, struct error *err);
