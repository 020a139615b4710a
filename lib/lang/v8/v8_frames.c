/* V8's code keeps frame pointers, and a function's frame has its closure in a slot. But the
 * collector moves a new closure within milliseconds, and another takes its place. So a frame is
 * named by the first of these that there is:
 *
 *   what the chain taker read at the sample's own moment;
 *   the closure as read later, if it has the frame's bytecode or code, or is not young;
 *   the function of its optimised code, if that was there before the sample and after it.
 *
 * In a walked frame, `function` is the closure. An interpreted frame has `bytecode` and `position`
 * too, and a baseline frame the first. In any other they mean nothing. */
#include "lang/v8/v8_frames.h"

#include "base/clock.h"
#include "lang/v8/v8_code.h"
#include "lang/v8/v8_function.h"

#define BYTECODE_BELOW (4 * V8_WORD)
#define POSITION_BELOW (5 * V8_WORD)
/* The registers of a function that is being called, and of the interpreter. */
#define X86_64_FUNCTION 5
#define ARM64_FUNCTION 1
#define X86_64_BYTECODE 12
#define X86_64_POSITION 9
#define ARM64_BYTECODE 20
#define ARM64_POSITION 19
#define RECENT_NS (5 * NS_PER_S)

/* A function, by its shared info. */
struct function_id {
	uint64_t shared;
	uint64_t key; /* 0 if it is not known */
};

/* The slot has the position of the last call, and only the register that of the present moment.
 * Built-in code that is not the interpreter's may run in an optimised frame, where these two slots
 * may be left from an earlier frame. */
static void note_bytecode(const struct vm *vm, const struct vm_walk *walk, struct walk_frame *frame)
{
	bool is_arm64 = vm->build.set == &arm64_instructions;
	uint64_t bytecode = vm_stack_word(walk, frame->fp - BYTECODE_BELOW);
	uint64_t saved = vm_stack_word(walk, frame->fp - POSITION_BELOW);
	uint64_t position = (uint32_t)saved ? 0 : saved >> 32;

	if (!v8_is_object(bytecode))
		return;
	if (!frame->is_return && !walk->is_generated) {
		if (bytecode != vm_register(walk, is_arm64 ? ARM64_BYTECODE : X86_64_BYTECODE))
			return;
		position = position ? vm_register(walk, is_arm64 ? ARM64_POSITION : X86_64_POSITION)
		                    : 0;
	}
	frame->bytecode = (uint32_t)bytecode;
	frame->position = (uint16_t)min_u64(position, UINT16_MAX);
}

static void note_slots(const struct vm *vm, const struct vm_walk *walk, struct walk_frame *frame)
{
	uint64_t function = vm_stack_word(walk, frame->fp - FUNCTION_BELOW);

	if (!v8_is_object(vm_stack_word(walk, frame->fp - CONTEXT_BELOW)) ||
	    !v8_is_object(function))
		return;
	frame->function = function;
	note_bytecode(vm, walk, frame);
}

/* The analysis of bare code proves this for many a built-in function. */
static bool is_frameless(const struct vm *vm, const struct vm_walk *walk,
                         const struct walk_frame *frame, const struct code_info *code)
{
	const struct unwind_rule *rule = &code->rule;
	uint64_t address =
		rule->how[SLOT_RETURN] == SAVED_SAME
			? vm_register(walk, ARM64_LR)
			: vm_stack_word(walk, frame->sp + (uint64_t)rule->cfa_offset - V8_WORD);

	return code->kind == CODE_RULE && rule->how[SLOT_FRAME_POINTER] == SAVED_SAME &&
	       rule->cfa_register == vm->build.set->dwarf_numbers[TRACKED_STACK] &&
	       walk->input->is_code(walk->input->context, address);
}

/* Returns whether it has no frame record. Until its slot is filled, the closure is in a register.
 */
