/* Keeps up with the code that one process has mapped, where no event tells of it. For a job.
 *
 * Its maps are read again after a sample: at once if there is a sign of a change, and otherwise as
 * often as 1% of a core allows. So it can be late only for code that takes the place of other code
 * of the same size: in a process with many mappings, or if another thread has run that code first.
 */
#pragma once

#include "machine/machine.h"

/* Set the first two in a zeroed one. */
struct code_watch {
	struct proc_snapshot known; /* with the process's pid */
	uint64_t vdso_pc; /* it moves with an exec; UINT64_MAX if we have yet to see its program */
	uint64_t code_kib;
	uint64_t read_at;
	uint64_t rest_ns;
	bool is_settled; /* the last reading took no code away */
};

enum code_change {
	CODE_KEPT, /* there may be more of it */
	CODE_REPLACED,
	CODE_OF_NEW_PROGRAM,
};

typedef VEC(const struct mmap_event *) mmap_list;

/* What is known of a thread that has a sample. */
struct code_signs {
	struct cursor status; /* the text of that file */
	uint64_t pc;
	bool has_faulted; /* since its last one, as it must to run code that is newly mapped */
};

/* The new mappings are borrowed until the next call. */
enum code_change code_watch_update(struct code_watch *watch, struct machine *machine,
                                   struct code_signs signs, mmap_list *ret_new);
void code_watch_deinit(struct code_watch *watch);
