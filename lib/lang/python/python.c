/* Tells a build's version, and gives it its offsets. */
#include "lang/python/python.h"

#include <stdio.h>

#include "lang/python/python_layout.h"

#define OLDEST_VERSION 308
#define NEWEST_VERSION 314
#define FIRST_SELF_DESCRIBED 313
#define FINAL_RELEASE 0xf
#define DEBUG_OFFSETS_COOKIE "xdebugpy"
#define DESCRIBED_WORDS 81
#define FREE_THREADED_WORD 2
#define WORD sizeof(uint64_t)

/* clang-format off */
static const struct layout_row rows[PYTHON_ROWS] = {
	/*                                                     3.8  3.9 3.10 3.11 3.12 3.13 3.14 */
	[RUNTIME_FIRST_INTERPRETER] = { "runtime.interpreter", {  32,  32,  32,  40,  40 } },
	[INTERPRETER_NEXT]          = { "interpreter.next",    {   0,   0,   0,   0,   0 } },
	[INTERPRETER_FIRST_THREAD]  = { "interpreter.thread",  {   8,   8,   8,  16,  72 } },
	[THREAD_NEXT]               = { "thread.next",         {   8,   8,   8,   8,   8 } },
	[THREAD_ID]                 = { "thread.id",           { 176, 176, 176, 152, 144 } },
	[THREAD_FRAME]              = { "thread.frame",        {  24,  24,  24,  56,  56 } },
	[CFRAME_FRAME]              = { "cframe.frame",        {   0,   0,   0,   8,   0 } },
	[CFRAME_PREVIOUS]           = { "cframe.previous",     {   0,   0,   0,  16,   8 } },
	[FRAME_PREVIOUS]            = { "frame.previous",      {  24,  24,  24,  48,   8 } },
	[FRAME_CODE]                = { "frame.code",          {  32,  32,  32,  32,   0 } },
	[FRAME_INSTRUCTION]         = { "frame.instruction",   { 104, 104,  96,  56,  56 } },
	[FRAME_OWNER]               = { "frame.owner",         {   0,   0,   0,  69,  70 } },
	[FRAME_IS_ENTRY]            = { "frame.is_entry",      {   0,   0,   0,  68,   0 } },
	[OBJECT_TYPE]               = { "object.type",         {   8,   8,   8,   8,   8 } },
	[CODE_FILE]                 = { "code.file",           { 104, 104, 104, 112, 112 } },
	[CODE_NAME]                 = { "code.name",           { 112, 112, 112, 128, 128 } },
	[CODE_FIRST_LINE]           = { "code.first_line",     {  40,  40,  40,  72,  68 } },
	[CODE_LINE_TABLE]           = { "code.line_table",     { 120, 120, 120, 136, 136 } },
	[CODE_FIRST_TRACEABLE]      = { "code.first_traceable", {  0,   0,   0, 168, 176, 184, 192 } },
	[CODE_BYTECODE]             = { "code.bytecode",       {   0,   0,   0, 184, 192 } },
	[BYTES_LENGTH]              = { "bytes.length",        {  16,  16,  16,  16,  16 } },
	[BYTES_HASH]                = { "bytes.hash",          {  24,  24,  24,  24,  24,  24,  24 } },
	[BYTES_CONTENT]             = { "bytes.content",       {  32,  32,  32,  32,  32 } },
	[STRING_LENGTH]             = { "string.length",       {  16,  16,  16,  16,  16 } },
	[STRING_STATE]              = { "string.state",        {  32,  32,  32,  32,  32 } },
	[STRING_ASCII_TEXT]         = { "string.ascii_text",   {  48,  48,  48,  48,  40 } },
	[STRING_OTHER_TEXT]         = { "string.other_text",   {  72,  72,  72,  72,  56,  56,  56 } },
};

/* From 3.13 on, _PyRuntime begins with _Py_DebugOffsets. These are the words of that which hold a
 * row, in 3.13 and in 3.14. */
static const uint8_t described_at[PYTHON_ROWS][2] = {
	[RUNTIME_FIRST_INTERPRETER] = {  5,  5 },
	[INTERPRETER_NEXT]          = {  8,  8 },
	[INTERPRETER_FIRST_THREAD]  = {  9,  9 },
	[THREAD_NEXT]               = { 21, 24 },
	[THREAD_FRAME]              = { 23, 26 },
	[THREAD_ID]                 = { 25, 28 },
	[FRAME_PREVIOUS]            = { 29, 32 },
	[FRAME_CODE]                = { 30, 33 },
	[FRAME_INSTRUCTION]         = { 31, 34 },
	[FRAME_OWNER]               = { 33, 36 },
	[CODE_FILE]                 = { 35, 40 },
	[CODE_NAME]                 = { 37, 42 },
	[CODE_LINE_TABLE]           = { 38, 43 },
	[CODE_FIRST_LINE]           = { 39, 44 },
	[CODE_BYTECODE]             = { 43, 48 },
	[OBJECT_TYPE]               = { 45, 51 },
	[BYTES_LENGTH]              = { 65, 75 },
	[BYTES_CONTENT]             = { 66, 76 },
	[STRING_STATE]              = { 68, 78 },
	[STRING_LENGTH]             = { 69, 79 },
	[STRING_ASCII_TEXT]         = { 70, 80 },
};
/* clang-format on */

