/* The VM leads to its main thread, which is in a ring with the others. A thread has the execution
 * context of its current fiber, whose frames are an array that ends with its stack. A frame's flags
 * are in its environment. The environment of a block leads outwards to that of its method, which
 * holds the method's entry, and so its class. */
#include "lang/chain/plan.h"
#include "lang/ruby/ruby_layout.h"

/* Words of an environment, from its pointer. */
#define ENVIRONMENT_METHOD (-16)
#define ENVIRONMENT_OUTER (-8)
#define ENVIRONMENT_FLAGS 0
#define OUTER_WITHOUT_TAG (~3)
#define FLAG_IS_LOCAL 0x02
#define FLAG_ENDS_EVALUATION 0x20
#define FLAG_IS_C 0x80
#define FRAME_KIND_MASK 0x7fff0001
#define FRAME_KIND_DUMMY 0x79990001
/* Once a method has used $~ or $_, the object that holds those stands in its entry's place. */
#define SPECIAL_VARIABLES_METHOD 8
/* A block within more blocks than this is named without its class. */
#define MAX_OUTER_ENVIRONMENTS 5
#define WORD_BYTES 8

enum {
	MAIN_THREAD = FIRST_OWN_VARIABLE,
	NEXT_THREAD,
	INNERMOST,
	LAST_FRAME,
	ISEQ,
	ENVIRONMENT,
	FLAGS,
	METHOD,
	PATH,
	LAST_PATH,
	STRING,
	POINTER,
	LENGTH,
	LINE_COUNT,
	VALUE,
	OTHER_VALUE,
};

_Static_assert((int)OTHER_VALUE < VARIABLE_COUNT, "too many variables");

static void plan_first_thread(step_list *steps, const uint16_t *at)
{
	plan_read(steps, VAR_ROOT, { VALUE, 0, 8 });
	plan_read(steps, VALUE, { MAIN_THREAD, at[VM_MAIN_THREAD], 8 });
	plan_compute(steps, NEXT_THREAD, SET, value_of(MAIN_THREAD));
}

static void plan_next_thread(step_list *steps, const uint16_t *at)
{
	plan_compute(steps, VAR_THREAD, SET, value_of(NEXT_THREAD));
	plan_read(steps, VAR_THREAD, { NEXT_THREAD, at[THREAD_NEXT], 8 });
	plan_compute(steps, VAR_HAS_MORE, SET, value_of(NEXT_THREAD));
	plan_compute(steps, VAR_HAS_MORE, XOR, value_of(MAIN_THREAD));
}

/* The ring's head is no thread, and does not point at the VM. Ruby's own copy of a thread's tid is
 * not renewed by a fork in some releases. The outermost frame is a dummy. */
static void plan_enter_thread(step_list *steps, const struct interpreter *ruby)
{
	const uint16_t *at = ruby->layout;
	bool has_native_part = ruby->version >= 302;

	plan_read(steps, VAR_ROOT, { OTHER_VALUE, 0, 8 });
	plan_read(steps, VAR_THREAD, { VALUE, at[THREAD_VM], 8 },
	          { POINTER, at[THREAD_CONTEXT], 8 },
	          { STRING, at[has_native_part ? THREAD_NATIVE : NATIVE_PTHREAD], 8 });
	plan_require(steps, VALUE, IS, value_of(OTHER_VALUE));
	if (has_native_part)
		plan_read(steps, STRING, { STRING, at[NATIVE_PTHREAD], 8 });
	plan_read_tid(steps, VALUE, STRING, ruby->is_glibc);
	plan_require(steps, VALUE, IS, value_of(VAR_TID));
	plan_read(steps, POINTER, { VALUE, at[CONTEXT_STACK], 8 },
	          { LAST_FRAME, at[CONTEXT_STACK_WORDS], 8 }, { VAR_FRAME, at[CONTEXT_FRAME], 8 });
	plan_compute(steps, LAST_FRAME, MULTIPLY, number(WORD_BYTES));
	plan_compute(steps, LAST_FRAME, ADD, value_of(VALUE));
	plan_compute(steps, LAST_FRAME, SUBTRACT, number(at[FRAME_SIZE]));
	plan_require(steps, VAR_FRAME, IS_AT_LEAST, value_of(VALUE));
	plan_require(steps, VAR_FRAME, IS_BELOW, value_of(LAST_FRAME));
	plan_compute(steps, INNERMOST, SET, value_of(VAR_FRAME));
}

static void plan_read_environment(step_list *steps)
{
	plan_read(steps, ENVIRONMENT, { METHOD, ENVIRONMENT_METHOD, 8 },
	          { FLAGS, ENVIRONMENT_FLAGS, 8 }, { ENVIRONMENT, ENVIRONMENT_OUTER, 8 });
	plan_compute(steps, ENVIRONMENT, AND, number(OUTER_WITHOUT_TAG));
}

/* Goes on only if the flags have the bit, or only if they lack it. */
static size_t plan_if_flag(step_list *steps, int32_t flag, bool is_set)
{
	plan_mask(steps, VALUE, FLAGS, flag);
	return plan_if(steps, VALUE, is_set ? IS_NOT : IS, number(0));
}

