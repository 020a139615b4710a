/* Names for frames in generated code. A runtime announces code before it runs it, and uses
 * addresses again, so a sample waits for a read of its process's files that began after it.
 * Capture thread only. */
#pragma once

#include "base/fd.h"
#include "track/jit_process.h"
#include "track/stacks.h"
#include "track/timeline.h"

struct jits {
	struct jit_workers workers;
	const struct timeline *timeline;
	name_list *notes; /* those that each new segment starts with */
	struct shares process_counts;
	struct map processes;
	uint32_t given_advice; /* a bit for each kind */
};

/* For --jvm-attach. */
int jits_allow_attach(struct jits *jits, int wake_fd, struct error *err);
/* False if the sample should wait for newer names. */
bool jits_can_name(struct jits *jits, const struct trace *trace, const struct address_space *space);
/* The row of a frame that a runtime has named, or 0. `mapping` may be NULL. */
row_id jits_add_frame(struct jits *jits, struct profile *profile, const struct address_space *space,
                      const struct mapping *mapping, struct walk_frame frame);
/* Counts a finished sample, and notes in the profile what a runtime without names needs. */
void jits_count(struct jits *jits, struct profile *profile, row_id host, const struct trace *trace,
                const struct address_space *space);
/* Starts the reads that are due; at the end, all that are wanted. Returns the jobs it finished. */
size_t jits_serve(struct jits *jits, bool is_ending);
/* A JVM is being asked, and its trigger file may exist. */
bool jits_are_attaching(const struct jits *jits);
/* Lets go of the files of processes that have ended. Call it about once a second. */
void jits_trim(struct jits *jits);
/* After the side-band worker and the loader are destroyed. */
void jits_deinit(struct jits *jits);
