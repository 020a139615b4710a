/* The machine behind a perf.data file: code that ran at another time, and perhaps elsewhere. Its
 * processes cannot be asked anything, and only a build-id proves that a file here is that code. Its
 * jobs run at once, so nothing is ever parked, and one file always gives one profile. */
#pragma once

#include "machine/machine.h"
#include "source/perfdata/perf_data_source.h"
#include "symbol/debug_files.h"

struct offline_machine {
	struct machine machine;
	const struct perf_data_source *file;
	const struct debug_places *places;
};

/* It borrows both, and has nothing to release. */
void offline_machine_init(struct offline_machine *offline, const struct perf_data_source *file,
                          const struct debug_places *places);
