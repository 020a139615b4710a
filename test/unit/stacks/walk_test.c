#include "base/number.h"
#include "check.h"
#include "pipeline/walk/walker.h"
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
	JAVA = 0xa000,
	GO_SWITCH = 0xb000,
	V8 = 0xc000,
	GO_UNFRAMED = 0xd000,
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
	struct code_info code;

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
	case JAVA:
		return (struct code_info){ .kind = CODE_NO_RULE, .framing = FRAMING_HOTSPOT };
	case GO_SWITCH:
		return (struct code_info){ .kind = CODE_NO_RULE, .framing = FRAMING_CALLERS };
	case V8:
		return (struct code_info){ .kind = CODE_NO_RULE, .framing = FRAMING_OWN };
	case GO_UNFRAMED:
		code = with_rule(arch->sp, 8, SAVED_AT_CFA, SAVED_SAME);
		code.framing = FRAMING_CALLERS;
		return code;
	case START:
		return with_rule(arch->sp, 8, SAVED_UNDEFINED, SAVED_SAME);
	case SIGRETURN:
		return (struct code_info){ .kind = CODE_RULE, .rule.flags = RULE_SIGRETURN };
	default:
		return (struct code_info){ .kind = CODE_NONE };
	}
}

static void find_code(void *context, struct walk_frame *frame, struct code_info *ret)
{
	*ret = code_at(context, frame->pc);
}

static bool is_code(void *context, uint64_t address)
{
	return code_at(context, address).kind != CODE_NONE;
}

