/* A sample's frames in a language's own terms, with their places among the native ones. */
#pragma once

#include "lang/chain/interpreter.h"
#include "model/profile.h"

struct source_frame {
	uint64_t key; /* equal for frames with equal names and files */
	uint32_t line;
	uint32_t place; /* how many native frames lie inside it */
	const struct interpreter_kind *kind;
	/* An interpreter's has the first two, and a VM's the last two. One with none has no name.
	 */
	const struct chain_frame *frame;
	const struct code_details *details;
	const char *name;
	const char *file;
};

/* What a VM knows of a native frame in its generated code. */
enum generated_role {
	GENERATED_UNKNOWN,  /* or it is a JIT map's to name */
	GENERATED_STUB,     /* the VM's own code, or the innermost frame */
	GENERATED_REPLACED, /* source frames say all that it would */
};

/* It borrows from the sample and from the languages until their next call. */
struct source_stack {
	VEC(struct source_frame) frames; /* innermost first */
	size_t first_unplaced;           /* as in struct interleaving */
	size_t end_unplaced;
	enum language_gap gap;
	const struct interpreter *vm; /* NULL if it has no frame in a VM's code */
	VEC(uint8_t) roles;           /* with a VM: an enum generated_role for each native frame */
};

void source_stack_clear(struct source_stack *stack);
void source_stack_deinit(struct source_stack *stack);
row_id source_frame_row(struct profile *profile, const struct source_frame *source);

/* Makes room for a frame of that place, for the caller to fill in. */
static inline struct source_frame *source_stack_add(struct source_stack *stack, uint32_t place)
{
	size_t at = stack->frames.len;

	if (at == stack->frames.cap)
		vec_reserve(&stack->frames, at + 1);
	for (stack->frames.len++; at && stack->frames.items[at - 1].place > place; at--)
		stack->frames.items[at] = stack->frames.items[at - 1];
	return &stack->frames.items[at];
}
