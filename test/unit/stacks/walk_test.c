#include "base/number.h"
#include "check.h"
#include "unwind/walk.h"

#define STACK 0x7000
#define AT(word) (STACK + 8 * (word))

/* One function of each kind lies at each of these addresses. */
enum {
	LEAF = 0x1000,
	FRAMED = 0x2000,
	UNFRAMED = 0x3000,
	JIT = 0x4000,
	START = 0x5000,
	SIGRETURN = 0x6000,
	NOWHERE = 0x9000,
};

static struct code_info with_rule(uint8_t cfa_register, int32_t cfa_offset, uint8_t saved_return,
                                  uint8_t saved_fp)
{
	return (struct code_info){
		.kind = CODE_RULE,
		.rule = { cfa_offset, cfa_register, 0, { saved_return, saved_fp }, { -8, -16 } },
	};
}

static struct code_info code_at(const struct unwind_arch *arch, uint64_t pc)
{
	bool is_arm = arch == &unwind_arm64;

	switch (pc & ~0xfffULL) {
	case LEAF:
		return with_rule(arch->sp, is_arm ? 0 : 8, is_arm ? SAVED_SAME : SAVED_AT_CFA,
		                 SAVED_SAME);
	case FRAMED:
		return with_rule(is_arm ? arch->sp : X86_64_RBP, 16, SAVED_AT_CFA, SAVED_AT_CFA);
	case UNFRAMED:
		return with_rule(arch->sp, 16, SAVED_AT_CFA, SAVED_SAME);
	case JIT:
		return (struct code_info){ .kind = CODE_NO_RULE };
	case START:
		return with_rule(arch->sp, 8, SAVED_UNDEFINED, SAVED_SAME);
	case SIGRETURN:
		return (struct code_info){ .kind = CODE_RULE, .rule.flags = RULE_SIGRETURN };
	default:
		return (struct code_info){ .kind = CODE_NONE };
	}
}

static void find_code(void *context, const struct walk_frame *frame, struct code_info *ret)
{
	*ret = code_at(context, frame->pc);
}

static struct walk_input input_of(const struct unwind_arch *arch, uint64_t pc, uint64_t fp,
                                  const uint64_t *stack, size_t bytes)
{
	struct walk_input input = { .arch = arch,
		                    .stack = { STACK, cur_make(stack, bytes) },
		                    .find_code = find_code,
		                    .context = (void *)arch };

	register_set(&input.registers, arch->pc, pc);
	register_set(&input.registers, arch->sp, STACK);
	register_set(&input.registers, arch->saved[SLOT_FRAME_POINTER], fp);
	return input;
}

/* `want` ends with 0. */
static void check_walk(const struct walk_input *input, enum walk_end end, const uint64_t *want)
{
	frame_list frames = { 0 };

	CHECK_EQ(unwind_walk(input, &frames), end);
	vec_each(frame, &frames)
		CHECK_EQ(frame->pc, *want++);
	CHECK_EQ(*want, 0);
	vec_free(&frames);
}

#define CHECK_WALK(input, end, ...) check_walk(&(input), end, (const uint64_t[]){ __VA_ARGS__, 0 })

TEST(walk_goes_through_jit_code_and_back_to_rules)
{
	const uint64_t stack[] = { JIT + 1, 99, 0, UNFRAMED + 1, 99, START + 1 };
	struct walk_input input = input_of(&unwind_x86_64, LEAF, AT(2), stack, sizeof(stack));

	CHECK_WALK(input, WALK_COMPLETE, LEAF, JIT, UNFRAMED, START);
}

TEST(walk_gives_the_pointers_of_each_frame)
{
	const uint64_t stack[] = { JIT + 4, 99, AT(4), FRAMED + 4, 0, START + 4 };
	struct walk_input x86 = input_of(&unwind_x86_64, LEAF, AT(2), stack, sizeof(stack));
	struct walk_input arm = input_of(&unwind_arm64, JIT, AT(2), stack, sizeof(stack));
	frame_list frames = { 0 };

	CHECK_EQ(unwind_walk(&x86, &frames), WALK_COMPLETE);
	CHECK(frames.items[0].sp == AT(0) && frames.items[0].fp == AT(2));
	CHECK(frames.items[1].sp == AT(1) && frames.items[1].fp == AT(2));
	CHECK(frames.items[2].sp == AT(4) && frames.items[2].fp == AT(4));
	frames.len = 0;
	/* arm64's frame record does not say where its frame ends. */
	CHECK_EQ(unwind_walk(&arm, &frames), WALK_COMPLETE);
	CHECK(frames.items[1].sp == 0 && frames.items[1].fp == AT(4));
	vec_free(&frames);
}

