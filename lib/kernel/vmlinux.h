/* Finds the file of a kernel's build, and reads its names and its code. */
#pragma once

#include "kernel/kallsyms.h"
#include "symbol/debug_files.h"

/* A zeroed one is none. */
struct vmlinux {
	char *path;              /* NULL if none was found */
	struct kallsyms symbols; /* at link-time addresses */
	uint16_t machine;
	uint64_t code_vaddr;
	struct buffer code;
};

/* Tries only `given` unless that is NULL; else the query's places, then perf's for `release`.
 * A file counts only if it has the query's build-id, its symbols and its code. */
void vmlinux_find(struct vmlinux *ret, const struct debug_query *query, const char *given,
                  const char *release);
void vmlinux_deinit(struct vmlinux *vmlinux);
