/* Each step turns one frame's registers into its caller's: by the rule for its address, or by the
 * frame pointer where there is none. A frame is kept only if its address is in mapped code. When
 * the copy of the stack runs out, the kernel's own chain of frame pointers may go on, but only
 * from a link that the walk has reached too, and only through frames known to keep one.
 *
 * A stack is whole if the walk reaches the beginning of its thread or fiber, and every frame
 * pointer that it followed on the way is shown to be its frame's own. */
#include "unwind/walk.h"

#include "base/number.h"
#include "unwind/expression.h"
#include "unwind/frame_record.h"

#define WORD sizeof(uint64_t)
#define STACK_ALIGNMENT 16
/* A step that went well. Every other value of enum walk_end ends the walk. */
#define GO_ON WALK_NOT_TRIED

struct walker {
	const struct walk_input *input;
	const struct unwind_arch *arch;
	struct registers registers;
	uint64_t floor; /* the stack pointer, or the least that it can be */
	bool is_exact;
	uint32_t steps;      /* taken so far; see MAX_WALK_STEPS */
	enum walk_end doubt; /* why the stack would not be whole at its beginning; or GO_ON */
};

/* Tells whether a larger copy could have held an address that this one lacks. */
static enum walk_end outside_copy(const struct walker *walker, uint64_t address)
{
	const struct stack_copy *stack = &walker->input->stack;
	uint64_t reached = min_u64(walker->floor - stack->start, stack->bytes.left);

	if (walker->input->is_copy_short || address - stack->start - reached >= MAX_STACK_BYTES)
		return WALK_OUT_OF_REACH;
	return WALK_COPY_EXHAUSTED;
}

static void find_code(struct walker *walker, struct walk_frame *frame, struct code_info *ret)
{
	walker->input->find_code(walker->input->context, frame, ret);
	walker->steps += 1 + ret->steps;
}

static enum walk_end evaluate(struct walker *walker, const struct code_info *code, int32_t position,
                              const uint64_t *first, uint64_t *ret)
{
	switch (expression_evaluate(cfi_expression(code->cfi, position), &walker->registers,
	                            &walker->input->stack, first, &walker->steps, ret)) {
	case EXPRESSION_DONE:
		return GO_ON;
	case EXPRESSION_OUTSIDE_COPY:
		return outside_copy(walker, *ret);
	default:
		return WALK_NO_PROGRESS;
	}
}

static bool get_frame_pointer(const struct walker *walker, uint64_t *ret)
{
	return register_get(&walker->registers, walker->arch->saved[SLOT_FRAME_POINTER], ret);
}

static enum walk_end find_cfa(struct walker *walker, const struct code_info *code, uint64_t *ret)
{
	const struct unwind_rule *rule = &code->rule;

	if (rule->cfa_register == CFA_BY_EXPRESSION)
		return evaluate(walker, code, rule->cfa_offset, NULL, ret);
	if (register_get(&walker->registers, rule->cfa_register, ret)) {
		*ret += (uint64_t)rule->cfa_offset;
		return GO_ON;
	}
	/* On arm64 a frame record may lie anywhere in its frame, so a step by frame pointer leaves
	 * the stack pointer unknown. This rule says where its own record lies, which gives the CFA
	 * back. */
	if (walker->arch->keeps_frame_record(rule) && get_frame_pointer(walker, ret)) {
		*ret -= (uint64_t)rule->value[SLOT_FRAME_POINTER];
		return GO_ON;
	}
	return WALK_NO_PROGRESS;
}

static enum walk_end copy_register(const struct walker *walker, uint64_t number, uint64_t *ret)
{
	return register_get(&walker->registers, number, ret) ? GO_ON : WALK_NO_PROGRESS;
}

static enum walk_end load_saved(const struct walker *walker, enum saved_slot slot, uint64_t address,
                                uint64_t *ret)
{
	/* In an epilogue the rule still names the slot that the register was just popped from. */
	if (walker->is_exact && address < walker->floor)
		return copy_register(walker, walker->arch->saved[slot], ret);
	return stack_read(&walker->input->stack, address, ret) ? GO_ON
	                                                       : outside_copy(walker, address);
}

