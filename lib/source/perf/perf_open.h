/* The direct wrapper for perf_event_open, and what this kernel and our privileges allow of it. */
#pragma once

#include <stdint.h>

#include "system/perf_abi.h"

/* Returns -1 and sets errno on failure. */
int perf_open(const struct perf_event_attr *attr, int pid, int cpu, unsigned long flags);
/* The same for an event that is on the PMU only together with `leader`, which may be -1. */
int perf_open_in_group(const struct perf_event_attr *attr, int pid, int cpu, int leader,
                       unsigned long flags);

enum feature {
	FEATURE_DUMMY = 1 << 0,
	FEATURE_MMAP2 = 1 << 1,
	FEATURE_CLOCKID = 1 << 2,
	FEATURE_CGROUP = 1 << 3,
	FEATURE_BUILD_ID = 1 << 4, /* and asking for them harms no other profiler */
	FEATURE_LOST_COUNT = 1 << 5,
	FEATURE_USER_STACK = 1 << 6,
	FEATURE_KERNEL = 1 << 7,   /* may sample the kernel */
	FEATURE_CPU_WIDE = 1 << 8, /* may sample every task of a CPU */
};

/* Tries each feature on an event of our own, since vendors backport and versions prove nothing.
 * Fails, with errno set, if no event opens at all. */
int features_probe(int cpu, unsigned *ret);
/* A disabled user-mode event that never samples, on the clock that all our events share. */
struct perf_event_attr attr_quiet(unsigned features);
/* The same, reporting mappings, names, forks, exits and cgroups. Namespaces are left to /proc:
 * while any event asks for them, every clone on the machine takes nearly twice as long. */
struct perf_event_attr attr_side_band(unsigned features);
