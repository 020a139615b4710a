/* PHP has one chain of frames, which only a process's first thread runs. A frame leads to its
 * caller's, to its function and to its instruction, which has its line. So nothing is read late:
 * without opcache, every function is freed at the end of its request. */
#include "lang/php/php.h"

#include <stdio.h>

#include "lang/chain/plan.h"

#define USER_FUNCTION 2
#define EVAL_CODE 4
/* A frame that C code has called, and that therefore has an execute_ex of its own. */
#define CALL_TOP (1 << 17)
/* A stand-in that leads to __call. It has that method's file, but instructions of its own. */
#define IS_TRAMPOLINE (1 << 18)
#define TYPE_MASK 0xf
#define TYPE_STRING 6

enum row {
	GLOBALS_FRAME,
	FRAME_INSTRUCTION,
	FRAME_FUNCTION,
	FRAME_FLAGS,
	FRAME_PREVIOUS,
	FUNCTION_TYPE,
	FUNCTION_FLAGS,
	FUNCTION_NAME,
	FUNCTION_CLASS,
	FUNCTION_LENGTH,
	FUNCTION_INSTRUCTIONS,
	FUNCTION_FILE,
	CLASS_NAME,
	INSTRUCTION_LINE,
	INSTRUCTION_SIZE,
	STRING_TYPE,
	STRING_LENGTH,
	STRING_TEXT,
	ROW_COUNT,
};

/* The text that extensions must match. It holds the ABI's number, and says that the build is
 * neither thread-safe nor for debugging. */
static const struct {
	unsigned version;
	const char *build;
} builds[] = {
	{ 704, "API20190902,NTS" }, { 800, "API20200930,NTS" }, { 801, "API20210902,NTS" },
	{ 802, "API20220829,NTS" }, { 803, "API20230831,NTS" }, { 804, "API20240924,NTS" },
	{ 805, "API20250925,NTS" },
};

/* clang-format off */
static const struct layout_row rows[ROW_COUNT] = {
	/*                                                     7.4  8.0  8.1  8.2  8.3  8.4  8.5 */
	[GLOBALS_FRAME]         = { "globals.frame",         { 488, 488, 488, 488, 488, 488, 512 } },
	[FRAME_INSTRUCTION]     = { "frame.instruction",     {   0,   0,   0,   0,   0,   0,   0 } },
	[FRAME_FUNCTION]        = { "frame.function",        {  24,  24,  24,  24,  24,  24,  24 } },
	[FRAME_FLAGS]           = { "frame.flags",           {  40,  40,  40,  40,  40,  40,  40 } },
	[FRAME_PREVIOUS]        = { "frame.previous",        {  48,  48,  48,  48,  48,  48,  48 } },
	[FUNCTION_TYPE]         = { "function.type",         {   0,   0,   0,   0,   0,   0,   0 } },
	[FUNCTION_FLAGS]        = { "function.flags",        {   4,   4,   4,   4,   4,   4,   4 } },
	[FUNCTION_NAME]         = { "function.name",         {   8,   8,   8,   8,   8,   8,   8 } },
	[FUNCTION_CLASS]        = { "function.class",        {  16,  16,  16,  16,  16,  16,  16 } },
	[FUNCTION_LENGTH]       = { "function.length",       {  60,  68,  68,  80,  72,  96,  96 } },
	[FUNCTION_INSTRUCTIONS] = { "function.instructions", {  64,  72,  72,  88,  80, 104, 104 } },
	[FUNCTION_FILE]         = { "function.file",         { 136, 144, 144, 152, 144, 168, 168 } },
	[CLASS_NAME]            = { "class.name",            {   8,   8,   8,   8,   8,   8,   8 } },
	[INSTRUCTION_LINE]      = { "instruction.line",      {  24,  24,  24,  24,  24,  24,  24 } },
	[INSTRUCTION_SIZE]      = { "instruction.size",      {  32,  32,  32,  32,  32,  32,  32 } },
	[STRING_TYPE]           = { "string.type",           {   4,   4,   4,   4,   4,   4,   4 } },
	[STRING_LENGTH]         = { "string.length",         {  16,  16,  16,  16,  16,  16,  16 } },
	[STRING_TEXT]           = { "string.text",           {  24,  24,  24,  24,  24,  24,  24 } },
};
/* clang-format on */

enum {
	INNERMOST = FIRST_OWN_VARIABLE,
	FUNCTION,
	FLAGS,
	TYPE,
	INSTRUCTION,
	FIRST_INSTRUCTION,
	NAME,
	CLASS,
	LAST_CLASS,
	FILE_NAME,
	LAST_FILE_NAME,
	STRING,
	LENGTH,
	VALUE,
};

_Static_assert((int)VALUE < VARIABLE_COUNT, "too many variables");