TEST(walk_keeps_no_frame_outside_code)
{
	const uint64_t stack[] = { NOWHERE, START + 1 };
	struct walk_input input = input_of(&unwind_x86_64, LEAF, 0, stack, sizeof(stack));

	CHECK_WALK(input, WALK_NO_PROGRESS, LEAF);
}

TEST(walk_splices_only_on_proof)
{
	const uint64_t stack[] = { AT(50), FRAMED + 2 };
	const uint64_t chain[] = { FRAMED, FRAMED + 2, FRAMED + 3, START + 1 };
	const uint64_t other_chain[] = { FRAMED, FRAMED + 9, FRAMED + 3, START + 1 };
	const uint64_t unframed_chain[] = { FRAMED, FRAMED + 2, UNFRAMED + 1, START + 1 };
	struct walk_input input = input_of(&unwind_x86_64, FRAMED, AT(0), stack, sizeof(stack));

	input.chain = cur_make(chain, sizeof(chain));
	CHECK_WALK(input, WALK_SPLICED, FRAMED, FRAMED + 1, FRAMED + 2, START);
	input.chain = cur_make(other_chain, sizeof(other_chain));
	CHECK_WALK(input, WALK_COPY_EXHAUSTED, FRAMED, FRAMED + 1);
	/* The chain would skip the caller of a function without a frame pointer. */
	input.chain = cur_make(unframed_chain, sizeof(unframed_chain));
	CHECK_WALK(input, WALK_COPY_EXHAUSTED, FRAMED, FRAMED + 1, UNFRAMED);
}

TEST(walk_on_arm64_uses_the_link_register_and_strips_signatures)
{
	const uint64_t signature = 0x2aULL << 48;
	/* The JIT frame has two words of its own above its record. */
	const uint64_t stack[] = { AT(4), FRAMED + 4, 99, 99, 0, signature | (START + 4) };
	struct walk_input input = input_of(&unwind_arm64, LEAF, AT(0), stack, sizeof(stack));

	register_set(&input.registers, ARM64_LR, signature | (JIT + 4));
	CHECK_WALK(input, WALK_COMPLETE, LEAF, JIT + 3, FRAMED + 3, START + 3);
}

TEST(walk_resumes_at_the_interrupted_instruction)
{
	uint64_t stack[80] = { SIGRETURN + 1, [1 + 5 + 15] = AT(79),
		               [1 + 5 + 16] = LEAF, [79] = START + 1 };
	struct walk_input x86 = input_of(&unwind_x86_64, LEAF, 0, stack, sizeof(stack));
	struct walk_input arm = input_of(&unwind_arm64, SIGRETURN, 0, stack, sizeof(stack));

	CHECK_WALK(x86, WALK_COMPLETE, LEAF, SIGRETURN + 1, LEAF, START);
	stack[39 + ARM64_LR] = START + 4;
	stack[39 + ARM64_SP] = AT(79);
	stack[39 + ARM64_PC] = LEAF;
	CHECK_WALK(arm, WALK_COMPLETE, SIGRETURN, LEAF, START + 3);
}

TEST(walk_ends_on_any_stack_and_stays_in_code)
{
	for (int round = 0; round < 20000; round++) {
		const struct unwind_arch *arch = round % 2 ? &unwind_arm64 : &unwind_x86_64;
		uint64_t stack[96];
		frame_list frames = { 0 };

		for (size_t i = 0; i < COUNT_OF(stack); i++)
			stack[i] = test_random_below(3) ? 1 + 0x1000 * test_random_below(7)
			                                : AT(test_random_below(100));

		struct walk_input input =
			input_of(arch, FRAMED, AT(test_random_below(8)), stack, sizeof(stack));

		input.chain = cur_make(stack, 8 * test_random_below(16));
		CHECK(unwind_walk(&input, &frames) != WALK_NOT_TRIED);
		vec_each(frame, &frames)
			CHECK(frame->pc >= LEAF && frame->pc <= STACK);
		vec_free(&frames);
	}
}
