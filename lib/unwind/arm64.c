#include "unwind/arch.h"

/* X0 to X30, SP and PC: perf, DWARF and the signal frame all have this order. */
#define SAMPLED_MASK 0x1ffffffffULL
/* A siginfo of 128 bytes, a ucontext's 176 bytes before its mcontext, and the fault address. */
#define SIGNAL_REGISTERS_AT (128 + 176 + 8)

static struct registers read_sampled(struct cursor words)
{
	struct registers registers = { 0 };

	for (unsigned number = 0; number <= ARM64_PC; number++)
		register_set(&registers, number, cur_u64(&words));
	if (words.failed)
		registers.known = 0;
	return registers;
}

static bool read_signal_frame(const struct stack_copy *stack, uint64_t sp, struct registers *ret)
{
	*ret = read_sampled(cur_from(stack->bytes, sp + SIGNAL_REGISTERS_AT - stack->start));
	return ret->known != 0;
}

/* Compilers store x29 just below x30 to make a frame record, and keep the CFA on sp all the same.
 */
static bool keeps_frame_record(const struct unwind_rule *rule)
{
	return rule->how[SLOT_FRAME_POINTER] == SAVED_AT_CFA &&
	       rule->how[SLOT_RETURN] == SAVED_AT_CFA &&
	       (int64_t)rule->value[SLOT_RETURN] - rule->value[SLOT_FRAME_POINTER] ==
	               sizeof(uint64_t);
}

const struct unwind_arch unwind_arm64 = {
	.sampled_mask = SAMPLED_MASK,
	.pc = ARM64_PC,
	.sp = ARM64_SP,
	.saved = { ARM64_LR, ARM64_FP, ARM64_X19 },
	.record_tops_frame = false,
	.signs_returns = true,
	.read_sampled = read_sampled,
	.read_signal_frame = read_signal_frame,
	.keeps_frame_record = keeps_frame_record,
};
