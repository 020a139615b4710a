/* The walk up a user stack: a pure function of registers, stack bytes and rules. */
#pragma once

#include "model/rows.h"
#include "unwind/walk_input.h"

#define MAX_WALK_DEPTH 2048
/* The profiled program writes its own unwind tables, and so chooses what a walk costs. The cost is
 * counted in steps, not in time, so that one sample gives one result on any machine: a step for
 * each frame, one for each operation of a DWARF expression, and each code_info's `steps`. */
#define MAX_WALK_STEPS 16384

typedef VEC(struct walk_frame) frame_list;

/* Appends the frames, innermost first. There is always at least one. */
enum walk_end unwind_walk(const struct walk_input *input, frame_list *frames);

static inline bool code_is_outermost(const struct code_info *code)
{
	return code->kind == CODE_RULE && !(code->rule.flags & RULE_SIGRETURN) &&
	       code->rule.how[SLOT_RETURN] == SAVED_UNDEFINED;
}

/* The sampled pc and a pc that a signal interrupted are exact already. */
static inline struct walk_frame walk_frame_at(uint64_t pc, bool is_exact)
{
	return (struct walk_frame){ .pc = is_exact ? pc : pc - 1, .is_return = !is_exact };
}
