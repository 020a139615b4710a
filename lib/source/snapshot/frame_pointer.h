/* /proc does not tell a sleeping thread's frame pointer. That is no loss if a function on the way
 * has saved it. Otherwise the walk ends at the first function that finds its caller by it. But
 * unless that function allocates on the stack as it runs, its instructions show how far the frame
 * pointer lies above the stack pointer. */
#pragma once

#include "machine/machine.h"
#include "pipeline/walk/walker.h"

/* The function at which a walk ended. It owns nothing, so a job can have a copy. */
struct unwalked_frame {
	const struct instruction_set *set;
	uint64_t start_pc;
	uint64_t len;
	uint64_t pc;
	uint64_t sp;
};

/* False if the function's bounds are not known. */
bool unwalked_frame_of(const struct trace *trace, const struct maps *maps,
                       struct unwalked_frame *ret);
/* For a job. Returns 0 if the instructions do not tell. */
uint64_t frame_pointer_find(struct machine *machine, uint32_t tid,
                            const struct unwalked_frame *frame);