static enum walk_end recover(struct walker *walker, const struct code_info *code,
                             enum saved_slot slot, uint64_t cfa, uint64_t *ret)
{
	int32_t value = code->rule.value[slot];
	enum walk_end end;

	switch (code->rule.how[slot]) {
	case SAVED_SAME:
		return copy_register(walker, walker->arch->saved[slot], ret);
	case SAVED_AT_CFA:
		return load_saved(walker, slot, cfa + (uint64_t)value, ret);
	case SAVED_IS_CFA:
		*ret = cfa + (uint64_t)value;
		return GO_ON;
	case SAVED_IN_REGISTER:
		return copy_register(walker, (uint64_t)value, ret);
	case SAVED_AT_EXPRESSION:
		end = evaluate(walker, code, value, &cfa, ret);
		return end == GO_ON ? load_saved(walker, slot, *ret, ret) : end;
	case SAVED_IS_EXPRESSION:
		return evaluate(walker, code, value, &cfa, ret);
	default:
		return WALK_NO_PROGRESS;
	}
}

/* Of the caller, only what a step recovers is known. */
static void enter_caller(struct walker *walker, uint64_t pc, uint64_t floor, bool is_exact)
{
	walker->registers.known = 0;
	register_set(&walker->registers, walker->arch->pc, pc & ~walker->input->signature_bits);
	walker->floor = floor;
	walker->is_exact = is_exact;
}

static enum walk_end step_by_rule(struct walker *walker, const struct code_info *code)
{
	bool is_signal = code->rule.flags & RULE_SIGNAL_FRAME;
	uint64_t values[SLOT_COUNT];
	enum walk_end results[SLOT_COUNT];
	uint64_t cfa;
	enum walk_end end = find_cfa(walker, code, &cfa);

	if (end != GO_ON)
		return end;
	/* Code that runs a function on another stack finds its own frame by a register. */
	if (!is_signal && cfa < walker->input->stack.start &&
	    code->rule.cfa_register != walker->arch->sp)
		return WALK_OUT_OF_REACH;
	/* Only a leaf can have no frame, and only a signal can switch stacks. */
	if (!is_signal && (cfa < walker->floor || (cfa == walker->floor && !walker->is_exact)))
		return WALK_NO_PROGRESS;
	for (enum saved_slot slot = 0; slot < SLOT_COUNT; slot++)
		results[slot] = recover(walker, code, slot, cfa, &values[slot]);
	if (results[SLOT_RETURN] != GO_ON)
		return results[SLOT_RETURN];
	enter_caller(walker, values[SLOT_RETURN], cfa, is_signal);
	register_set(&walker->registers, walker->arch->sp, cfa);
	for (enum saved_slot slot = SLOT_FRAME_POINTER; slot < SLOT_COUNT; slot++) {
		if (results[slot] == GO_ON)
			register_set(&walker->registers, walker->arch->saved[slot], values[slot]);
	}
	return GO_ON;
}

/* What compilers say of nearly every caller: each register is in the frame, or is unchanged. */
static bool is_plain(const struct unwind_rule *rule)
{
	_Static_assert(SAVED_SAME == 0 && SAVED_AT_CFA == 2, "one bit tells the two apart");

	return !rule->flags && rule->how[SLOT_RETURN] == SAVED_AT_CFA &&
	       !((rule->how[SLOT_FRAME_POINTER] | rule->how[SLOT_BASE]) & ~SAVED_AT_CFA);
}

/* The same as step_by_rule for a plain rule, without branches on what differs from one frame to the
 * next, which a CPU would keep guessing wrong. Returns false, having changed nothing, unless all
 * goes well. */
