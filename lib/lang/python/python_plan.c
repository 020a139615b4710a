/* The runtime lists its interpreters, and each of those its threads' states. A state leads to the
 * thread's innermost frame, and a frame to its caller's and to its code object.
 *
 * Up to 3.10 each frame has a call of the evaluator to itself. Later versions run calls from Python
 * to Python within one, and keep something on its native stack: 3.11 a _PyCFrame, and from 3.12 on
 * a frame without code, which stands outside the frames of that call. */
#include "lang/chain/plan.h"
#include "lang/python/python_layout.h"

#define OWNED_BY_GENERATOR 1
#define OWNED_BY_C_STACK 3 /* and above */
/* 3.14 keeps flags in the low bits of a reference. */
#define WITHOUT_FLAGS (~3)
/* Bits of a string's state. */
#define STATE_WIDTH_SHIFT 2
#define STATE_WIDTH_MASK 7
#define STATE_IS_COMPACT (1 << 5)
#define STATE_IS_ASCII (1 << 6)
#define MAX_COPIED_TABLE_BYTES 64

enum {
	INTERPRETER = FIRST_OWN_VARIABLE,
	NEXT_THREAD,
	CFRAME,
	NAME,
	FILE_NAME,
	LAST_FILE_NAME,
	LINE_TABLE,
	FIRST_LINE,
	OWNER,
	LENGTH,
	WIDTH,
	FIRST_TRACEABLE,
	VALUE,
	OTHER_VALUE,
};

_Static_assert((int)OTHER_VALUE < VARIABLE_COUNT, "too many variables");

static void plan_next_thread(step_list *steps, const uint16_t *at)
{
	size_t is_between_lists = plan_if(steps, NEXT_THREAD, IS, number(0));

	plan_read(steps, INTERPRETER, { NEXT_THREAD, at[INTERPRETER_FIRST_THREAD], 8 },
	          { INTERPRETER, at[INTERPRETER_NEXT], 8 });
	plan_end_if(steps, is_between_lists);
	plan_compute(steps, VAR_THREAD, SET, value_of(NEXT_THREAD));

	size_t has_thread = plan_if(steps, VAR_THREAD, IS_NOT, number(0));

	plan_read(steps, VAR_THREAD, { NEXT_THREAD, at[THREAD_NEXT], 8 });
	plan_end_if(steps, has_thread);
	plan_compute(steps, VAR_HAS_MORE, SET, value_of(NEXT_THREAD));
	plan_compute(steps, VAR_HAS_MORE, OR, value_of(INTERPRETER));
}

/* A state that was made for a new thread has its maker's id at first, but then it has no frames.
 * 3.11 has the tid too, but its first releases do not renew that in a forked process. */
static void plan_enter_thread(step_list *steps, const struct interpreter *python)
{
	const uint16_t *at = python->layout;

	plan_read(steps, VAR_THREAD, { VALUE, at[THREAD_ID], 8 }, { CFRAME, at[THREAD_FRAME], 8 });
	if (python->version < 312)
		plan_read_tid(steps, VALUE, VALUE, python->is_glibc);
	plan_require(steps, VALUE, IS, value_of(VAR_TID));
	if (python->version == 311 || python->version == 312)
		plan_read(steps, CFRAME, { VAR_FRAME, at[CFRAME_FRAME], 8 });
	else
		plan_compute(steps, VAR_FRAME, SET, value_of(CFRAME));
}

static void plan_heap_frame(step_list *steps, const struct interpreter *python)
{
	const uint16_t *at = python->layout;

	plan_read(steps, VAR_FRAME, { VAR_CODE, at[FRAME_CODE], 8 },
	          { VAR_POSITION, at[FRAME_INSTRUCTION], 4 }, { VAR_FRAME, at[FRAME_PREVIOUS], 8 });
	plan_compute(steps, VAR_MARKS, SET, number(MARK_ENTRY | MARK_HAS_BEGUN));

	size_t is_unstarted = plan_if(steps, VAR_POSITION, IS_AT_LEAST, number(INT32_MAX));

	plan_compute(steps, VAR_POSITION, SET, number(0));
	plan_end_if(steps, is_unstarted);
	if (python->version == 310)
		plan_compute(steps, VAR_POSITION, MULTIPLY, number(CODE_UNIT_BYTES));
}

