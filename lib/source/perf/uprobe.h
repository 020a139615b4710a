/* The kernel's uprobe PMU. A probe ends with its descriptor, so a killed prof leaves none. */
#pragma once

#include "base/error.h"
#include "probe/probe.h"
#include "system/perf_abi.h"

/* Finds the PMU's type, and checks that it can serve the probe for us. */
int uprobe_check(const struct probe *probe, int cpu, uint32_t *ret_type, struct error *err);
/* Fails if the kernel's return probe would kill the processes that have a seccomp filter. */
int uprobe_check_trampoline(struct error *err);
/* Completes the attributes of the probe's event for one of its sites. */
struct perf_event_attr uprobe_attr(struct perf_event_attr attr, const struct probe_site *site);
/* Like perf_open, on the open file `file`. It reads that file, so it belongs in a job. */
int uprobe_open(struct perf_event_attr attr, int file, int pid, int cpu, unsigned long flags);