static bool step_plainly(struct walker *walker, const struct unwind_rule *rule)
{
	const struct stack_copy *stack = &walker->input->stack;
	const struct unwind_arch *arch = walker->arch;
	struct registers *registers = &walker->registers;
	uint64_t values[SLOT_COUNT];
	uint64_t cfa;

	if (walker->is_exact || !is_plain(rule) ||
	    !register_get(registers, rule->cfa_register, &cfa))
		return false;
	cfa += (uint64_t)rule->cfa_offset;
	if (cfa <= walker->floor || cfa < stack->start)
		return false;
#pragma GCC unroll 3
	for (enum saved_slot slot = 0; slot < SLOT_COUNT; slot++) {
		bool is_saved = rule->how[slot] == SAVED_AT_CFA;

		if (!stack_read(stack, cfa + (uint64_t)rule->value[is_saved * slot], &values[slot]))
			return false;
	}

	uint64_t known = 1ULL << arch->pc | 1ULL << arch->sp;

#pragma GCC unroll 2
	for (enum saved_slot slot = SLOT_FRAME_POINTER; slot < SLOT_COUNT; slot++) {
		uint64_t saved = -(uint64_t)(rule->how[slot] == SAVED_AT_CFA);
		uint64_t *value = &registers->values[arch->saved[slot]];

		*value = (values[slot] & saved) | (*value & ~saved);
		known |= (registers->known | saved) & 1ULL << arch->saved[slot];
	}
	registers->values[arch->pc] = values[SLOT_RETURN] & ~walker->input->signature_bits;
	registers->values[arch->sp] = walker->floor = cfa;
	registers->known = known;
	return true;
}

static enum walk_end step_over_signal(struct walker *walker)
{
	const struct unwind_arch *arch = walker->arch;

	if (!arch->read_signal_frame(&walker->input->stack, walker->floor, &walker->registers))
		return outside_copy(walker, walker->floor);
	walker->floor = walker->registers.values[arch->sp];
	walker->is_exact = true;
	return GO_ON;
}

/* The end of a walk at code without a rule, whose frame pointer leads to no caller in the copy. */
static enum walk_end stray_end(const struct code_info *code)
{
	switch (code->framing) {
	case FRAMING_UNKNOWN:
		return WALK_NO_RULE;
	case FRAMING_HOTSPOT:
		return WALK_JVM_UNFRAMED;
	default:
		return WALK_OUT_OF_REACH;
	}
}

static bool has_rule_at(struct walker *walker, uint64_t return_address)
{
	struct walk_frame frame =
		walk_frame_at(return_address & ~walker->input->signature_bits, false);
	struct code_info code;

	find_code(walker, &frame, &code);
	return code.kind == CODE_RULE;
}

/* HotSpot's compiled methods leave the frame pointer to the nearest interpreted method, or to the
 * stub through which native code called Java. To follow it would hang the frame under a function
 * that did not call it. */
static bool skips_java_frames(struct walker *walker, const struct frame_extent *frame, uint64_t pc)
{
	return frame_has_saved_record(walker->input, frame) &&
	       (frame_is_interpreted_java(walker->input, frame) || has_rule_at(walker, pc));
}

static bool may_skip_caller(const struct walker *walker, enum framing framing,
                            const struct frame_extent *frame)
{
	switch (framing) {
	case FRAMING_PROVEN:
		return false;
	case FRAMING_CALLERS:
		return true;
	case FRAMING_OWN:
		return frame_may_be_unbuilt(walker->input, frame) ||
		       frame_is_half_built(walker->input, frame);
	case FRAMING_HOTSPOT:
		/* A call leaves the stack a word off its alignment, and a push restores that. */
		return frame->floor % STACK_ALIGNMENT ? frame_may_be_unbuilt(walker->input, frame)
		                                      : frame_is_half_built(walker->input, frame);
	default:
		return frame_may_hide_call(walker->input, frame);
	}
}

/* Of Go's functions, only those that switch stacks have no rule. */
static void doubt_step(struct walker *walker, const struct code_info *code)
{
	bool is_go_switch =
		code->framing == FRAMING_CALLERS && code->kind == CODE_NO_RULE && !walker->is_exact;

	walker->doubt = is_go_switch ? WALK_GO_UNFRAMED : WALK_UNPROVEN;
}

static enum walk_end step_by_frame_pointer(struct walker *walker, const struct code_info *code)
{
	const struct stack_copy *stack = &walker->input->stack;
	uint64_t record;
	uint64_t next_record;
	uint64_t pc;

