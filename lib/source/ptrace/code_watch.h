/* Keeps up with the code that one process has mapped, where no event tells of it. For a job.
 *
 * Its maps are read again after a sample: at once if there is a sign of a change, and otherwise as
 * often as 1% of a core allows. So it can be late only for code that takes the place of other code
 * of the same size, and only in a process with many mappings. */
#pragma once

#include "machine/machine.h"

/* Set the first two in a zeroed one. */
struct code_watch {
	struct proc_snapshot known; /* with the process's pid */
	uint64_t vdso_pc; /* it moves with an exec; UINT64_MAX if we have yet to see its program */
	uint64_t code_kib;
	uint64_t rests_until;
	bool is_settled; /* the last reading took no code away */
};

enum code_change {
	CODE_KEPT, /* there may be more of it */
	CODE_REPLACED,
	CODE_OF_NEW_PROGRAM,
};

typedef VEC(const struct mmap_event *) mmap_list;

/* `status` is the text of a thread's, and `pc` is where it was. The new mappings are borrowed until
 * the next call. */
enum code_change code_watch_update(struct code_watch *watch, struct machine *machine,
                                   struct cursor status, uint64_t pc, mmap_list *ret_new);
void code_watch_deinit(struct code_watch *watch);
