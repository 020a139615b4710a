/* The probes that -e names. */
#pragma once

#include "probe/probe.h"
#include "symbol/debug_files.h"

struct probe_context {
	const struct debug_places *places;
	uint32_t target_pid; /* files are found in this process's mount namespace; 0: in ours */
	bool is_forced;      /* take a FUNC+OFF that cannot be shown to start an instruction */
	void (*show_note)(const char *text);
};

/* By its form alone: uprobe:, uretprobe:, usdt:, probe_NAME: or sdt_PROVIDER:. */
bool probe_is_event(const char *text);
/* Appends what the event stands for: several probes for a glob, or for a kept name that several
 * builds have. The one-step forms write nothing to the cache. */
int probe_resolve_event(const struct probe_context *context, const char *text, probe_list *ret,
                        struct error *err);
/* The same for `prof probe -x FILE SPEC`, again without keeping anything. */
int probe_resolve(const struct probe_context *context, const char *file, const char *spec,
                  probe_list *ret, struct error *err);