	if (!get_frame_pointer(walker, &record) || record % WORD || record < walker->floor)
		return stray_end(code);
	if (!stack_read(stack, record, &next_record) || !stack_read(stack, record + WORD, &pc))
		return outside_copy(walker, record) == WALK_COPY_EXHAUSTED ? WALK_COPY_EXHAUSTED
		                                                           : stray_end(code);

	struct frame_extent frame = { walker->registers.values[walker->arch->pc], walker->floor,
		                      record, walker->is_exact ? &walker->registers : NULL };

	if (code->framing == FRAMING_HOTSPOT && skips_java_frames(walker, &frame, pc))
		return WALK_JVM_UNFRAMED;
	if (may_skip_caller(walker, code->framing, &frame))
		doubt_step(walker, code);
	enter_caller(walker, pc, record + 2 * WORD, false);
	register_set(&walker->registers, walker->arch->saved[SLOT_FRAME_POINTER], next_record);
	if (walker->arch->record_tops_frame)
		register_set(&walker->registers, walker->arch->sp, walker->floor);
	return GO_ON;
}

/* Code that starts a thread or a fiber with a jump leaves no frame. It gives the first function
 * zero for its return address and its frame pointer. On x86-64, assembly whose rule was never
 * updated can read a zero too, so the rule must describe a frame, on a stack aligned as for a
 * call. */
static bool is_past_entry(const struct walker *walker, const struct code_info *code)
{
	uint64_t record;

	if (code->kind != CODE_RULE || walker->is_exact ||
	    walker->registers.values[walker->arch->pc] || !get_frame_pointer(walker, &record) ||
	    record)
		return false;
	return walker->arch->saved[SLOT_RETURN] != NO_REGISTER ||
	       (code->rule.cfa_offset != WORD && walker->floor % STACK_ALIGNMENT == 0);
}

static enum walk_end step(struct walker *walker, const struct code_info *code)
{
	if (code->kind == CODE_RULE && step_plainly(walker, &code->rule))
		return GO_ON;
	if (code->kind == CODE_UNREADABLE)
		return WALK_IMAGE_MISSING;
	if (code->kind == CODE_NO_RULE)
		return step_by_frame_pointer(walker, code);
	if (code->rule.flags & RULE_OTHER_STACK)
		return WALK_OUT_OF_REACH;
	if (code->rule.flags & RULE_SIGRETURN)
		return step_over_signal(walker);
	return code_is_outermost(code) ? WALK_COMPLETE : step_by_rule(walker, code);
}

/* Whether the kernel's chain may be followed out of this frame. In unknown code the frame pointer
 * may be left over from whoever made the stack, and lead to functions that have long returned. */
static bool is_framed(const struct walker *walker, const struct code_info *code)
{
	if (code->kind != CODE_RULE)
		return code->kind == CODE_NO_RULE && code->framing != FRAMING_UNKNOWN;
	return !(code->rule.flags & RULE_OTHER_STACK) && code->framing != FRAMING_NONE &&
	       (code->framing != FRAMING_UNKNOWN || walker->arch->keeps_frame_record(&code->rule));
}

/* Replays the kernel's chain inside the copy up to the current frame's record, and gives the
 * return addresses from that record on. Empty if the record is not one of the links. */
static struct cursor chain_from_here(const struct walker *walker)
{
	const struct walk_input *input = walker->input;
	struct cursor chain = cur_from(input->chain, WORD);
	uint64_t link = input->registers.values[walker->arch->saved[SLOT_FRAME_POINTER]];
	uint64_t record;
	uint64_t pc;

	if (!get_frame_pointer(walker, &record))
		cur_fail(&chain);
	while (chain.left && link != record) {
		if (!stack_read(&input->stack, link + WORD, &pc) ||
		    !stack_read(&input->stack, link, &link) ||
		    ((pc ^ cur_u64(&chain)) & ~input->signature_bits))
			cur_fail(&chain);
	}
	return chain;
}

static bool is_out_of_steps(const struct walker *walker)
{
	return walker->steps >= MAX_WALK_STEPS;
}