static struct walk_input input_of(const struct unwind_arch *arch, uint64_t pc, uint64_t fp,
                                  const uint64_t *stack, size_t bytes)
{
	struct walk_input input = { .arch = arch,
		                    .stack = { STACK, cur_make(stack, bytes) },
		                    .find_code = find_code,
		                    .is_code = is_code,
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
	vec_each(frame, &frames) {
		CHECK_EQ(frame->pc, *want);
		if (*want)
			want++;
	}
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
	uint64_t stack[] = { JIT + 4, 99, AT(4), FRAMED + 4, 0, START + 4 };
	struct walk_input x86 = input_of(&unwind_x86_64, LEAF, AT(2), stack, sizeof(stack));
	struct walk_input arm = input_of(&unwind_arm64, V8, AT(2), stack, sizeof(stack));
	frame_list frames = { 0 };

	CHECK_EQ(unwind_walk(&x86, &frames), WALK_COMPLETE);
	CHECK(frames.items[0].sp == AT(0) && frames.items[0].fp == AT(2));
	CHECK(frames.items[1].sp == AT(1) && frames.items[1].fp == AT(2));
	CHECK(frames.items[2].sp == AT(4) && frames.items[2].fp == AT(4));
	frames.len = 0;
	stack[0] = 99;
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
	const uint64_t signature = 0x2a55ULL << 39;
	/* The JIT frame has two words of its own above its record. */
	const uint64_t stack[] = { AT(4), FRAMED + 4, 99, 99, 0, signature | (START + 4) };
	struct walk_input input = input_of(&unwind_arm64, LEAF, AT(0), stack, sizeof(stack));

	input.signature_bits = UINT64_MAX << 39;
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

TEST(walk_takes_the_size_of_addresses_from_the_highest_code)
{
	static const unsigned sizes[] = { 36, 39, 42, 47, 48, 52 };
	struct mapped_file file = { .refs = 1 };

	for (size_t i = 0; i < COUNT_OF(sizes); i++) {
		uint64_t top = UINT64_C(1) << sizes[i];
		struct maps *maps = NULL;

		maps_insert(&maps, (struct mapping){ 0x400000, 0x500000, 0, &file });
		maps_insert(&maps, (struct mapping){ top - 0x1000, top, 0, &file });
		CHECK_EQ(walker_signature_bits(maps), ~(top - 1));
		maps_unref(maps);
	}
}

static enum framing framing_in(const char *path)
{
	struct mapped_file file = { .kind = IMAGE_FILE, .mapping.path = path };

	return runtimes_framing(NULL, NULL, &file);
}

TEST(walk_knows_v8_by_the_name_of_its_file)
{
	CHECK_EQ(framing_in("/bin/node"), FRAMING_OWN);
	CHECK_EQ(framing_in("/bin/nodejs"), FRAMING_OWN);
	CHECK_EQ(framing_in("/bin/node-20"), FRAMING_OWN);
	CHECK_EQ(framing_in("/lib/libnode.so.108"), FRAMING_OWN);
	CHECK_EQ(framing_in("/bin/node_exporter"), FRAMING_UNKNOWN);
	CHECK_EQ(framing_in("/bin/node-problem-detector"), FRAMING_UNKNOWN);
}

TEST(walk_doubts_a_frame_pointer_above_a_return_address)
{
	const uint64_t stack[] = { FRAMED + 1, 99, 0, START + 1 };
	struct walk_input unknown = input_of(&unwind_x86_64, JIT, AT(2), stack, sizeof(stack));
	struct walk_input v8 = input_of(&unwind_x86_64, V8, AT(2), stack, sizeof(stack));

	CHECK_WALK(unknown, WALK_UNPROVEN, JIT, START);
	CHECK_WALK(v8, WALK_UNPROVEN, V8, START);
}

TEST(walk_doubts_a_frame_pointer_that_is_pushed_and_not_yet_set)
{
	uint64_t stack[] = { AT(4), JAVA + 0x100, 99, 99, AT(6), JAVA + 1, 0, START + 1 };
	struct walk_input java = input_of(&unwind_x86_64, JAVA, AT(4), stack, sizeof(stack));
	struct walk_input v8 = input_of(&unwind_x86_64, V8, AT(4), stack, sizeof(stack));

	CHECK_WALK(java, WALK_UNPROVEN, JAVA, JAVA, START);
	CHECK_WALK(v8, WALK_UNPROVEN, V8, JAVA, START);
	stack[0] = 99;
	CHECK_WALK(java, WALK_COMPLETE, JAVA, JAVA, START);
	CHECK_WALK(v8, WALK_COMPLETE, V8, JAVA, START);
}

TEST(walk_doubts_a_frame_pointer_beside_another_link_register)
{
	const uint64_t stack[] = { 0, START + 4 };
	struct walk_input input = input_of(&unwind_arm64, JIT, AT(0), stack, sizeof(stack));

	register_set(&input.registers, ARM64_LR, START + 4);
	CHECK_WALK(input, WALK_COMPLETE, JIT, START + 3);
	register_set(&input.registers, ARM64_LR, FRAMED + 4);
	CHECK_WALK(input, WALK_UNPROVEN, JIT, START + 3);
}

TEST(walk_is_cut_where_java_would_skip_frames)
{
	/* A compiled method saved the frame pointer of an interpreted one, whose record is at 16.
	 */
	uint64_t stack[] = { [2] = AT(16), JAVA + 0x100, [14] = AT(4), AT(18), AT(18), JAVA + 1, 0,
		             START + 1 };
	struct walk_input input = input_of(&unwind_x86_64, JAVA, AT(16), stack, sizeof(stack));

	CHECK_WALK(input, WALK_JVM_UNFRAMED, JAVA);
	stack[14] = (uint64_t)-12;
	CHECK_WALK(input, WALK_JVM_UNFRAMED, JAVA);
	/* In a compiled method's own frame, that pair is left over from an earlier call. */
	stack[14] = stack[15] = 99;
	CHECK_WALK(input, WALK_COMPLETE, JAVA, JAVA, START);
	/* But the stub that native code calls leaves nothing over. */
	stack[17] = START + 1;
	CHECK_WALK(input, WALK_JVM_UNFRAMED, JAVA);
}

TEST(walk_follows_the_chain_to_another_stack_only_from_known_code)
{
	const uint64_t stack[] = { 99, 99 };
	const uint64_t chain[] = { 0, FRAMED + 1, START + 1 };
	struct walk_input input = input_of(&unwind_x86_64, JIT, 1 << 30, stack, sizeof(stack));

	input.chain = cur_make(chain, sizeof(chain));
	CHECK_WALK(input, WALK_NO_RULE, JIT);
	register_set(&input.registers, X86_64_RIP, V8);
	CHECK_WALK(input, WALK_SPLICED, V8, FRAMED, START);
	register_set(&input.registers, X86_64_RIP, GO_SWITCH);
	CHECK_WALK(input, WALK_UNPROVEN, GO_SWITCH, FRAMED, START);
}

TEST(walk_follows_the_chain_through_go_code_without_a_frame)
{
	const uint64_t stack[] = { 99, 99 };
	uint64_t chain[] = { 0, GO_UNFRAMED + 1, START + 1 };
	struct walk_input input = input_of(&unwind_x86_64, V8, 1 << 30, stack, sizeof(stack));

	input.chain = cur_make(chain, sizeof(chain));
	CHECK_WALK(input, WALK_UNPROVEN, V8, GO_UNFRAMED, START);
	chain[1] = GO_SWITCH + 1;
	CHECK_WALK(input, WALK_GO_UNFRAMED, V8, GO_SWITCH, START);
}

TEST(walk_tells_whether_a_larger_copy_would_reach_further)
{
	const uint64_t stack[] = { 99, 99 };
	struct walk_input input = input_of(&unwind_x86_64, FRAMED, AT(8000), stack, sizeof(stack));

	CHECK_WALK(input, WALK_COPY_EXHAUSTED, FRAMED);
	input.is_copy_short = true;
	CHECK_WALK(input, WALK_OUT_OF_REACH, FRAMED);
	input.is_copy_short = false;
	register_set(&input.registers, X86_64_RBP, AT(8200));
	CHECK_WALK(input, WALK_OUT_OF_REACH, FRAMED);
	register_set(&input.registers, X86_64_RBP, STACK - 0x100);
	CHECK_WALK(input, WALK_OUT_OF_REACH, FRAMED);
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

#define RANDOM_RULES 16
#define RANDOM_STACK_WORDS 64
/* It means nothing to a walk, but a rule with any flag is not plain. */
#define UNUSED_FLAG 0x80

static void find_random_code(void *context, struct walk_frame *frame, struct code_info *ret)
{
	const struct unwind_rule *rules = context;

	*ret = (struct code_info){ .kind = CODE_RULE, .rule = rules[frame->pc % RANDOM_RULES] };
}

static struct unwind_rule random_plain_rule(const struct unwind_arch *arch)
{
	const uint8_t bases[] = { arch->sp, arch->sp, arch->sp, arch->saved[SLOT_FRAME_POINTER],
		                  arch->saved[SLOT_BASE] };
	struct unwind_rule rule = { .cfa_offset = 8 * (int32_t)test_random_below(6),
		                    .cfa_register = bases[test_random_below(COUNT_OF(bases))] };

	for (enum saved_slot slot = 0; slot < SLOT_COUNT; slot++) {
		rule.how[slot] =
			slot == SLOT_RETURN || test_random_below(2) ? SAVED_AT_CFA : SAVED_SAME;
		rule.value[slot] = -8 * (int32_t)test_random_below(5);
	}
	return rule;
}

TEST(walk_takes_the_same_steps_by_plain_rules_as_by_others)
{
	size_t frames_seen = 0;

	for (int round = 0; round < 5000; round++) {
		const struct unwind_arch *arch = round % 2 ? &unwind_arm64 : &unwind_x86_64;
		struct unwind_rule rules[RANDOM_RULES];
		uint64_t stack[RANDOM_STACK_WORDS];
		auto_vec frame_list plainly = { 0 };
		auto_vec frame_list otherwise = { 0 };

		for (size_t i = 0; i < RANDOM_RULES; i++)
			rules[i] = random_plain_rule(arch);
		/* Each word serves as a return address and as a pointer further up the stack. */
		for (size_t i = 0; i < RANDOM_STACK_WORDS; i++)
			stack[i] = AT(i) + test_random_below(64);

		struct walk_input input = input_of(arch, LEAF, AT(2), stack, sizeof(stack));

		input.find_code = find_random_code;
		input.context = rules;

		enum walk_end end = unwind_walk(&input, &plainly);

		for (size_t i = 0; i < RANDOM_RULES; i++)
			rules[i].flags = UNUSED_FLAG;
		CHECK_EQ(unwind_walk(&input, &otherwise), end);
		CHECK_EQ(plainly.len, otherwise.len);
		for (size_t i = 0; i < plainly.len; i++) {
			const struct walk_frame *got = &plainly.items[i];
			const struct walk_frame *want = &otherwise.items[i];

			CHECK(got->pc == want->pc && got->sp == want->sp && got->fp == want->fp);
		}
		frames_seen += plainly.len;
	}
	CHECK(frames_seen > 10000);
}
