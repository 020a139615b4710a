/* From pprof's locations to frames. A location is an address with its lines: one for each function
 * that is inlined there, and last one for the function that holds them. */
#pragma once

#include "foreign/pprof_file.h"
#include "model/profile.h"

struct pprof_locations {
	struct pprof_file *file;
	struct profile *profile;
	bool is_our_export;
	struct map frames; /* for each id: its frames, outermost first, and then 0 */
	struct map images; /* by a hash of a mapping and a source file */
	uint64_t lines;
};

/* False if they have too many lines. */
bool pprof_locations_init(struct pprof_locations *locations, struct pprof_file *file,
                          struct profile *profile);
/* Outermost first, and ended by 0. */
const row_id *pprof_location_frames(const struct pprof_locations *locations, uint64_t id);
void pprof_locations_deinit(struct pprof_locations *locations);
