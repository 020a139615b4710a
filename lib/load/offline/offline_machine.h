/* The machine behind a perf.data file: code that ran at another time, and perhaps elsewhere. Its
 * processes cannot be asked anything, so a build-id has to prove that a file here is that code, or
 * else what local_files.h checks. Its jobs run at once, so nothing is ever parked. */
#pragma once

#include "kernel/kallsyms.h"
#include "machine/machine.h"
#include "source/perfdata/perf_data_source.h"
#include "symbol/debug_files.h"

struct offline_machine {
	struct machine machine;
	const struct perf_data_source *file;
	const struct debug_places *places;
	struct ns_home home;
	struct map modules;     /* those that samples have met, by their start */
	char *first_local_path; /* of the files that were read without a build-id; or NULL */
	size_t local_files;
	struct map early_images;           /* by the hash of their path */
	struct early_kernel *early_kernel; /* or NULL */
	_Atomic bool is_ending;            /* so nothing more is worth loading */
};

/* It borrows both. */
void offline_machine_init(struct offline_machine *offline, const struct perf_data_source *file,
                          const struct debug_places *places);
/* For struct perf_data. Other threads start to read the files in perf's table of build-ids, which
 * lists those that samples hit, and the kernel's names. A job that then asks for exactly the same
 * waits for that result, so the profile is the same as without them. */
void offline_machine_look_ahead(void *machine);
/* For struct kernel. */
const struct kernel_module *offline_machine_find_module(struct machine *machine, uint64_t pc);
void offline_machine_deinit(struct offline_machine *offline);
