/* The limits on unwinding, at their value and just past it. */
#include "check.h"
#include "image/tables.h"
#include "lang/go/go_file.h"
#include "lang/go/go_table.h"
#include "made_elf.h"
#include "unwind/bare_code.h"
#include "unwind/expression.h"
#include "unwind/walk.h"

#define CFA_NOP "\0"
#define CFA_REMEMBER_STATE "\x0a"
#define OP_LIT1 "\x31"
#define OP_NOP "\x96"
#define BOUNDS_BYTES 16

static struct code_info code_at(uint64_t pc)
{
	uint8_t how = pc == 1 ? SAVED_UNDEFINED : SAVED_AT_CFA;

	return (struct code_info){ .kind = CODE_RULE,
		                   .rule = { 8, X86_64_RSP, 0, { how }, { -8 } } };
}

static void find_code(void *context, struct walk_frame *frame, struct code_info *ret)
{
	(void)context;
	*ret = code_at(frame->pc);
}

TEST(limit_frames_that_are_unwound)
{
	for (size_t depth = 2048; depth <= 2049; depth++) {
		uint64_t stack[2048] = { 0 };
		struct walk_input input = { .arch = &unwind_x86_64,
			                    .stack.bytes = cur_make(stack, sizeof(stack)),
			                    .find_code = find_code };
		frame_list frames = { 0 };

		stack[depth - 2] = 2; /* returns to the outermost frame */
		register_set(&input.registers, X86_64_RSP, 0);
		CHECK_EQ(unwind_walk(&input, &frames),
		         depth == 2048 ? WALK_COMPLETE : WALK_TOO_DEEP);
		CHECK_EQ(frames.len, 2048);
		vec_free(&frames);
	}
}

/* The same for every address. */
static void find_given_code(void *context, struct walk_frame *frame, struct code_info *ret)
{
	(void)frame;
	*ret = *(const struct code_info *)context;
}

/* Walks a stack without an end, and gives the number of frames at which the steps ran out. */
static size_t frames_within_steps(struct code_info code, size_t copied_bytes)
{
	static const uint64_t zeros[2048];
	struct walk_input input = { .arch = &unwind_x86_64,
		                    .stack.bytes = cur_make(zeros, copied_bytes),
		                    .chain = cur_make(zeros, sizeof(zeros)),
		                    .find_code = find_given_code,
		                    .context = &code };
	frame_list frames = { 0 };

	register_set(&input.registers, X86_64_RSP, 0);
	register_set(&input.registers, X86_64_RBP, 0);
	CHECK_EQ(unwind_walk(&input, &frames), WALK_TOO_SLOW);

	size_t count = frames.len;

	vec_free(&frames);
	return count;
}

TEST(limit_steps_of_a_walk)
{
	struct code_info code = code_at(0);

	code.steps = 16382;
	CHECK_EQ(frames_within_steps(code, 16384), 2);
	code.steps = 16383;
	CHECK_EQ(frames_within_steps(code, 16384), 1);
	/* Without a copy, the walk goes on along the kernel's chain. */
	code.steps = 127;
	code.framing = FRAMING_OWN;
	CHECK_EQ(frames_within_steps(code, 0), 128);
}

TEST(limit_steps_of_a_walk_count_expressions)
{
	auto_buffer struct buffer expression = { 0 };
	struct code_info code = code_at(0);

	buffer_put_byte(&expression, 127);
	put_copies(&expression, MADE_BYTES(OP_NOP), 127);
	code.cfi = &(struct cfi){ .sections[0].bytes = expression, .section_count = 1 };
	code.rule.how[SLOT_BASE] = SAVED_IS_EXPRESSION;
	CHECK_EQ(frames_within_steps(code, 16384), 128);
}

