#include "base/number.h"
#include "unwind/arch.h"

/* AX BX CX DX SI DI BP SP IP, then R8 to R15. */
#define SAMPLED_MASK 0xff01ffULL
/* A handler returns to its trampoline with the stack pointer at a ucontext. */
#define UCONTEXT_REGISTERS_AT 40

static struct registers read_in_order(struct cursor *words, const uint8_t *numbers, size_t count)
{
	struct registers registers = { 0 };

	for (size_t i = 0; i < count; i++)
		register_set(&registers, numbers[i], cur_u64(words));
	if (words->failed)
		registers.known = 0;
	return registers;
}

static struct registers read_sampled(struct cursor words)
{
	static const uint8_t numbers[] = {
		0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15
	};

	return read_in_order(&words, numbers, COUNT_OF(numbers));
}

static bool read_signal_frame(const struct stack_copy *stack, uint64_t sp, struct registers *ret)
{
	/* R8 to R15, DI SI BP BX DX AX CX SP IP */
	static const uint8_t numbers[] = {
		8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16
	};
	struct cursor words = cur_from(stack->bytes, sp + UCONTEXT_REGISTERS_AT - stack->start);

	*ret = read_in_order(&words, numbers, COUNT_OF(numbers));
	return ret->known != 0;
}

/* Code without frame pointers pushes rbp in the same place, so only the CFA tells. */
static bool keeps_frame_record(const struct unwind_rule *rule)
{
	return rule->cfa_register == X86_64_RBP && rule->cfa_offset == 2 * sizeof(uint64_t);
}

const struct unwind_arch unwind_x86_64 = {
	.sampled_mask = SAMPLED_MASK,
	.pc = X86_64_RIP,
	.sp = X86_64_RSP,
	.saved = { NO_REGISTER, X86_64_RBP, X86_64_RBX },
	.record_tops_frame = true,
	.read_sampled = read_sampled,
	.read_signal_frame = read_signal_frame,
	.keeps_frame_record = keeps_frame_record,
};