/* A return address is looked up one byte back, inside its call. But a signal handler or a fiber
 * returns to the first byte of a trampoline, and the byte before that is another function's. */
static bool is_trampoline(const struct code_info *code)
{
	const struct unwind_rule *rule = &code->rule;

	return code->kind == CODE_RULE &&
	       ((rule->flags & (RULE_SIGRETURN | RULE_STACK_START)) ||
	        ((rule->flags & RULE_SIGNAL_FRAME) && rule->cfa_register == CFA_BY_EXPRESSION));
}

/* Beyond the copy there are no bytes that could show a frame pointer to be its frame's own. */
static void doubt_link(struct walker *walker, const struct code_info *code)
{
	if (code->framing == FRAMING_CALLERS || code->framing == FRAMING_HOTSPOT)
		doubt_step(walker, code);
	walker->is_exact = false;
}

static enum walk_end splice(struct walker *walker, struct code_info code, enum walk_end otherwise,
                            frame_list *frames)
{
	struct cursor chain = chain_from_here(walker);

	while (chain.left && is_framed(walker, &code)) {
		uint64_t pc = cur_u64(&chain) & ~walker->input->signature_bits;
		struct walk_frame frame = walk_frame_at(pc, false);

		doubt_link(walker, &code);
		if (code.kind == CODE_RULE && !chain.left && !pc)
			return WALK_SPLICED;
		if (is_out_of_steps(walker))
			return WALK_TOO_SLOW;
		find_code(walker, &frame, &code);
		if (code.kind == CODE_NONE)
			break;
		vec_push(frames, walk_frame_at(pc, is_trampoline(&code)));
		if (code_is_outermost(&code))
			return WALK_SPLICED;
	}
	return otherwise;
}

/* The frame is made where it will stay, and so not by walk_frame_at. A CPU stalls on copying a
 * struct whose fields it has only just written, and such copies would double the cost of a walk. */
static struct walk_frame *add_frame(const struct walker *walker, frame_list *frames)
{
	vec_push(frames, (struct walk_frame){ 0 });

	struct walk_frame *frame = &frames->items[frames->len - 1];

	frame->is_return = !walker->is_exact;
	frame->pc = walker->registers.values[walker->arch->pc] - frame->is_return;
	register_get(&walker->registers, walker->arch->sp, &frame->sp);
	get_frame_pointer(walker, &frame->fp);
	return frame;
}

static enum walk_end walk_frames(struct walker *walker, frame_list *frames)
{
	enum walk_end end_if_unmapped = WALK_IMAGE_MISSING;

	for (size_t depth = 0; depth < MAX_WALK_DEPTH; depth++) {
		struct walk_frame *frame = add_frame(walker, frames);
		struct code_info code;

		find_code(walker, frame, &code);
		if (is_trampoline(&code)) {
			frame->pc = walker->registers.values[walker->arch->pc];
			frame->is_return = false;
		}
		if (code.kind == CODE_NONE) {
			if (depth > 0)
				frames->len--;
			return end_if_unmapped;
		}

		enum walk_end end = step(walker, &code);

		if (end == WALK_COPY_EXHAUSTED || end == WALK_OUT_OF_REACH)
			return splice(walker, code, end, frames);
		if (end != GO_ON)
			return end;
		if (is_past_entry(walker, &code))
			return WALK_COMPLETE;
		if (is_out_of_steps(walker))
			return WALK_TOO_SLOW;
		end_if_unmapped = code.kind == CODE_RULE ? WALK_NO_PROGRESS : stray_end(&code);
	}
	return WALK_TOO_DEEP;
}

enum walk_end unwind_walk(const struct walk_input *input, frame_list *frames)
{
	struct walker walker = { .input = input,
		                 .arch = input->arch,
		                 .registers = input->registers,
		                 .floor = input->stack.start,
		                 .is_exact = true };
	enum walk_end end = walk_frames(&walker, frames);
	bool has_begun = end == WALK_COMPLETE || end == WALK_SPLICED;

	return has_begun && walker.doubt != GO_ON ? walker.doubt : end;
}
