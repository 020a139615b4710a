/* Says where an interpreter's frames go among the native ones. It is pure.
 *
 * A chain falls into runs, each ended by a frame with MARK_ENTRY. A run belongs to one call of the
 * native evaluator, and goes just outside that call's frame. So the innermost frame is always a
 * native one, and whatever the evaluator called is under the run's innermost function.
 *
 * A run's evaluator is known by its anchor. Without anchors, runs and evaluators are paired from
 * the outermost, which needs both stacks whole. Runs that neither way can place go outside
 * together. The native frames between their evaluators then have no known caller, and are marked.
 */
#pragma once

#include "lang/chain/chain.h"

#define NO_PLACE UINT32_MAX

enum native_role {
	ROLE_OTHER,
	ROLE_GENERATED, /* in no file */
	ROLE_INTERPRETER,
	ROLE_EVALUATOR,
};

struct native_frame {
	uint64_t sp; /* 0 if unknown */
	enum native_role role;
};

struct native_stack {
	VEC(struct native_frame) frames; /* innermost first */
	bool is_whole;                   /* it reaches the beginning of its thread or fiber */
	bool knows_evaluator;            /* each call of that has a frame with ROLE_EVALUATOR */
};

struct interleaving {
	/* For each frame of the chain: how many native frames lie inside it. A run that has not
	 * begun yet, or has ended, has NO_PLACE. */
	VEC(uint32_t) places;
	size_t first_unplaced; /* these two are indexes of native frames */
	size_t end_unplaced;
};

/* Replaces the content of `ret`. */
void interleave(const struct native_stack *native, const struct frame_chain *chain,
                struct interleaving *ret);
/* The first evaluator from `index` on, or the stack's depth. */
size_t native_next_evaluator(const struct native_stack *native, size_t index);
