/* What this kernel, these privileges and this container allow. Looking is kept apart from
 * judging, so that every verdict can be tested on any machine. */
#pragma once

#include <stdio.h>

#include "model/rows.h"
#include "source/perf/refusal.h"

struct surroundings {
	struct privileges privileges;
	struct error refusal; /* why no event opens, unless can_sample */
	bool can_sample;
	struct error ptrace_refusal; /* why ptrace cannot then stand in; or empty */
	unsigned features;           /* enum feature */
	bool has_pmu;
	bool has_bts;
	struct error bts_refusal;
	enum language_gap language_gap;
	bool has_proc;
	bool sees_host_pids;
	bool can_setns;
	bool has_kernel_names;
	int64_t kptr_restrict;
	uint64_t cpus;
	uint64_t lockable_bytes; /* by the limits, whatever others hold now */
	uint64_t descriptors;
};

/* No path may be used after it. */
void surroundings_probe(struct surroundings *ret);
/* A line for each thing: "ok" or "no", and for a lack, what it costs and how to lift it. */
void surroundings_write(const struct surroundings *found, FILE *out);
