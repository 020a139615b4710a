/* Copies what a sample needs of a thread that is stopped or asleep. For a job. */
#pragma once

#include "lang/chain/chain_reader.h"
#include "machine/machine.h"
#include "unwind/state.h"

struct copy_request {
	uint32_t tid;
	size_t stack_bytes; /* at most; with 0, none of its memory is read */
	bool wants_callers;
	const struct chain_plan *plan; /* of its interpreter; or NULL */
	struct chain_start start;
};

/* A zeroed one is empty. */
struct thread_copy {
	struct registers registers;
	struct buffer stack;
	struct buffer callers; /* the pc, then the return addresses that frame pointers lead to */
	struct buffer chain;   /* an interpreter's frames */
};

/* It goes by the copy's registers, and replaces the rest. */
void thread_copy_fill(struct machine *machine, const struct copy_request *request,
                      struct thread_copy *copy);
struct thread_copy thread_copy_clone(const struct thread_copy *copy);
void thread_copy_deinit(struct thread_copy *copy);
