/* Where to set plain probes, so that every return of a function is seen without the kernel's
 * trampoline. model/open_calls.h reads their hits. */
#pragma once

#include "probe/program_code.h"

/* The most functions that tail calls are followed into. Each adds sites that all of its callers
 * hit. */
#define MAX_TAIL_TARGETS 8

struct call_site {
	uint64_t vaddr;
	struct site_meaning meaning;
};

typedef VEC(struct call_site) call_site_list;
typedef VEC(uint64_t) entry_list;

/* Appends the sites, one for each address, of the functions that start at `entries`. They count as
 * one function. The program is for x86-64 or arm64. */
void exits_find(const struct program_code *code, const entry_list *entries, size_t max_targets,
                call_site_list *ret);
