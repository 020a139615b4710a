/* A compiled method's frame has a fixed size, and needs no frame pointer. An interpreted method
 * keeps one, with its method and its place in slots below it. Its caller's stack pointer is in a
 * slot too, since its local variables lie in between.
 *
 * In a walked frame, `function` is an interpreted frame's method, and `bytecode` its place. In a
 * deoptimised frame, `function` is the return address that it had before. */
#include "lang/hotspot/hotspot_frames.h"

#include "lang/hotspot/hotspot_code.h"
#include "lang/hotspot/hotspot_method.h"

#define WORD 8
#define CALLER_SP_BELOW (1 * WORD)
#define LAST_SP_BELOW (2 * WORD)
#define METHOD_BELOW (3 * WORD)
#define MAX_BYTECODE_BYTES 65536
#define MAX_LOCALS_BYTES (65536 * WORD)
/* The `position` of an interpreted frame that is being made or taken down. */
#define HALF_MADE 1
/* That of a stub that stands for those frames of a virtual thread that are still on the heap. */
#define BELOW_SUSPENDED 2
#define SUSPENDED_NAME "[suspended]"
#define FIRST_JDK_WITH_VIRTUAL_THREADS 19
#define MAX_CONTINUATION_WORDS 64
#define MAX_LAMBDA_SCOPES 16

/* While the interpreter enters or leaves a method, the frame is not there, and registers hold what
 * its slots would. Without a register, the return address tops the stack. */
struct handover {
	uint8_t caller_sp;
	uint8_t return_address;
	bool is_entering; /* the method is in its register */
};

struct convention {
	uint8_t method; /* these two are registers */
	uint8_t bytecode;
	uint8_t bytecode_below_in_jdk_8; /* in words */
	uint8_t bytecode_below;
	struct handover handovers[4];
};

static const struct convention x86_64_convention = {
	X86_64_RBX,
	13,
	7,
	8,
	{ { 13, NO_REGISTER, true },
	  { 13, 0, true },
	  { X86_64_RBX, NO_REGISTER, false },
	  { X86_64_RBX, 13, false } },
};

static const struct convention arm64_convention = {
	12, 22, 7, 9, { { 13, ARM64_LR, true }, { ARM64_X19, ARM64_LR, true } },
};

static const struct convention *convention_of(const struct vm *vm)
{
	return vm->build.set == &arm64_instructions ? &arm64_convention : &x86_64_convention;
}

static bool is_in_interpreter(const struct vm *vm, uint64_t pc)
{
	return pc >= vm->build.values[INTERPRETER_START] && pc < vm->build.values[INTERPRETER_END];
}

static bool is_in_call_stub(const struct vm *vm, const struct walk_frame *frame)
{
	return frame->is_return && frame->pc + 1 == vm->build.values[CALL_STUB_RETURN];
}

static const struct java_code *guess_code(struct vm *vm, uint64_t pc, uint64_t time)
{
	if (hotspot_heap_of(&vm->build, pc) == MAX_CODE_HEAPS || is_in_interpreter(vm, pc))
		return NULL;
	return (const struct java_code *)facts_guess_code(&vm->facts, pc, time);
}

/* The walk stops at unknown code. This asks at once for all that it may meet further out. */
static void ask_about_stack(struct vm *vm, const struct vm_walk *walk, uint64_t sp)
{
	struct cursor words = cur_from(walk->input->stack.bytes, sp - walk->input->stack.start);

	while (words.left)
		guess_code(vm, cur_u64(&words) - 1, walk->time);
}

/* NULL in stubs. */
static const struct scope_run *place_at(const struct java_code *code, uint64_t pc)
{
	size_t count = pc >= code->start_pc && pc < code->stubs_pc
	                       ? vec_count_up_to(&code->places, offset, pc - code->start_pc)
	                       : 0;

	return count ? &code->places.items[count - 1] : NULL;
}

static bool is_call(const struct scope_run *place)
{
	return place && place->certainty == PLACE_CALL;
}

static bool is_deopt_handler(const struct java_code *code, uint64_t address)
{
	return address == code->deopt_handlers[0] || address == code->deopt_handlers[1];
}

/* Whether a Java method may return there, to a frame that has this frame pointer. */
static bool is_java_return(struct vm *vm, const struct vm_walk *walk, uint64_t address, uint64_t fp)
{
	if (is_in_interpreter(vm, address))
		return vm_stack_word(walk, fp - LAST_SP_BELOW);

	const struct java_code *code = guess_code(vm, address - 1, walk->time);

	return address == vm->build.values[CALL_STUB_RETURN] ||
	       (code && (is_call(place_at(code, address - 1)) || is_deopt_handler(code, address)));
}

