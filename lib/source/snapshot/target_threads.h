/* Which of the threads that a scan has found belong to the targets. */
#pragma once

#include "pipeline/samples.h"
#include "source/perf/sampler.h"

/* It leaves out the kernel's threads, prof's own and those of a COMMAND. It fails for a cgroup that
 * cannot be opened. */
int target_threads_list(const struct samples *samples, const struct sampler_options *options,
                        pid_list *ret, struct error *err);
/* That failure alone. */
int target_cgroups_check(const struct sampler_options *options, struct error *err);
/* Whether -G and --container take the process, as far as the pipeline knows where it is. */
bool target_is_selected(const struct samples *samples, const struct sampler_options *options,
                        const struct process *process);