/* The evaluator publishes its _PyCFrame before it has filled that in. So the chain holds only if it
 * goes on where the one before left off. */
static void plan_entry_by_cframe(step_list *steps, const uint16_t *at)
{
	size_t is_entry = plan_if(steps, VALUE, IS_NOT, number(0));

	plan_compute(steps, VAR_MARKS, SET, number(MARK_ENTRY));
	plan_compute(steps, VAR_ANCHOR, SET, value_of(CFRAME));
	plan_read(steps, CFRAME, { CFRAME, at[CFRAME_PREVIOUS], 8 });
	plan_read(steps, CFRAME, { VALUE, at[CFRAME_FRAME], 8 });
	plan_require(steps, VALUE, IS, value_of(VAR_FRAME));
	plan_end_if(steps, is_entry);
}

static void plan_entry_by_owner(step_list *steps)
{
	size_t is_entry = plan_if(steps, OWNER, IS_AT_LEAST, number(OWNED_BY_C_STACK));

	plan_compute(steps, VAR_MARKS, SET, number(MARK_ENTRY));
	plan_compute(steps, VAR_ANCHOR, SET, value_of(VAR_ADDRESS));
	plan_compute(steps, VAR_CODE, SET, number(0));
	plan_end_if(steps, is_entry);
}

static void plan_stacked_frame(step_list *steps, const struct interpreter *python)
{
	const uint16_t *at = python->layout;

	plan_read(steps, VAR_FRAME, { VAR_CODE, at[FRAME_CODE], 8 },
	          { VAR_POSITION, at[FRAME_INSTRUCTION], 8 }, { OWNER, at[FRAME_OWNER], 1 },
	          { VALUE, at[FRAME_IS_ENTRY], 1 }, { VAR_FRAME, at[FRAME_PREVIOUS], 8 });
	plan_compute(steps, VAR_CODE, AND, number(WITHOUT_FLAGS));
	plan_compute(steps, VAR_POSITION, SUBTRACT, value_of(VAR_CODE));
	plan_compute(steps, VAR_POSITION, SUBTRACT, number(at[CODE_BYTECODE]));
	if (python->version == 311)
		plan_entry_by_cframe(steps, at);
	else
		plan_entry_by_owner(steps);
}

/* It uses up the variable `string`. */
static void plan_string(step_list *steps, const uint16_t *at, enum text_slot slot, unsigned string)
{
	plan_read(steps, string, { LENGTH, at[STRING_LENGTH], 8 }, { VALUE, at[STRING_STATE], 1 });
	plan_require(steps, LENGTH, IS_BELOW, number(MAX_TEXT_BYTES + 1));
	plan_mask(steps, OTHER_VALUE, VALUE, STATE_IS_COMPACT);
	plan_require(steps, OTHER_VALUE, IS_NOT, number(0));
	plan_mask(steps, WIDTH, VALUE, STATE_WIDTH_MASK << STATE_WIDTH_SHIFT);
	plan_compute(steps, WIDTH, SHIFT_RIGHT, number(STATE_WIDTH_SHIFT));
	plan_compute(steps, LENGTH, MULTIPLY, value_of(WIDTH));
	plan_compute(steps, string, ADD, number(at[STRING_ASCII_TEXT]));
	plan_compute(steps, VALUE, AND, number(STATE_IS_ASCII));

	size_t is_other = plan_if(steps, VALUE, IS, number(0));

	plan_compute(steps, string, ADD, number(at[STRING_OTHER_TEXT] - at[STRING_ASCII_TEXT]));
	plan_end_if(steps, is_other);
	plan_text(steps, slot, string, LENGTH, value_of(WIDTH));
}

/* Python itself hides a frame that has not reached its first real instruction. Among those is the
 * one that 3.13 puts under each __init__. A new frame's position may be one instruction below 0. */