static bool is_caller_sp(const struct walk_frame *frame, uint64_t value)
{
	return value % WORD == 0 && value - frame->sp < MAX_LOCALS_BYTES;
}

static bool step_by_handover(struct vm *vm, const struct vm_walk *walk, struct walk_frame *frame,
                             const struct handover *handover, struct code_info *code)
{
	uint64_t caller_sp = handover->caller_sp ? vm_register(walk, handover->caller_sp) : 0;
	bool is_pushed = handover->return_address == NO_REGISTER;
	uint64_t address = is_pushed ? vm_stack_word(walk, frame->sp)
	                             : vm_register(walk, handover->return_address);

	if (!is_caller_sp(frame, caller_sp) || (frame->fp >= frame->sp && frame->fp < caller_sp) ||
	    !is_java_return(vm, walk, address, frame->fp))
		return false;
	*code = (struct code_info){ CODE_RULE, FRAMING_NONE,
		                    .rule = { .cfa_register = handover->caller_sp,
		                              .how = { is_pushed ? SAVED_AT_CFA : SAVED_IN_REGISTER,
		                                       SAVED_SAME, SAVED_UNDEFINED },
		                              .value = { is_pushed
		                                                 ? (int32_t)(frame->sp - caller_sp)
		                                                 : handover->return_address } } };
	frame->position = HALF_MADE;
	frame->function = handover->is_entering ? vm_register(walk, convention_of(vm)->method) : 0;
	return true;
}

static bool step_between_frames(struct vm *vm, const struct vm_walk *walk, struct walk_frame *frame,
                                struct code_info *code)
{
	const struct convention *convention = convention_of(vm);

	for (size_t i = 0; walk->is_innermost && i < COUNT_OF(convention->handovers); i++) {
		if (step_by_handover(vm, walk, frame, &convention->handovers[i], code))
			return true;
	}
	return false;
}

/* The slot has the place of the last call, and only the register that of the present moment. */
static void note_interpreted(const struct vm *vm, const struct vm_walk *walk,
                             struct walk_frame *frame)
{
	const struct convention *convention = convention_of(vm);
	uint64_t below = vm->build.values[JDK] == OLDEST_JDK ? convention->bytecode_below_in_jdk_8
	                                                     : convention->bytecode_below;
	uint64_t saved = vm_stack_word(walk, frame->fp - below * WORD);
	uint64_t present = vm_register(walk, convention->bytecode);

	if (walk->is_innermost && frame->fp - frame->sp < below * WORD) {
		frame->position = HALF_MADE;
		frame->function = vm_register(walk, convention->method);
		return;
	}
	frame->function = vm_stack_word(walk, frame->fp - METHOD_BELOW);
	frame->bytecode =
		(uint32_t)(present - saved + MAX_BYTECODE_BYTES < 2 * MAX_BYTECODE_BYTES ? present
	                                                                                 : saved);
}

static void step_interpreted(struct vm *vm, const struct vm_walk *walk, struct walk_frame *frame,
                             struct code_info *code)
{
	uint64_t caller_sp = frame->fp > frame->sp
	                             ? vm_stack_word(walk, frame->fp - CALLER_SP_BELOW)
	                             : vm_register(walk, convention_of(vm)->handovers[0].caller_sp);
	int32_t above = (int32_t)(caller_sp - frame->fp);

	if (step_between_frames(vm, walk, frame, code))
		return;
	/* Beyond the copy of the stack, the walk can only follow the frame pointer. */
	if (!frame->sp || (frame->fp > frame->sp && !caller_sp))
		above = 2 * WORD;
	else if (frame->fp < frame->sp || caller_sp - frame->fp - 2 * WORD > MAX_LOCALS_BYTES)
		return;
	else
		note_interpreted(vm, walk, frame);
	vm_use_state(vm, (struct frame_state){ DEPTH_UNKNOWN, true, true }, code);
	code->rule.cfa_offset = above;
	code->rule.value[SLOT_RETURN] = WORD - above;
	code->rule.value[SLOT_FRAME_POINTER] = -above;
}

static uint64_t pc_in(const struct walk_frame *frame)
{
	return frame->function ? frame->function - 1 : frame->pc;
}