/* Goes on only if METHOD is an internal object of that type. */
static size_t plan_if_type(step_list *steps, int32_t type)
{
	plan_compute(steps, VALUE, SET, number(0));

	size_t is_there = plan_if(steps, METHOD, IS_NOT, number(0));

	plan_read(steps, METHOD, { VALUE, 0, 8 }, { OTHER_VALUE, SPECIAL_VARIABLES_METHOD, 8 });
	plan_end_if(steps, is_there);
	plan_compute(steps, VALUE, AND, number(INTERNAL_TYPE_MASK));
	return plan_if(steps, VALUE, IS, number(type));
}

static void plan_find_method(step_list *steps)
{
	size_t is_block[MAX_OUTER_ENVIRONMENTS];

	for (size_t i = 0; i < MAX_OUTER_ENVIRONMENTS; i++) {
		is_block[i] = plan_if_flag(steps, FLAG_IS_LOCAL, false);
		plan_read_environment(steps);
	}
	for (size_t i = 0; i < MAX_OUTER_ENVIRONMENTS; i++)
		plan_end_if(steps, is_block[i]);

	size_t is_local = plan_if_flag(steps, FLAG_IS_LOCAL, true);
	size_t is_wrapped = plan_if_type(steps, TYPE_SPECIAL_VARIABLES);

	plan_compute(steps, METHOD, SET, value_of(OTHER_VALUE));
	plan_end_if(steps, is_wrapped);

	size_t is_method = plan_if_type(steps, TYPE_METHOD);

	plan_compute(steps, VAR_METHOD, SET, value_of(METHOD));
	plan_end_if(steps, is_method);
	plan_end_if(steps, is_local);
}

static void plan_mark_built_in(step_list *steps)
{
	size_t is_innermost = plan_if(steps, VAR_ADDRESS, IS, value_of(INNERMOST));
	size_t is_built_in = plan_if_flag(steps, FLAG_IS_C, true);

	plan_compute(steps, VAR_MARKS, SET, number(MARK_HAS_BEGUN));
	plan_end_if(steps, is_built_in);
	plan_end_if(steps, is_innermost);
}

/* When C calls a method, Ruby pushes its frame a moment before it sets FLAG_ENDS_EVALUATION. The
 * caller's frame, which VAR_FRAME has by now, already tells. */
static void plan_mark_if_called_by_c(step_list *steps, const uint16_t *at)
{
	size_t is_innermost = plan_if(steps, VAR_ADDRESS, IS, value_of(INNERMOST));
	size_t has_caller = plan_if(steps, VAR_FRAME, IS_NOT, number(0));

	plan_read(steps, VAR_FRAME, { VALUE, at[FRAME_ENVIRONMENT], 8 });
	plan_read(steps, VALUE, { OTHER_VALUE, ENVIRONMENT_FLAGS, 8 });
	plan_mask(steps, VALUE, OTHER_VALUE, FLAG_IS_C);

	size_t is_c = plan_if(steps, VALUE, IS_NOT, number(0));

	plan_compute(steps, VAR_MARKS, SET, number(MARK_ENTRY));
	plan_end_if(steps, is_c);
	plan_end_if(steps, has_caller);
	plan_end_if(steps, is_innermost);
}

/* Methods written in C are left out, like the rest of Ruby's own C. */
static void plan_frame(step_list *steps, const uint16_t *at)
{
	plan_read(steps, VAR_FRAME, { VAR_POSITION, at[FRAME_PC], 8 }, { ISEQ, at[FRAME_ISEQ], 8 },
	          { ENVIRONMENT, at[FRAME_ENVIRONMENT], 8 });
	plan_compute(steps, VAR_FRAME, ADD, number(at[FRAME_SIZE]));

	size_t is_last = plan_if(steps, VAR_FRAME, IS_AT_LEAST, value_of(LAST_FRAME));

	plan_compute(steps, VAR_FRAME, SET, number(0));
	plan_end_if(steps, is_last);
	plan_read_environment(steps);
	plan_mark_built_in(steps);

	size_t is_ruby = plan_if_flag(steps, FLAG_IS_C, false);

	plan_mask(steps, VALUE, FLAGS, FRAME_KIND_MASK);

	size_t is_real = plan_if(steps, VALUE, IS_NOT, number(FRAME_KIND_DUMMY));
	size_t is_entry = plan_if_flag(steps, FLAG_ENDS_EVALUATION, true);

	plan_compute(steps, VAR_MARKS, SET, number(MARK_ENTRY));
	plan_end_if(steps, is_entry);
	plan_mark_if_called_by_c(steps, at);
	plan_compute(steps, VAR_CODE, SET, value_of(ISEQ));
	plan_find_method(steps);
	plan_end_if(steps, is_real);
	plan_end_if(steps, is_ruby);
}

static void plan_require_type(step_list *steps, int32_t mask, int32_t type)
{
	plan_mask(steps, VALUE, FLAGS, mask);
	plan_require(steps, VALUE, IS, number(type));
}