/* For the first byte of code, with `count` copies of one instruction. */
static Elf64_Shdr *add_frames(struct made_elf *made, struct cursor instruction, size_t count)
{
	static const char cie[] =
		"\x0e\0\0\0\xff\xff\xff\xff\x01\0\x01\x78\x10\x0c\x07\x08\x90\x01";
	auto_buffer struct buffer records = { 0 };

	buffer_put(&records, cie, sizeof(cie) - 1);
	put_frame_entry(&records, MADE_CODE_VADDR, 1, count);
	put_copies(&records, instruction, count);
	return made_section(made, ".debug_frame", SHT_PROGBITS, buffer_cursor(&records));
}

/* A size of 0 leaves the section as large as its records. */
static bool has_rule(struct cursor instruction, size_t count, uint64_t section_size)
{
	auto_made_elf struct made_elf made;
	struct unwind_rule rule;
	struct cfi cfi = { 0 };

	made_init(&made);

	Elf64_Shdr *section = add_frames(&made, instruction, count);

	section->sh_size = max_u64(section->sh_size, section_size);
	cfi_add_elf(&cfi, made_open(&made));

	bool is_found = cfi_find_rule(&cfi, MADE_CODE_VADDR, &(uint32_t){ 0 }, &rule);

	cfi_deinit(&cfi);
	return is_found;
}

TEST(limit_section_of_call_frame_information)
{
	CHECK(has_rule(MADE_BYTES(CFA_NOP), 1, 256 * MIB));
	CHECK(!has_rule(MADE_BYTES(CFA_NOP), 1, 256 * MIB + 1));
}

TEST(limit_record_of_call_frame_information)
{
	CHECK(has_rule(MADE_BYTES(CFA_NOP), MIB - BOUNDS_BYTES, 0));
	CHECK(!has_rule(MADE_BYTES(CFA_NOP), MIB - BOUNDS_BYTES + 1, 0));
}

static struct code_info find_in_made_file(struct made_elf *made)
{
	struct image_tables tables = { 0 };
	struct elf *elf = made_open(made);

	cfi_add_elf(&tables.cfi, elf);
	bare_code_load(&tables.bare, elf, &tables.cfi);
	vec_push(&tables.code, elf->segments.items[0]);

	struct code_info code = image_find_code(&tables, MADE_CODE_VADDR, false);

	image_tables_deinit(&tables);
	return code;
}

static uint16_t steps_for_instructions(size_t count)
{
	auto_made_elf struct made_elf made;

	made_init(&made);
	add_frames(&made, MADE_BYTES(CFA_NOP), count);
	return find_in_made_file(&made).steps;
}

TEST(search_for_a_rule_costs_an_eighth_of_its_steps)
{
	auto_made_elf struct made_elf made;
	auto_buffer struct buffer text = { 0 };

	CHECK_EQ(steps_for_instructions(800), 100);
	CHECK_EQ(steps_for_instructions(600000), UINT16_MAX);
	/* Two searches give up after 1,500 instructions each. */
	made_init(&made);
	put_copies(&text, MADE_BYTES("\x90"), MADE_CODE_BYTES);
	made_write(&made, MADE_CODE_VADDR, buffer_cursor(&text));

	struct code_info code = find_in_made_file(&made);

	CHECK_EQ(code.kind, CODE_NO_RULE);
	CHECK_EQ(code.steps, 2 * 1500 / 8);
}

TEST(limit_remembered_rows)
{
	CHECK(has_rule(MADE_BYTES(CFA_REMEMBER_STATE), 32, 0));
	CHECK(!has_rule(MADE_BYTES(CFA_REMEMBER_STATE), 33, 0));
}

static enum expression_result evaluate(size_t pushes, size_t idle_steps)
{
	auto_buffer struct buffer code = { 0 };
	uint64_t value;

	put_copies(&code, MADE_BYTES(OP_LIT1), pushes);
	put_copies(&code, MADE_BYTES(OP_NOP), idle_steps);
	return expression_evaluate(buffer_cursor(&code), &(struct registers){ 0 },
	                           &(struct stack_copy){ 0 }, NULL, &(uint32_t){ 0 }, &value);
}

