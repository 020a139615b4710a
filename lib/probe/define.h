/* From what the user typed to probes on an open program. Each function appends, and after a
 * failure the last probe may be incomplete. */
#pragma once

#include "probe/program.h"

/* The most probes that one glob may stand for. */
#define MAX_GLOB_PROBES 256

struct probe_context {
	const struct debug_places *places;
	uint32_t target_pid; /* files are found in this process's mount namespace; 0: in ours */
	bool is_forced;      /* take a place that is not proven, and the kernel's return probe */
	bool times_calls;    /* a probe on an entry also gets the sites that end its calls */
	void (*show_note)(const char *text);
};

/* FUNC, FUNC@VERSION or a glob, then perhaps +OFF or %return. */
int define_on_functions(const struct probe_context *context, struct program *program,
                        const char *spec, probe_list *ret, struct error *err);
/* sdt_PROVIDER:NAME, or a glob. */
int define_on_markers(const struct probe_context *context, const struct program *program,
                      const char *pattern, probe_list *ret, struct error *err);
/* Leaves out the markers that cannot be probed. */
void define_on_all_markers(const struct program *program, probe_list *ret);