/* It uses up STRING. */
static void plan_string(step_list *steps, const struct interpreter *ruby, enum text_slot slot)
{
	const uint16_t *at = ruby->layout;

	plan_read(steps, STRING, { FLAGS, 0, 8 }, { LENGTH, at[STRING_LENGTH], 8 },
	          { POINTER, at[STRING_POINTER], 8 });
	plan_require_type(steps, TYPE_MASK, TYPE_STRING);

	size_t is_embedded = plan_if_flag(steps, STRING_IS_NOT_EMBEDDED, false);

	plan_compute(steps, POINTER, SET, value_of(STRING));
	plan_compute(steps, POINTER, ADD, number(at[STRING_EMBEDDED]));
	if (ruby->version == 301) {
		plan_mask(steps, LENGTH, FLAGS, EMBEDDED_LENGTH_MASK << EMBEDDED_LENGTH_SHIFT);
		plan_compute(steps, LENGTH, SHIFT_RIGHT, number(EMBEDDED_LENGTH_SHIFT));
	}
	plan_end_if(steps, is_embedded);
	plan_text(steps, slot, POINTER, LENGTH, number(0));
}

/* A path is a string, or an array that begins with one. */
static void plan_path(step_list *steps, const struct interpreter *ruby)
{
	const uint16_t *at = ruby->layout;

	plan_compute(steps, STRING, SET, value_of(PATH));
	plan_read(steps, PATH, { FLAGS, 0, 8 }, { OTHER_VALUE, at[ARRAY_EMBEDDED], 8 },
	          { POINTER, at[ARRAY_POINTER], 8 });
	plan_mask(steps, VALUE, FLAGS, TYPE_MASK);

	size_t is_array = plan_if(steps, VALUE, IS, number(TYPE_ARRAY));

	plan_compute(steps, STRING, SET, value_of(OTHER_VALUE));

	size_t is_outside = plan_if_flag(steps, ARRAY_IS_EMBEDDED, false);

	plan_read(steps, POINTER, { STRING, 0, 8 });
	plan_end_if(steps, is_outside);
	plan_end_if(steps, is_array);
	plan_string(steps, ruby, TEXT_FILE);
}

/* Each definition of a method has a serial number of its own. */
static void plan_tag_method(step_list *steps, const uint16_t *at)
{
	size_t has_method = plan_if(steps, VAR_METHOD, IS_NOT, number(0));

	plan_read(steps, VAR_METHOD, { POINTER, at[METHOD_DEFINITION], 8 },
	          { VALUE, at[METHOD_OWNER], 8 });
	plan_tag(steps, VALUE);
	plan_read(steps, POINTER, { VALUE, at[DEFINITION_SERIAL], 8 });
	plan_tag(steps, VALUE);
	plan_end_if(steps, has_method);
}

/* Code that is compiled anew tends to get the addresses of the code before, with other lines. A
 * line that was added or removed shows in the last entry. */
static void plan_tag_last_line(step_list *steps, const uint16_t *at)
{
	size_t has_lines = plan_if(steps, LINE_COUNT, IS_NOT, number(0));

	plan_compute(steps, LINE_COUNT, MULTIPLY, number(at[LINE_SIZE]));
	plan_compute(steps, POINTER, ADD, value_of(LINE_COUNT));
	plan_read(steps, POINTER, { VALUE, -at[LINE_SIZE], 4 });
	plan_tag(steps, VALUE);
	plan_end_if(steps, has_lines);
}

static void plan_code(step_list *steps, const struct interpreter *ruby)
{
	const uint16_t *at = ruby->layout;

	plan_read(steps, VAR_CODE, { FLAGS, 0, 8 }, { POINTER, at[ISEQ_BODY], 8 });
	plan_require_type(steps, INTERNAL_TYPE_MASK, TYPE_ISEQ);
	plan_read(steps, POINTER, { VALUE, at[BODY_BYTECODE], 8 }, { LENGTH, at[BODY_WORDS], 4 },
	          { OTHER_VALUE, at[BODY_FIRST_LINE], 4 }, { PATH, at[BODY_PATH], 8 },
	          { STRING, at[BODY_LABEL], 8 }, { LINE_COUNT, at[BODY_LINE_COUNT], 4 },
	          { POINTER, at[BODY_LINES], 8 });
	plan_tag(steps, VALUE);
	plan_tag(steps, LENGTH);
	plan_tag(steps, OTHER_VALUE);
	plan_tag_last_line(steps, at);
	plan_string(steps, ruby, TEXT_NAME);

	size_t is_new_file = plan_if(steps, PATH, IS_NOT, value_of(LAST_PATH));

	plan_path(steps, ruby);
	plan_compute(steps, LAST_PATH, SET, value_of(PATH));
	plan_end_if(steps, is_new_file);
	plan_tag_method(steps, at);
}

void ruby_plan(const struct interpreter *ruby, struct chain_plan *ret)
{
	plan_first_thread(&ret->first_thread, ruby->layout);
	plan_next_thread(&ret->next_thread, ruby->layout);
	plan_enter_thread(&ret->enter_thread, ruby);
	plan_frame(&ret->frame, ruby->layout);
	plan_code(&ret->code, ruby);
}
