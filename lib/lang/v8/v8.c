#include "lang/v8/v8.h"

#include <stdio.h>

#include "lang/chain/plan.h"
#include "lang/v8/v8_code.h"
#include "lang/v8/v8_frames.h"
#include "lang/v8/v8_function.h"

_Static_assert(V8_ROWS <= MAX_LAYOUT_ROWS, "too many rows");

/* Those of Node 18 and Node 24. */
#define OLDEST_V8 1001
#define NEWEST_V8 1306
#define MAJOR_SYMBOL "_ZN2v88internal7Version6major_E"
#define MINOR_SYMBOL "_ZN2v88internal7Version6minor_E"
#define MAX_CONSTANT 4096
/* The chain ends at a frame pointer that leads further than this, and so is none. */
#define MAX_FRAME_BYTES (128 * KIB)

/* Each follows "v8dbg_". Most constants' names go on with a C++ type, which varies. */
static const char *const constants[V8_ROWS] = {
	[TYPE_BYTECODE] = "type_BytecodeArray__",
	[TYPE_BYTES] = "type_ByteArray__",
	[TYPE_CODE] = "type_Code__",
	[TYPE_SCOPE] = "type_ScopeInfo__",
	[TYPE_SCRIPT] = "type_Script__",
	[TYPE_SHARED] = "type_SharedFunctionInfo__",
	[TYPE_INSTRUCTIONS] = "type_InstructionStream__",
	[TYPE_TRUSTED_BYTES] = "type_TrustedByteArray__",
	[MAP_TYPE] = "class_Map__instance_type__",
	[FUNCTION_SHARED] = "class_JSFunction__shared__",
	[SHARED_NAME] = "class_SharedFunctionInfo__name_or_scope_info__",
	[SHARED_SCRIPT] = "class_SharedFunctionInfo__script_",
	[SHARED_FLAGS] = "class_SharedFunctionInfo__flags__",
	[SCRIPT_NAME] = "class_Script__name__",
	[SCRIPT_SOURCE] = "class_Script__source__",
	[SCRIPT_LINE_ENDS] = "class_Script__line_ends__",
	[SCOPE_FIRST_VARIABLE] = "scopeinfo_idx_first_vars",
	[BYTECODE_START] = "class_BytecodeArray__data__",
	[BYTECODE_WRAPPER] = "class_BytecodeArray__wrapper__",
	[STRING_LENGTH] = "class_String__length__",
	[STRING_TEXT] = "class_SeqOneByteString__chars__",
	[INSTRUCTIONS_START] = "class_InstructionStream__instruction_start__",
	[CODE_START] = "class_Code__instruction_start__",
	[CODE_SIZE] = "class_Code__instruction_size__",
};

enum {
	NEXT = FIRST_OWN_VARIABLE,
	PC,
	CONTEXT,
	SCRIPT,
	VALUE,
};

static uint32_t read_number(struct interpreter_file *file, uint64_t vaddr)
{
	struct cursor bytes = interpreter_file_read(file, vaddr, sizeof(uint32_t));

	return cur_u32(&bytes);
}

/* Node has 75,000 exported names, and all that are needed here are those of ints. */
static void read_constants(struct interpreter_file *file, struct interpreter *ret,
                           uint64_t *ret_minor_vaddr)
{
	struct elf_symbol symbol;

	for (uint64_t i = 0; interpreter_file_next_int(file, &i, &symbol);) {
		struct cursor name = cur_of_text(symbol.name);

		if (cur_equals(name, MAJOR_SYMBOL))
			ret->root_vaddr = symbol.vaddr;
		if (cur_equals(name, MINOR_SYMBOL))
			*ret_minor_vaddr = symbol.vaddr;
		if (!cur_accept(&name, "v8dbg_"))
			continue;
		for (size_t row = 0; row < V8_ROWS; row++) {
			struct cursor rest = name;

			if (cur_accept(&rest, constants[row]))
				ret->layout[row] =
					(uint16_t)(read_number(file, symbol.vaddr) % MAX_CONSTANT);
		}
	}
}

/* With compressed pointers, as in Electron, a string's length lies earlier. */
static bool has_all_constants(const struct interpreter *interpreter)
{
	for (size_t row = 0; row < REQUIRED_ROWS; row++) {
		if (!interpreter->layout[row])
			return false;
	}
	return interpreter->layout[STRING_LENGTH] > V8_WORD;
}