static void plan_hide_incomplete(step_list *steps)
{
	plan_compute(steps, FIRST_TRACEABLE, ADD, number(1));
	plan_compute(steps, FIRST_TRACEABLE, MULTIPLY, number(CODE_UNIT_BYTES));
	plan_compute(steps, VALUE, SET, value_of(VAR_POSITION));
	plan_compute(steps, VALUE, ADD, number(CODE_UNIT_BYTES));

	size_t is_early = plan_if(steps, VALUE, IS_BELOW, value_of(FIRST_TRACEABLE));
	size_t is_function = plan_if(steps, OWNER, IS_NOT, number(OWNED_BY_GENERATOR));

	plan_compute(steps, VAR_CODE, SET, number(0));
	plan_end_if(steps, is_function);
	plan_end_if(steps, is_early);
}

/* A function that is compiled anew tends to get the addresses of the one before, with other lines.
 * From 3.10 on, the compiler leaves a hash in the table. Older tables are short, and are copied to
 * the slot that Python has no use for. */
static void plan_tag_lines(step_list *steps, const struct interpreter *python)
{
	const uint16_t *at = python->layout;

	plan_tag(steps, FIRST_LINE);
	plan_tag(steps, LINE_TABLE);
	plan_read(steps, LINE_TABLE, { LENGTH, at[BYTES_LENGTH], 8 }, { VALUE, at[BYTES_HASH], 8 },
	          { OTHER_VALUE, at[BYTES_CONTENT], 8 });
	plan_tag(steps, LENGTH);
	plan_tag(steps, VALUE);
	plan_tag(steps, OTHER_VALUE);
	if (python->version >= 310)
		return;

	size_t is_long = plan_if(steps, LENGTH, IS_AT_LEAST, number(MAX_COPIED_TABLE_BYTES));

	plan_compute(steps, LENGTH, SET, number(MAX_COPIED_TABLE_BYTES));
	plan_end_if(steps, is_long);
	plan_compute(steps, LINE_TABLE, ADD, number(at[BYTES_CONTENT]));
	plan_text(steps, TEXT_CLASS, LINE_TABLE, LENGTH, number(0));
}

static void plan_code(step_list *steps, const struct interpreter *python)
{
	const uint16_t *at = python->layout;

	plan_read(steps, VAR_CODE, { VALUE, at[OBJECT_TYPE], 8 }, { NAME, at[CODE_NAME], 8 },
	          { FILE_NAME, at[CODE_FILE], 8 }, { LINE_TABLE, at[CODE_LINE_TABLE], 8 },
	          { FIRST_LINE, at[CODE_FIRST_LINE], 4 },
	          { FIRST_TRACEABLE, at[CODE_FIRST_TRACEABLE], 4 });
	plan_require(steps, VALUE, IS, value_of(VAR_KNOWN_OBJECT));
	plan_tag_lines(steps, python);
	if (python->version >= 311)
		plan_hide_incomplete(steps);
	plan_string(steps, at, TEXT_NAME, NAME);

	size_t is_new_file = plan_if(steps, FILE_NAME, IS_NOT, value_of(LAST_FILE_NAME));

	plan_compute(steps, NAME, SET, value_of(FILE_NAME));
	plan_string(steps, at, TEXT_FILE, NAME);
	plan_compute(steps, LAST_FILE_NAME, SET, value_of(FILE_NAME));
	plan_end_if(steps, is_new_file);
}

void python_plan(const struct interpreter *python, struct chain_plan *ret)
{
	plan_read(&ret->first_thread, VAR_ROOT,
	          { INTERPRETER, python->layout[RUNTIME_FIRST_INTERPRETER], 8 });
	plan_next_thread(&ret->next_thread, python->layout);
	plan_enter_thread(&ret->enter_thread, python);
	if (python->version < 311)
		plan_heap_frame(&ret->frame, python);
	else
		plan_stacked_frame(&ret->frame, python);
	plan_code(&ret->code, python);
}