static bool step_unbuilt(const struct vm *vm, const struct vm_walk *walk, struct walk_frame *frame,
                         const struct js_code *made, struct code_info *code)
{
	struct frame_state state = frame_state_at(&made->frames, frame->pc - made->start_pc);

	if (!state.has_record || frame->fp - frame->sp < FUNCTION_BELOW) {
		frame->function =
			vm_register(walk, vm->build.set == &arm64_instructions ? ARM64_FUNCTION
		                                                               : X86_64_FUNCTION);
		frame->bytecode = made->bytecode;
	}
	if (!state.has_record)
		vm_use_state(vm, state, code);
	return !state.has_record;
}

/* The code at the address, if it was there at most so long before that time. */
static const struct js_code *code_within(struct vm *vm, uint64_t pc, uint64_t time, uint64_t ns)
{
	struct time_span span = { time - min_u64(time, ns), time };

	return (const struct js_code *)facts_find(&vm->facts, FACT_CODE, pc, pc, span);
}

static bool is_built_at(const struct js_code *code, uint64_t pc)
{
	return frame_state_at(&code->frames, pc - code->start_pc).has_record;
}

static const struct js_code *find_running_code(struct vm *vm, uint64_t pc, uint64_t time)
{
	const struct js_code *recent = code_within(vm, pc, time, RECENT_NS);

	if (recent && is_built_at(recent, pc))
		return recent;
	return (const struct js_code *)facts_guess_code(&vm->facts, pc, time);
}

/* Built-in code without a frame leaves the frame pointer to its caller. A step by that misses the
 * caller's address, but not the caller, which the slots name. */
bool v8_step(struct vm *vm, const struct vm_walk *walk, struct walk_frame *frame,
             struct code_info *code)
{
	bool may_be_unbuilt = walk->is_generated && !frame->is_return;
	const struct js_code *made =
		may_be_unbuilt ? find_running_code(vm, frame->pc, walk->time) : NULL;

	if (made && made->frames.len && step_unbuilt(vm, walk, frame, made, code))
		return false;
	if (!frame->is_return && is_frameless(vm, walk, frame, code))
		return false;
	note_slots(vm, walk, frame);
	code->kind = CODE_NO_RULE;
	code->framing =
		!may_be_unbuilt || (made && made->frames.len) ? FRAMING_PROVEN : FRAMING_OWN;
	return false;
}

static bool has_own_frame(const struct vm_frame *frame, const struct js_code *code)
{
	return !frame->shares_record && (frame->walked->is_return || !code || !code->frames.len ||
	                                 is_built_at(code, frame->walked->pc));
}

/* 0 if the chain taker did not read it. */
static uint64_t taken_key(const struct vm_frame *frame)
{
	const struct chain_frame *taken = frame->taken;

	if (!taken || chain_frame_is_unnamed(taken))
		return 0;
	return v8_function_key(taken->kept[VAR_METHOD], taken->kept[VAR_TAG]);
}

/* Code that was seen lately gives a caller's line, once the frame has shown whose it is. It does
 * for the innermost frame if that is plainly its function's. */
static bool will_do(const struct js_code *recent, const struct vm_frame *frame)
{
	const struct walk_frame *walked = frame->walked;

	if (recent->kind < JS_CODE_BASELINE)
		return false;
	if (walked->is_return)
		return frame->taken || walked->function;
	return has_own_frame(frame, recent) && taken_key(frame) &&
	       (recent->bytecode ? recent->bytecode == walked->bytecode
	                         : recent->function_key == taken_key(frame));
}

static const struct js_code *find_code(struct vm *vm, const struct vm_frame *frame)
{
	uint64_t pc = frame->walked->pc;
	const struct js_code *recent =
		frame->is_generated ? code_within(vm, pc, frame->time, RECENT_NS) : NULL;

	return !recent || will_do(recent, frame) ? recent : code_within(vm, pc, frame->time, 0);
}

static bool is_vouched_for(const struct js_closure *closure, const struct vm_frame *frame,
                           const struct js_code *code)
{
	const struct walk_frame *walked = frame->walked;

	if (frame->is_generated && (!code || code->kind == JS_CODE_OPTIMISED))
		return code && closure->function_key == code->function_key;
	if (closure->bytecode && closure->bytecode == walked->bytecode)
		return true;
	/* The frame is a built-in function's, or that of the caller of code without a frame. */
	return !closure->is_young && !frame->is_generated &&
	       (!closure->bytecode || !walked->is_return);
}