static void examine(struct interpreter_file *file, struct interpreter *ret)
{
	uint64_t minor_vaddr = 0;

	read_constants(file, ret, &minor_vaddr);
	if (!ret->root_vaddr || !minor_vaddr) {
		ret->root_vaddr = interpreter_file_symbol(file, MAJOR_SYMBOL);
		minor_vaddr = interpreter_file_symbol(file, MINOR_SYMBOL);
	}

	uint32_t major = read_number(file, ret->root_vaddr);
	uint32_t minor = read_number(file, minor_vaddr);
	struct cursor rest = interpreter_file_find(file, "https://nodejs.org/download/release/v");
	struct cursor release = cur_until(&rest, '/');

	if (version_parse(release))
		snprintf(ret->release, sizeof(ret->release), "Node %.*s", CUR_ARGS(release));
	else
		snprintf(ret->release, sizeof(ret->release), "V8 %u.%u", major, minor);
	ret->version = major * 100 + minor;
	ret->is_known =
		ret->version >= OLDEST_V8 && ret->version <= NEWEST_V8 && has_all_constants(ret);
}

/* A frame that is still being made has stale slots below the stack pointer. */
static void plan_frame(step_list *steps)
{
	plan_compute(steps, VAR_ANCHOR, SET, value_of(PC));
	plan_read(steps, VAR_ADDRESS, { VAR_CODE, -FUNCTION_BELOW, 8 },
	          { CONTEXT, -CONTEXT_BELOW, 8 }, { NEXT, 0, 8 }, { PC, V8_WORD, 8 });
	plan_compute(steps, CONTEXT, AND, value_of(VAR_CODE));
	plan_mask(steps, CONTEXT, CONTEXT, V8_TAG);
	plan_compute(steps, VAR_CODE, MULTIPLY, value_of(CONTEXT));
	plan_compute(steps, VALUE, SET, value_of(VAR_ADDRESS));
	plan_compute(steps, VALUE, SUBTRACT, value_of(VAR_USER_SP));

	size_t is_unbuilt = plan_if(steps, VALUE, IS_BELOW, number(FUNCTION_BELOW));

	plan_compute(steps, VAR_CODE, SET, number(0));
	plan_end_if(steps, is_unbuilt);
	plan_compute(steps, VAR_FRAME, SET, number(0));
	plan_compute(steps, VALUE, SET, value_of(NEXT));
	plan_compute(steps, VALUE, SUBTRACT, value_of(VAR_ADDRESS));
	plan_compute(steps, VALUE, SUBTRACT, number(1));

	size_t leads_on = plan_if(steps, VALUE, IS_BELOW, number(MAX_FRAME_BYTES));

	plan_compute(steps, VAR_FRAME, SET, value_of(NEXT));
	plan_end_if(steps, leads_on);
}

/* It follows the thread's frame pointers. VAR_METHOD is a frame's shared info, VAR_TAG what
 * v8_read_function_key reads, and VAR_ANCHOR its pc. */
static void plan(const struct interpreter *interpreter, struct chain_plan *ret)
{
	const uint16_t *at = interpreter->layout;

	plan_compute(&ret->next_thread, VAR_HAS_MORE, SET, number(0));
	plan_compute(&ret->next_thread, VAR_THREAD, SET, value_of(VAR_USER_FP));
	plan_compute(&ret->enter_thread, VAR_FRAME, SET, value_of(VAR_USER_FP));
	plan_compute(&ret->enter_thread, PC, SET, value_of(VAR_USER_PC));
	plan_frame(&ret->frame);
	plan_read(&ret->code, VAR_CODE, { VAR_METHOD, at[FUNCTION_SHARED] - V8_TAG, 8 });
	plan_read(&ret->code, VAR_METHOD, { SCRIPT, at[SHARED_SCRIPT] - V8_TAG, 8 },
	          { VALUE, at[SHARED_FLAGS] + NUMBER_AFTER_FLAGS - V8_TAG, 4 });
	plan_read(&ret->code, SCRIPT,
	          { VAR_TAG, at[SCRIPT_LINE_ENDS] + ID_AFTER_LINE_ENDS - V8_TAG, 8 });
	plan_compute(&ret->code, VAR_TAG, XOR, value_of(VALUE));
}

static uint64_t identify(const struct vm_build *build, const struct memory *memory,
                         const struct question *question)
{
	if (question->type == FACT_CODE)
		return js_code_identify(build, memory, question->key);
	return js_closure_identify(v8_heap_of(build, memory), question->key);
}

static struct fact *read_fact(const struct vm_build *build, const struct memory *memory,
                              const struct question *question)
{
	struct v8_heap heap = v8_heap_of(build, memory);

	switch (question->type) {
	case FACT_CODE:
		return js_code_read(build, memory, question->address);
	case FACT_FUNCTION:
		return js_function_read(heap, question->address, question->key);
	case FACT_CLOSURE:
		return js_closure_read(heap, question->address);
	default:
		return js_script_read(heap, question->address, question->key);
	}
}

static const struct vm_kind vm = { NULL, NULL, NULL, identify, read_fact, v8_step, v8_expand };

const struct interpreter_kind v8_kind = {
	.language = LANGUAGE_JS,
	.sign = "_ZN2v82V810GetVersionEv",
	.vm = &vm,
	.examine = examine,
	.plan = plan,
};