TEST(limit_expressions)
{
	CHECK_EQ(evaluate(1, 999), EXPRESSION_DONE);
	CHECK_EQ(evaluate(1, 1000), EXPRESSION_FAILED);
	CHECK_EQ(evaluate(64, 0), EXPRESSION_DONE);
	CHECK_EQ(evaluate(65, 0), EXPRESSION_FAILED);
}

/* The code starts with `count` instructions, of which the last returns. */
static bool has_bare_rule(size_t count, uint64_t code_size)
{
	auto_buffer struct buffer text = { 0 };
	auto_made_elf struct made_elf made;
	struct bare_code code = { 0 };
	struct unwind_rule rule;

	put_copies(&text, MADE_BYTES("\x90"), count - 1);
	buffer_put_byte(&text, 0xc3);
	/* Long instructions fill the rest, to be decoded quickly. */
	put_copies(&text, MADE_BYTES("\x48\xb8........"), code_size / 10);
	made_init(&made);
	made_write(&made, MADE_CODE_VADDR, buffer_cursor(&text));
	made.segments[0].p_filesz = code_size;
	made.sections[MADE_TEXT_INDEX].sh_size = code_size;
	bare_code_load(&code, made_open(&made), &(struct cfi){ 0 });

	bool is_found = bare_code_find_rule(&code, MADE_CODE_VADDR, false,
	                                    (struct vaddr_range){ 0 }, &(uint32_t){ 0 }, &rule);

	bare_code_deinit(&code);
	return is_found;
}

TEST(limit_code_without_rules)
{
	CHECK(has_bare_rule(1500, MADE_CODE_BYTES));
	CHECK(!has_bare_rule(1501, MADE_CODE_BYTES));
	CHECK(has_bare_rule(1, 4 * MIB));
	CHECK(!has_bare_rule(1, 4 * MIB + 1));
}

/* One function of one byte, in Go's first format. */
static bool has_go_rule(uint64_t frame_size)
{
	const struct parts {
		uint64_t index[3];
		uint32_t record[8];
	} parts = { .index = { 0, offsetof(struct parts, record), 1 },
		    .record[5] = sizeof(parts) /* where its frame sizes are */ };
	auto_buffer struct buffer bytes = { 0 };
	struct unwind_rule rule;

	buffer_put(&bytes, &parts, sizeof(parts));
	buffer_put_uleb(&bytes, 2 * (frame_size + 1)); /* the step from -1, with a sign bit */
	buffer_put_byte(&bytes, 1);

	struct go_table table = { .bytes = bytes,
		                  .function_count = 1,
		                  .machine = EM_X86_64,
		                  .pc_quantum = 1,
		                  .word_size = 8 };

	return go_table_find_rule(&table, 0, &rule);
}

TEST(limit_frame_of_a_go_function)
{
	CHECK(has_go_rule(1024 * MIB));
	CHECK(!has_go_rule(1024 * MIB + 1));
}

/* The module's data is in the last of the writable segments. The table has no functions. */
static uint64_t text_of_go_module(unsigned segments)
{
	uint64_t index = 0;
	struct go_table table = { .bytes = { (uint8_t *)&index, sizeof(index), 0 },
		                  .format = GO_1_20,
		                  .word_size = 8,
		                  .table_vaddr = 1 };
	/* The lowest pc, the highest, and the start of the text. */
	uint64_t module[] = { table.table_vaddr, [20] = MADE_CODE_VADDR, MADE_CODE_VADDR,
		              MADE_CODE_VADDR };
	auto_made_elf struct made_elf made;

	made_init(&made);

	uint64_t off = made_put(&made, cur_make(module, sizeof(module)));

	while (--segments)
		made_segment(&made, PT_LOAD, off + sizeof(module), 8)->p_flags = PF_W;
	made_segment(&made, PT_LOAD, off, sizeof(module))->p_flags = PF_W;
	return go_file_find_module(made_open(&made), &table).text_vaddr;
}

TEST(limit_segments_searched_for_a_go_module)
{
	CHECK_EQ(text_of_go_module(16), MADE_CODE_VADDR);
	CHECK_EQ(text_of_go_module(17), 0);
}