/* 3.11 and later state their version, as PY_VERSION_HEX. Older ones are told by a function that
 * they were the first to export. */
static uint32_t find_version(struct interpreter_file *file)
{
	static const char *const firsts[] = { "Py_BytesMain", "PyFrame_GetCode", "PyIter_Send" };
	struct cursor stated = interpreter_file_read(
		file, interpreter_file_symbol(file, "Py_Version"), sizeof(uint32_t));

	if (stated.left)
		return cur_u32(&stated);
	for (uint32_t i = COUNT_OF(firsts); i-- > 0;) {
		if (interpreter_file_symbol(file, firsts[i]))
			return 3U << 24 | (OLDEST_VERSION % 100 + i) << 16 | FINAL_RELEASE << 4;
	}
	return 0;
}

static uint64_t word_at(struct cursor words, size_t index)
{
	words = cur_from(words, index * WORD);
	return cur_u64(&words);
}

static struct cursor read_description(struct interpreter_file *file, uint64_t runtime_vaddr)
{
	struct cursor words = interpreter_file_read(file, runtime_vaddr, DESCRIBED_WORDS * WORD);
	struct cursor start = words;

	return cur_accept(&start, DEBUG_OFFSETS_COOKIE) ? words : cur_make(NULL, 0);
}

static void take_description(struct cursor words, struct interpreter *python)
{
	for (size_t row = 0; row < PYTHON_ROWS; row++) {
		size_t at = described_at[row][python->version - FIRST_SELF_DESCRIBED];

		if (at)
			python->layout[row] = (uint16_t)word_at(words, at);
	}
}

/* Such builds lay their objects out differently. Returns "" for an ordinary one. */
static const char *variant_of(struct interpreter_file *file, uint32_t hex,
                              struct cursor description)
{
	if (word_at(description, FREE_THREADED_WORD))
		return " (free-threaded)";
	if (interpreter_file_symbol(file, "_Py_NegativeRefcount") ||
	    interpreter_file_symbol(file, "_Py_PrintReferences"))
		return " (debug build)";
	return hex && (hex >> 4 & 0xf) != FINAL_RELEASE ? " (pre-release)" : "";
}

static void describe(uint32_t hex, unsigned version, const char *variant, struct interpreter *ret)
{
	auto_buffer struct buffer text = { 0 };

	if (hex)
		buffer_printf(&text, "Python %u.%u", hex >> 24, hex >> 16 & 0xff);
	else
		buffer_put_text(&text, "Python of a version before 3.8, or without symbols");
	if (version >= 311)
		buffer_printf(&text, ".%u", hex >> 8 & 0xff);
	snprintf(ret->release, sizeof(ret->release), "%s%s", buffer_text(&text), variant);
}

static void examine(struct interpreter_file *file, struct interpreter *ret)
{
	uint32_t hex = find_version(file);
	unsigned version = (hex >> 24) * 100 + (hex >> 16 & 0xff);

	ret->root_vaddr = interpreter_file_symbol(file, "_PyRuntime");
	ret->known_object_vaddr = interpreter_file_symbol(file, "PyCode_Type");

	struct cursor description = read_description(file, ret->root_vaddr);
	const char *variant = variant_of(file, hex, description);

	describe(hex, version, variant, ret);
	if (*variant || version < OLDEST_VERSION || version > NEWEST_VERSION || !ret->root_vaddr ||
	    !ret->known_object_vaddr || (version >= FIRST_SELF_DESCRIBED && !description.left))
		return;
	interpreter_use_layout(ret, version, version - OLDEST_VERSION);
	if (version >= FIRST_SELF_DESCRIBED)
		take_description(description, ret);
}

static void name(const struct chain_frame *frame, const struct code_details *details,
                 struct buffer *out)
{
	(void)details;
	chain_text_put(frame->texts[TEXT_NAME], out);
}

const struct interpreter_kind python_kind = {
	.language = LANGUAGE_PYTHON,
	.sign = "Py_InitializeEx",
	.evaluator = "_PyEval_EvalFrameDefault",
	.rows = rows,
	.row_count = PYTHON_ROWS,
	.examine = examine,
	.plan = python_plan,
	.read_details = python_read_lines,
	.name = name,
};
