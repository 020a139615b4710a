/* Tells a build's version, gives it its offsets, and finds its VM. */
#include "lang/ruby/ruby.h"

#include <ctype.h>
#include <stdio.h>

#include "lang/ruby/ruby_layout.h"

#define OLDEST_VERSION 301
#define NEWEST_VERSION 304
#define MAX_RELEASE_BYTES 16
#define MAX_DATA_BYTES MIB
#define WORD sizeof(uint64_t)
/* User space begins and ends within these. */
#define LEAST_POINTER (64 * KIB)
#define POINTER_BITS 56

/* clang-format off */
static const struct layout_row rows[RUBY_ROWS] = {
	/*                                                 3.1  3.2  3.3  3.4 */
	[VM_MAIN_THREAD]      = { "vm.main_thread",      {  40,  40,  40,  40 } },
	[THREAD_NEXT]         = { "thread.next",         {   0,   0,   0,   0 } },
	[THREAD_VM]           = { "thread.vm",           {  32,  32,  32,  32 } },
	[THREAD_NATIVE]       = { "thread.native",       {   0,  40,  40,  40 } },
	[THREAD_CONTEXT]      = { "thread.context",      {  40,  48,  48,  48 } },
	[NATIVE_PTHREAD]      = { "native.pthread",      {  80,   8,  16,  16 } },
	[CONTEXT_STACK]       = { "context.stack",       {   0,   0,   0,   0 } },
	[CONTEXT_STACK_WORDS] = { "context.stack_words", {   8,   8,   8,   8 } },
	[CONTEXT_FRAME]       = { "context.frame",       {  16,  16,  16,  16 } },
	[FRAME_PC]            = { "frame.pc",            {   0,   0,   0,   0 } },
	[FRAME_ISEQ]          = { "frame.iseq",          {  16,  16,  16,  16 } },
	[FRAME_ENVIRONMENT]   = { "frame.environment",   {  32,  32,  32,  32 } },
	[FRAME_SIZE]          = { "frame.size",          {  64,  64,  56,  56 } },
	[ISEQ_BODY]           = { "iseq.body",           {  16,  16,  16,  16 } },
	[BODY_WORDS]          = { "body.words",          {   4,   4,   4,   4 } },
	[BODY_BYTECODE]       = { "body.bytecode",       {   8,   8,   8,   8 } },
	[BODY_PATH]           = { "body.path",           {  64,  64,  64,  64 } },
	[BODY_LABEL]          = { "body.label",          {  80,  80,  80,  80 } },
	[BODY_FIRST_LINE]     = { "body.first_line",     {  88,  88,  88,  88 } },
	[BODY_LINES]          = { "body.lines",          { 120, 112, 112, 112 } },
	[BODY_LINE_COUNT]     = { "body.line_count",     { 136, 128, 128, 128 } },
	[BODY_LINE_INDEX]     = { "body.line_index",     { 144, 136, 136, 136 } },
	[LINE_SIZE]           = { "line.size",           {  12,  12,  12,  12 } },
	[METHOD_DEFINITION]   = { "method.definition",   {  16,  16,  16,  16 } },
	[METHOD_OWNER]        = { "method.owner",        {  32,  32,  32,  32 } },
	[DEFINITION_SERIAL]   = { "definition.serial",   {  40,  40,  40,  40 } },
	[STRING_LENGTH]       = { "string.length",       {  16,  16,  16,  16 } },
	[STRING_POINTER]      = { "string.pointer",      {  24,  24,  24,  24 } },
	[STRING_EMBEDDED]     = { "string.embedded",     {  16,  24,  24,  24 } },
	[ARRAY_POINTER]       = { "array.pointer",       {  32,  32,  32,  32 } },
	[ARRAY_EMBEDDED]      = { "array.embedded",      {  16,  16,  16,  16 } },
};
/* clang-format on */

