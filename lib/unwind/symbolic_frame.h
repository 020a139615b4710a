/* Runs instructions on symbols instead of numbers: each tracked register is described by what the
 * registers and the stack held when the run began. */
#pragma once

#include "isa/instruction.h"
#include "unwind/rule.h"

#define MAX_SPILLS 8

struct symbolic_value {
	int32_t offset;
	uint8_t origin; /* enum tracked; UNTRACKED if nothing is known */
	bool is_loaded; /* the word at origin + offset, not the sum itself */
};

struct spill {
	struct symbolic_value address;
	struct symbolic_value value;
};

struct symbolic_frame {
	struct symbolic_value registers[UNTRACKED + 1];
	struct spill spills[MAX_SPILLS];
	int32_t highest_stack; /* what lay below this offset has been popped, and may be overwritten
	                        */
	uint8_t spill_count;
};

void symbolic_frame_init(struct symbolic_frame *frame);
void symbolic_frame_run(struct symbolic_frame *frame, const struct instruction *instruction);
/* The rule where the run began, given that the function returns now. */
bool symbolic_frame_rule_before(const struct symbolic_frame *frame,
                                const struct instruction_set *set, struct unwind_rule *ret);
/* The rule now, given that the run began at the function's start. */
bool symbolic_frame_rule_after(const struct symbolic_frame *frame,
                               const struct instruction_set *set, struct unwind_rule *ret);

/* Whether it is the first stack pointer plus an offset. */
static inline bool is_stack_address(struct symbolic_value value)
{
	return value.origin == TRACKED_STACK && !value.is_loaded;
}
