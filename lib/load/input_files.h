/* Reads the files that a user names into one profile: prof's recordings, perf.data, pprof,
 * perf script's text and folded text, plain or gzipped, and directories of recordings. */
#pragma once

#include "load/directory/window.h"
#include "load/overlap.h"
#include "store/stream.h"
#include "symbol/debug_files.h"

struct reading {
	struct profile *profile;
	struct overlap *overlap;    /* is told where each recording ends */
	struct window window;       /* rotated files that lie wholly outside it are not decoded */
	struct debug_places places; /* where the files of a perf.data are sought */
	/* The reading sets these. */
	struct stream stream; /* it serves each file in turn */
	bool has_directory;
	struct skipped_file {
		char *path; /* or NULL */
		uint64_t start;
	} earliest, latest; /* of the files that were skipped */
};

/* "-" is stdin. */
int input_files_read(const word_list *paths, struct reading *reading, struct error *err);
/* Widens the time of the files that were read by that of the others. It decodes two of those. */
struct time_range input_files_held_time(const struct reading *reading, struct time_range read);
void reading_deinit(struct reading *reading);
/* Whether a path is that of a recording of prof or perf, or of a directory that --rotate wrote. A
 * pipe counts as one, since a look at it would take its bytes. */
bool input_file_is_recording(const char *path);