static bool has_build(struct interpreter_file *file, const char *build)
{
	struct cursor rest = interpreter_file_find(file, build);

	return rest.left && !cur_peek(&rest);
}

static void examine(struct interpreter_file *file, struct interpreter *ret)
{
	struct cursor rest = interpreter_file_find(file, "X-Powered-By: PHP/");
	struct cursor release = cur_until(&rest, '\0');
	unsigned version = version_parse(release);

	ret->root_vaddr = interpreter_file_symbol(file, "executor_globals");
	snprintf(ret->release, sizeof(ret->release), "PHP %.*s%s", CUR_ARGS(release),
	         ret->root_vaddr ? "" : " (thread-safe)");
	for (size_t i = 0; i < COUNT_OF(builds) && ret->root_vaddr; i++) {
		if (builds[i].version == version && has_build(file, builds[i].build))
			interpreter_use_layout(ret, version, i);
	}
}

/* The evaluator keeps its frame and its instruction in two registers, and stores the instruction
 * only before a call. So the innermost frame has a line only while the registers are its own. */
static void plan_live_instruction(step_list *steps)
{
	size_t is_innermost = plan_if(steps, VAR_ADDRESS, IS, value_of(INNERMOST));

	plan_compute(steps, INSTRUCTION, SET, number(0));

	size_t is_in_register = plan_if(steps, VAR_ADDRESS, IS, value_of(VAR_FRAME_REGISTER));

	plan_compute(steps, INSTRUCTION, SET, value_of(VAR_POSITION_REGISTER));
	plan_end_if(steps, is_in_register);
	plan_end_if(steps, is_innermost);
}

static void plan_line(step_list *steps, const uint16_t *at)
{
	plan_live_instruction(steps);
	plan_compute(steps, LENGTH, MULTIPLY, number(at[INSTRUCTION_SIZE]));
	plan_compute(steps, VALUE, SET, value_of(INSTRUCTION));
	plan_compute(steps, VALUE, SUBTRACT, value_of(FIRST_INSTRUCTION));

	size_t is_its_own = plan_if(steps, VALUE, IS_BELOW, value_of(LENGTH));

	plan_read(steps, INSTRUCTION, { VAR_POSITION, at[INSTRUCTION_LINE], 4 });
	plan_end_if(steps, is_its_own);
}

/* A fiber's outermost frame has a built-in function without a name, and leads on to the frames of
 * whoever resumed it. Those are on another native stack. */
static void plan_end_at_fiber(step_list *steps)
{
	size_t is_built_in = plan_if(steps, TYPE, IS_BELOW, number(USER_FUNCTION));
	size_t is_nameless = plan_if(steps, NAME, IS, number(0));
	size_t is_caller = plan_if(steps, VAR_ADDRESS, IS_NOT, value_of(INNERMOST));

	plan_compute(steps, VAR_FRAME, SET, number(0));
	plan_end_if(steps, is_caller);
	plan_end_if(steps, is_nameless);
	plan_end_if(steps, is_built_in);
}

static void plan_mark_built_in(step_list *steps)
{
	size_t is_built_in = plan_if(steps, TYPE, IS_BELOW, number(USER_FUNCTION));
	size_t is_innermost = plan_if(steps, VAR_ADDRESS, IS, value_of(INNERMOST));

	plan_compute(steps, VAR_MARKS, SET, number(MARK_HAS_BEGUN));
	plan_end_if(steps, is_innermost);
	plan_end_if(steps, is_built_in);
}

static void plan_user_frame(step_list *steps)
{
	size_t is_user_code = plan_if(steps, TYPE, IS_AT_LEAST, number(USER_FUNCTION));

	plan_require(steps, TYPE, IS_BELOW, number(EVAL_CODE + 1));
	plan_compute(steps, FLAGS, AND, number(CALL_TOP));

	size_t is_entry = plan_if(steps, FLAGS, IS_NOT, number(0));

	plan_compute(steps, VAR_MARKS, SET, number(MARK_ENTRY));
	plan_end_if(steps, is_entry);
	plan_compute(steps, VALUE, AND, number(IS_TRAMPOLINE));

	size_t is_real = plan_if(steps, VALUE, IS, number(0));

	plan_compute(steps, VAR_CODE, SET, value_of(FUNCTION));
	plan_end_if(steps, is_real);
	plan_end_if(steps, is_user_code);
}

/* Built-in functions are left out, like the rest of PHP's own C. A built-in function's struct is
 * shorter than a user's, so only the common start is read here. */