static struct frame_state state_in(const struct vm *vm, const struct java_code *code,
                                   const struct walk_frame *frame)
{
	uint64_t pc = pc_in(frame);
	struct frame_state state = pc < code->stubs_pc
	                                   ? frame_state_at(&code->frames, pc - code->start_pc)
	                                   : frame_state_at_entry(vm->build.set);

	if (!frame->is_return || !code->frame_words ||
	    (code->scopes.len && !is_call(place_at(code, pc))))
		return state;
	/* The JVM's own walks go by this size. The frame pointer is needed only beyond the copy. */
	return (struct frame_state){ code->frame_words, true, state.has_record && !frame->sp };
}

static bool leads_to_java(struct vm *vm, const struct vm_walk *walk, const struct walk_frame *frame,
                          struct frame_state state)
{
	uint64_t cfa =
		state.has_record ? frame->fp + 2 * WORD : frame->sp + (uint64_t)state.words * WORD;
	bool is_in_register = !state.is_saved && !vm->build.set->pushed_by_call;

	return is_java_return(vm, walk,
	                      is_in_register ? vm_register(walk, ARM64_LR)
	                                     : vm_stack_word(walk, cfa - WORD),
	                      state.is_saved ? vm_stack_word(walk, cfa - 2 * WORD) : frame->fp);
}

/* Where code is yet to be patched, a jump covers half an instruction, and the rest misleads the
 * sweep. */
static struct frame_state state_in_method(struct vm *vm, const struct vm_walk *walk,
                                          const struct walk_frame *frame,
                                          const struct java_code *blob)
{
	struct frame_state state = state_in(vm, blob, frame);
	struct frame_state full = { blob->frame_words, true, false };

	if (!frame->sp || (state.is_saved && state.words == full.words) ||
	    leads_to_java(vm, walk, frame, state))
		return state;
	return leads_to_java(vm, walk, frame, full) ? full : state;
}

/* A virtual thread that is resumed gets only its innermost frames back, and the last of those
 * returns to a stub that fetches more. Further out lie its arguments, the record of its
 * continuation, and then the return into its carrier's frames. */
static void step_to_carrier(struct vm *vm, const struct vm_walk *walk, struct walk_frame *frame,
                            struct code_info *code)
{
	for (int16_t words = 2; vm->build.values[JDK] >= FIRST_JDK_WITH_VIRTUAL_THREADS &&
	                        frame->sp && words < MAX_CONTINUATION_WORDS;
	     words++) {
		struct frame_state state = { words, true, false };

		if (leads_to_java(vm, walk, frame, state)) {
			frame->position = BELOW_SUSPENDED;
			vm_use_state(vm, state, code);
			return;
		}
	}
	code->rule.flags |= RULE_OTHER_STACK;
}

static void step_stub(struct vm *vm, const struct vm_walk *walk, struct walk_frame *frame,
                      const struct java_code *blob, struct code_info *code)
{
	struct frame_state state = state_in(vm, blob, frame);
	bool is_at_entry =
		!state.is_saved && state.words == frame_state_at_entry(vm->build.set).words;

	/* An adapter between compiled and interpreted code moves the return address. */
	if (!state.is_saved && !is_at_entry && step_between_frames(vm, walk, frame, code)) {
		frame->function = 0;
		return;
	}
	vm_use_state(vm, state, code);
	/* No call left this return address. */
	if (frame->is_return && is_at_entry)
		step_to_carrier(vm, walk, frame, code);
}

static void step_compiled(struct vm *vm, const struct vm_walk *walk, struct walk_frame *frame,
                          const struct java_code *blob, struct code_info *code)
{
	if (is_deopt_handler(blob, frame->pc + frame->is_return))
		frame->function = vm_stack_word(walk, frame->sp + blob->original_pc_offset);
	vm_use_state(vm, state_in_method(vm, walk, frame, blob), code);
}

bool hotspot_step(struct vm *vm, const struct vm_walk *walk, struct walk_frame *frame,
                  struct code_info *code)
{
	if (is_in_call_stub(vm, frame)) {
		vm_use_state(vm, (struct frame_state){ DEPTH_UNKNOWN, true, true }, code);
		return true;
	}
	if (is_in_interpreter(vm, frame->pc)) {
		step_interpreted(vm, walk, frame, code);
		return false;
	}

	const struct java_code *blob = guess_code(vm, frame->pc, walk->time);