static struct function_id identify(struct vm *vm, const struct vm_frame *frame,
                                   const struct js_code *code)
{
	uint64_t address = frame->walked->function;

	if (has_own_frame(frame, code) && taken_key(frame))
		return (struct function_id){ frame->taken->kept[VAR_METHOD], taken_key(frame) };

	const struct js_closure *closure =
		address ? (const struct js_closure *)facts_find(&vm->facts, FACT_CLOSURE, address,
	                                                        address, moment(frame->time))
			: NULL;

	if (closure && is_vouched_for(closure, frame, code))
		return (struct function_id){ closure->shared, closure->function_key };
	if (code && code->kind == JS_CODE_OPTIMISED && code->fact.seen_from <= frame->time &&
	    code_within(vm, frame->walked->pc, frame->time, 0))
		return (struct function_id){ code->shared, code->function_key };
	return (struct function_id){ 0 };
}

/* An offset in the script, plus one. */
static uint32_t find_place(const struct vm *vm, const struct vm_frame *frame,
                           const struct js_code *code, const struct js_function *function)
{
	uint32_t index =
		frame->walked->position + V8_TAG - vm->build.interpreter.layout[BYTECODE_START];
	uint32_t place = 0;

	if (code && code->function_key == function->fact.key)
		place = code_details_line(&code->places, frame->walked->pc - code->start_pc);
	else if (!frame->is_generated && frame->walked->position < UINT16_MAX &&
	         index < function->bytecode_size)
		place = code_details_line(&function->places, index);
	return place ? place : function->start;
}

static void add_call(struct vm *vm, const struct vm_frame *frame, const struct js_code *code,
                     vm_calls *ret)
{
	struct function_id id = identify(vm, frame, code);
	const struct js_function *function =
		id.key ? (const struct js_function *)facts_find(&vm->facts, FACT_FUNCTION, id.key,
	                                                        id.shared, moment(frame->time))
		       : NULL;

	if (!function) {
		vec_push(ret, (struct vm_call){ 0 });
		return;
	}
	if (!function->names_key)
		return;

	const struct js_script *script =
		(const struct js_script *)facts_find(&vm->facts, FACT_SCRIPT, function->script_key,
	                                             function->script, moment(frame->time));

	vec_push(ret,
	         (struct vm_call){
			 function->names_key, function->name, function->file,
			 script ? js_script_line(script, find_place(vm, frame, code, function)) : 0,
			 !frame->is_generated });
}

/* Of built-in code, only the interpreter makes calls from the frame of a script's function. */
static bool is_built_in_call(const struct vm *vm, const struct vm_frame *frame)
{
	const struct walk_frame *walked = frame->walked;

	return !frame->is_generated && walked->is_return && walked->function &&
	       walked->position + 2 * V8_TAG < vm->build.interpreter.layout[BYTECODE_START];
}

enum expansion v8_expand(struct vm *vm, const struct vm_frame *frame, vm_calls *ret)
{
	const struct js_code *code = find_code(vm, frame);
	bool is_of_function =
		has_own_frame(frame, code) && (frame->taken || frame->walked->function);

	/* Without its code, the innermost frame's slots could be its caller's. */
	if (frame->is_generated && !code && !(frame->walked->is_return && is_of_function))
		return EXPANSION_UNPROVEN;
	if (code && code->kind == JS_CODE_OFF_HEAP && !is_of_function)
		return EXPANSION_FOREIGN;
	if ((code && code->kind == JS_CODE_STUB) || is_built_in_call(vm, frame))
		return EXPANDED;
	/* A function's code calls only from a function's frame. */
	if (code && frame->walked->is_return && frame->walked->fp && !is_of_function)
		return EXPANSION_UNPROVEN;
	if (is_of_function || code)
		add_call(vm, frame, code, ret);
	return EXPANDED;
}
