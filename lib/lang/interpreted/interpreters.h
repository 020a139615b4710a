/* Gives samples their Python, Ruby and PHP frames. These are on the heap, and gone a moment later,
 * so the source takes them with the sample, as a chain. This decodes the chain, fetches its lines
 * and puts its frames among the native ones. It does nothing for a source without a chain taker.
 * Main thread only. */
#pragma once

#include "lang/interpreted/code_cache.h"
#include "lang/interpreted/interleave.h"
#include "lang/source_stack.h"

/* What is needed of a walked sample. */
struct interpreted_sample {
	const struct address_space *space;
	uint32_t tid;
	uint32_t kind;
	struct cursor chain;
	uint64_t interpreter_pc;         /* of a native frame in an interpreter's file; or 0 */
	const struct walk_frame *frames; /* of user mode, innermost first */
	size_t depth;
	enum walk_end end;
};

/* What the chain taker did for a sample of a VM. */
struct vm_chain {
	const struct frame_chain *chain; /* NULL if it has none */
	enum language_gap gap;           /* why not, if that is known */
};

/* It must not move. */
struct interpreters {
	struct instances instances;
	struct code_cache codes;
	/* Of the last sample. */
	struct frame_chain chain;
	struct vm_chain vm_chain;
	struct native_stack native;
	struct interleaving interleaving;
};

/* It borrows all three. */
void interpreters_init(struct interpreters *interpreters, struct machine *machine,
                       const struct tasks *tasks, const struct source_info *info);
/* Returns what to wait for. */
struct pending *interpreters_fetch(struct interpreters *interpreters,
                                   const struct interpreted_sample *sample);
/* Call it right after that. It adds to the stack, with whatever is there. A sample that lacks its
 * chain has its process followed from now on. */
void interpreters_add_frames(struct interpreters *interpreters,
                             const struct interpreted_sample *sample, struct source_stack *stack);
/* The instance to read a sleeping thread as, if its sample lacks a chain that is to be had. Its
 * root may still be sought. */
const struct instance *interpreters_lacking(struct interpreters *interpreters,
                                            const struct interpreted_sample *sample);
/* Once a second. */
void interpreters_tidy(struct interpreters *interpreters);
void interpreters_deinit(struct interpreters *interpreters);