static void plan_frame(step_list *steps, const struct interpreter *php)
{
	const uint16_t *at = php->layout;

	plan_read(steps, VAR_FRAME, { INSTRUCTION, at[FRAME_INSTRUCTION], 8 },
	          { FUNCTION, at[FRAME_FUNCTION], 8 }, { FLAGS, at[FRAME_FLAGS], 4 },
	          { VAR_FRAME, at[FRAME_PREVIOUS], 8 });

	size_t has_function = plan_if(steps, FUNCTION, IS_NOT, number(0));

	plan_read(steps, FUNCTION, { TYPE, at[FUNCTION_TYPE], 1 }, { VALUE, at[FUNCTION_FLAGS], 4 },
	          { NAME, at[FUNCTION_NAME], 8 }, { CLASS, at[FUNCTION_CLASS], 8 });
	plan_user_frame(steps);
	plan_mark_built_in(steps);
	if (php->version >= 801)
		plan_end_at_fiber(steps);
	plan_end_if(steps, has_function);
}

/* It uses up STRING, which may be NULL. */
static void plan_string(step_list *steps, const uint16_t *at, enum text_slot slot)
{
	plan_compute(steps, LENGTH, SET, number(0));

	size_t is_there = plan_if(steps, STRING, IS_NOT, number(0));

	plan_read(steps, STRING, { VALUE, at[STRING_TYPE], 1 }, { LENGTH, at[STRING_LENGTH], 8 });
	plan_compute(steps, VALUE, AND, number(TYPE_MASK));
	plan_require(steps, VALUE, IS, number(TYPE_STRING));
	plan_compute(steps, STRING, ADD, number(at[STRING_TEXT]));
	plan_end_if(steps, is_there);
	plan_text(steps, slot, STRING, LENGTH, number(0));
}

static void plan_class(step_list *steps, const uint16_t *at)
{
	size_t is_new = plan_if(steps, CLASS, IS_NOT, value_of(LAST_CLASS));

	plan_compute(steps, STRING, SET, number(0));

	size_t is_method = plan_if(steps, CLASS, IS_NOT, number(0));

	plan_read(steps, CLASS, { STRING, at[CLASS_NAME], 8 });
	plan_end_if(steps, is_method);
	plan_string(steps, at, TEXT_CLASS);
	plan_compute(steps, LAST_CLASS, SET, value_of(CLASS));
	plan_end_if(steps, is_new);
}

static void plan_code(step_list *steps, const uint16_t *at)
{
	plan_read(steps, VAR_CODE, { LENGTH, at[FUNCTION_LENGTH], 4 },
	          { FIRST_INSTRUCTION, at[FUNCTION_INSTRUCTIONS], 8 },
	          { FILE_NAME, at[FUNCTION_FILE], 8 });
	plan_require(steps, FILE_NAME, IS_NOT, number(0));
	plan_line(steps, at);
	plan_compute(steps, STRING, SET, value_of(NAME));
	plan_string(steps, at, TEXT_NAME);
	plan_class(steps, at);

	size_t is_new_file = plan_if(steps, FILE_NAME, IS_NOT, value_of(LAST_FILE_NAME));

	plan_compute(steps, STRING, SET, value_of(FILE_NAME));
	plan_string(steps, at, TEXT_FILE);
	plan_compute(steps, LAST_FILE_NAME, SET, value_of(FILE_NAME));
	plan_end_if(steps, is_new_file);
}

static void plan(const struct interpreter *php, struct chain_plan *ret)
{
	plan_compute(&ret->next_thread, VAR_THREAD, SET, value_of(VAR_ROOT));
	plan_compute(&ret->next_thread, VAR_HAS_MORE, SET, number(0));
	plan_require(&ret->enter_thread, VAR_TID, IS, value_of(VAR_PID));
	plan_read(&ret->enter_thread, VAR_ROOT, { VAR_FRAME, php->layout[GLOBALS_FRAME], 8 });
	plan_compute(&ret->enter_thread, INNERMOST, SET, value_of(VAR_FRAME));
	plan_frame(&ret->frame, php);
	plan_code(&ret->code, php->layout);
}

/* A file's own code has the class of the method that included it, but no name. */
static void name(const struct chain_frame *frame, const struct code_details *details,
                 struct buffer *out)
{
	(void)details;
	if (!frame->texts[TEXT_NAME].bytes.left) {
		buffer_put_text(out, "{main}");
		return;
	}
	if (frame->texts[TEXT_CLASS].bytes.left) {
		chain_text_put(frame->texts[TEXT_CLASS], out);
		buffer_put_text(out, "::");
	}
	chain_text_put(frame->texts[TEXT_NAME], out);
}

const struct interpreter_kind php_kind = {
	.language = LANGUAGE_PHP,
	.sign = "php_module_startup",
	.evaluator = "execute_ex",
	.rows = rows,
	.row_count = ROW_COUNT,
	.examine = examine,
	.plan = plan,
	.name = name,
};