/* From 3.3 on, only the full symbol table has ruby_current_vm_ptr. */
static void examine(struct interpreter_file *file, struct interpreter *ret)
{
	struct cursor rest = interpreter_file_read(
		file, interpreter_file_symbol(file, "ruby_version"), MAX_RELEASE_BYTES);
	struct cursor release = cur_until(&rest, '\0');
	unsigned version = version_parse(release);

	snprintf(ret->release, sizeof(ret->release), "Ruby %.*s", CUR_ARGS(release));
	ret->root_vaddr = interpreter_file_symbol(file, "ruby_current_vm_ptr");
	ret->known_object_vaddr = interpreter_file_symbol(file, "rb_cObject");
	ret->position_lag = WORD; /* see ruby_read_lines */
	ret->lags_in_helpers = version < 303;
	if (version >= OLDEST_VERSION && version <= NEWEST_VERSION && ret->known_object_vaddr)
		interpreter_use_layout(ret, version, version - OLDEST_VERSION);
}

static bool may_be_pointer(uint64_t word)
{
	return word >= LEAST_POINTER && !(word >> POINTER_BITS) && word % WORD == 0;
}

/* The VM is what the main thread that it points at points back to. */
static bool is_vm(const uint16_t *at, const struct memory *memory, uint64_t vm)
{
	uint64_t thread = may_be_pointer(vm) ? memory_word(memory, vm + at[VM_MAIN_THREAD]) : 0;

	if (!may_be_pointer(thread) || memory_word(memory, thread + at[THREAD_VM]) != vm)
		return false;

	uint64_t context = memory_word(memory, thread + at[THREAD_CONTEXT]);
	uint64_t stack = memory_word(memory, context + at[CONTEXT_STACK]);

	return (memory_word(memory, context + at[CONTEXT_FRAME]) - stack) / WORD <
	       memory_word(memory, context + at[CONTEXT_STACK_WORDS]);
}

/* The variable starts as zero, and such variables come last. */
static uint64_t find_root(const struct interpreter *ruby, const struct memory *memory,
                          uint64_t bias)
{
	uint64_t len = min_u64(ruby->data.end - ruby->data.start, MAX_DATA_BYTES) / WORD * WORD;
	uint64_t start = (bias + ruby->data.end) / WORD * WORD - len;
	auto_buffer struct buffer storage = { 0 };
	struct cursor words = memory_read(memory, start, len, &storage);

	for (uint64_t at = 0; words.left; at += WORD) {
		if (is_vm(ruby->layout, memory, cur_u64(&words)))
			return start + at;
	}
	return 0;
}

static void read_details(const struct interpreter *ruby, const struct memory *memory, uint64_t bias,
                         const struct chain_frame *frame, struct code_details *ret)
{
	ruby_read_lines(ruby, memory, frame->kept[VAR_CODE], ret);
	if (frame->kept[VAR_METHOD])
		ret->prefix = ruby_read_prefix(ruby, memory, bias, frame->kept[VAR_METHOD]);
}

/* The class goes before the method's name, which ends the label: "block in Till#scan". Code that
 * is evaluated in a method has that method's entry, and a label such as "<compiled>". */
static void name(const struct chain_frame *frame, const struct code_details *details,
                 struct buffer *out)
{
	auto_buffer struct buffer text = { 0 };

	chain_text_put(frame->texts[TEXT_NAME], &text);

	const char *label = buffer_text(&text);
	const char *space = strrchr(label, ' ');
	const char *method = space ? space + 1 : label;
	bool has_class =
		details && details->prefix && !(method[0] == '<' && isalpha((uint8_t)method[1]));

	buffer_printf(out, "%.*s%s%s", (int)(method - label), label,
	              has_class ? details->prefix : "", method);
}

const struct interpreter_kind ruby_kind = {
	.language = LANGUAGE_RUBY,
	.sign = "ruby_init_loadpath",
	.evaluator = "rb_vm_exec",
	.rows = rows,
	.row_count = RUBY_ROWS,
	.examine = examine,
	.find_root = find_root,
	.plan = ruby_plan,
	.read_details = read_details,
	.name = name,
};
