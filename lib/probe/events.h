/* The probes that -e names. */
#pragma once

#include "probe/define.h"

/* By its form alone: uprobe:, uretprobe:, usdt:, probe_NAME: or sdt_PROVIDER:. */
bool probe_is_event(const char *text);
/* Appends what the event stands for: several probes for a glob, or for a kept name that several
 * builds have. The one-step forms write nothing to the cache. */
int probe_resolve_event(const struct probe_context *context, const char *text, probe_list *ret,
                        struct error *err);
/* Any SPEC of `prof probe`. After a failure it has appended nothing. */
int define_probes(const struct probe_context *context, struct program *program, const char *spec,
                  probe_list *ret, struct error *err);
/* The same on a file that is not yet open, for a recording: returns have their sites. */
int probe_resolve(const struct probe_context *context, const char *file, const char *spec,
                  probe_list *ret, struct error *err);