	if (blob && blob->scopes.len)
		step_compiled(vm, walk, frame, blob, code);
	else if (blob)
		step_stub(vm, walk, frame, blob, code);
	else if (vm->facts.is_lacking && vm->facts.may_guess && frame->sp)
		ask_about_stack(vm, walk, frame->sp);
	return blob && is_call(place_at(blob, frame->pc));
}

static struct vm_call call_of(const struct java_method *method, int64_t index)
{
	if (!method)
		return (struct vm_call){ 0 };
	return (struct vm_call){ method->names_key, method->name, method->file,
		                 .line = index < 0 ? method->first_line
		                                   : code_details_line(&method->details,
		                                                       (uint64_t)index) };
}

static const struct java_method *find_method(struct vm *vm, uint64_t address, struct time_span span)
{
	return (const struct java_method *)facts_find(&vm->facts, FACT_FUNCTION, address, address,
	                                              span);
}

/* During a collection, JDK 8 has the index in the slot. A native method has no bytecode. */
static void expand_interpreted(struct vm *vm, const struct vm_frame *frame, vm_calls *ret)
{
	const struct walk_frame *walked = frame->walked;
	const struct java_method *method =
		walked->function ? find_method(vm, walked->function, moment(frame->time)) : NULL;
	uint32_t index = method ? walked->bytecode - (uint32_t)method->bytecode : 0;

	if (method && walked->bytecode < method->bytecode_size)
		index = walked->bytecode;
	if (method && method->bytecode_size && index >= method->bytecode_size)
		method = NULL;
	if (walked->position == HALF_MADE && !method)
		return;
	vec_push(ret, call_of(method, index));
	ret->items[ret->len - 1].is_interpreted = true;
}

/* The class that the JVM makes for a lambda does nothing but call its body. */
static void add_lambdas_body(struct vm *vm, const struct java_code *code, struct time_span life,
                             vm_calls *ret)
{
	const struct java_method *outermost = find_method(vm, code->scopes.items->method, life);

	for (size_t i = 0; outermost && strstr(outermost->name, "$$Lambda") &&
	                   i < min_u64(code->scopes.len, MAX_LAMBDA_SCOPES);
	     i++) {
		const struct scope *scope = &code->scopes.items[i];
		const struct java_method *inlined =
			scope->depth == 1 ? find_method(vm, scope->method, life) : NULL;

		if (inlined && strstr(inlined->name, ".lambda$")) {
			vec_push(ret, call_of(inlined, -1));
			return;
		}
	}
}

/* The methods that are compiled into code live as long as that can run. It may stay in its place
 * for a while after they are gone. */
static void expand_compiled(struct vm *vm, const struct java_code *code,
                            const struct scope_run *place, uint64_t time, vm_calls *ret)
{
	struct time_span life = { min_u64(code->fact.seen_from, time), time };
	bool has_index = place->certainty != PLACE_IN_METHOD;

	if (!has_index && !code->scopes.items[place->scope].depth)
		add_lambdas_body(vm, code, life, ret);
	for (uint16_t id = place->scope; id != NO_SCOPE; has_index = true) {
		const struct scope *scope = &code->scopes.items[id];

		vec_push(ret, call_of(find_method(vm, scope->method, life),
		                      has_index ? scope->index : -1));
		id = scope->caller;
	}
}

enum expansion hotspot_expand(struct vm *vm, const struct vm_frame *frame, vm_calls *ret)
{
	const struct walk_frame *walked = frame->walked;

	if (is_in_call_stub(vm, walked))
		return EXPANDED;
	if (is_in_interpreter(vm, walked->pc)) {
		expand_interpreted(vm, frame, ret);
		return EXPANDED;
	}
	if (hotspot_heap_of(&vm->build, walked->pc) == MAX_CODE_HEAPS)
		return EXPANSION_FOREIGN;

	const struct java_code *code = (const struct java_code *)facts_find(
		&vm->facts, FACT_CODE, walked->pc, walked->pc, moment(frame->time));
	const struct scope_run *place = code ? place_at(code, pc_in(walked)) : NULL;

	if (place)
		expand_compiled(vm, code, place, frame->time, ret);
	if (code && !code->scopes.len && walked->position == BELOW_SUSPENDED)
		vec_push(ret, (struct vm_call){ BELOW_SUSPENDED << 8, SUSPENDED_NAME, NO_SOURCE,
		                                .line = 0 });
	return code ? EXPANDED : EXPANSION_UNPROVEN;
}
