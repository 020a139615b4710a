/* Gives samples their Python, Ruby and PHP frames. These are on the heap, and gone a moment later,
 * so the source takes them with the sample, as a chain. This decodes the chain, fetches its lines
 * and puts its frames among the native ones. It does nothing for a source without a chain taker.
 * Main thread only. */
#pragma once

#include "lang/interpreted/code_cache.h"
#include "lang/interpreted/interleave.h"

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

struct source_frame {
	uint64_t key; /* equal for frames with equal names and files */
	uint32_t line;
	uint32_t place;                  /* how many native frames lie inside it */
	const struct chain_frame *frame; /* NULL for the one that stands for missing outer ones */
	const struct code_details *details;
};

/* It borrows from the sample and the interpreters until their next call. */
struct source_stack {
	const struct interpreter_kind *kind;
	VEC(struct source_frame) frames; /* innermost first */
	size_t first_unplaced;           /* as in struct interleaving */
	size_t end_unplaced;
	enum language_gap gap;
};

/* It must not move. */
struct interpreters {
	struct instances instances;
	struct code_cache codes;
	/* Of the last sample. */
	struct frame_chain chain;
	struct native_stack native;
	struct interleaving interleaving;
	struct source_stack stack;
};

/* It borrows all three. */
void interpreters_init(struct interpreters *interpreters, struct machine *machine,
                       const struct tasks *tasks, const struct source_info *info);
/* Returns what to wait for. */
struct pending *interpreters_fetch(struct interpreters *interpreters,
                                   const struct interpreted_sample *sample);
/* With whatever is there. A sample that lacks its chain has its process followed from now on. */
const struct source_stack *interpreters_stack(struct interpreters *interpreters,
                                              const struct interpreted_sample *sample);
/* The instance to read a sleeping thread as, if its sample lacks a chain that is to be had. Its
 * root may still be sought. */
const struct instance *interpreters_lacking(struct interpreters *interpreters,
                                            const struct interpreted_sample *sample);
row_id source_frame_row(struct profile *profile, const struct interpreter_kind *kind,
                        const struct source_frame *source);
/* Once a second. */
void interpreters_tidy(struct interpreters *interpreters);
void interpreters_deinit(struct interpreters *interpreters);
