/* Call frame information, the analysis of bare code, and the walk. The input is an ELF file. Its
 * last bytes also serve as the stack, the kernel's chain and one more expression. */
#include "base/number.h"
#include "fuzz.h"
#include "image/tables.h"
#include "isa/branch_kind.h"
#include "unwind/expression.h"

/* seeds.py ends each file with a stack that is meant for this address. */
#define STACK_START 0x7000
#define STACK_BYTES 1024
#define CHAIN_BYTES 64
#define EXPRESSION_BYTES 32
#define MAX_LOOK_UPS 100
/* The file's length chooses one address in this many. */
#define THINNING 3

struct walker {
	struct image_tables tables;
	const struct elf *elf;
	struct walk_input input;
	size_t addresses;
	size_t look_ups;
};

static struct cursor tail_of(struct cursor input, size_t len)
{
	return cur_from(input, input.left - min_u64(len, input.left));
}

static void find_code(void *context, struct walk_frame *frame, struct code_info *ret)
{
	struct walker *walker = context;
	uint64_t off;

	if (!elf_off_of_vaddr(walker->elf, frame->pc, &off))
		*ret = (struct code_info){ .kind = frame->pc % 2 ? CODE_NONE : CODE_NO_RULE,
			                   .framing = frame->pc / 2 % (FRAMING_HOTSPOT + 1) };
	/* The recorder has a cache of rules, without which a deep walk is slow. */
	else if (++walker->look_ups > MAX_LOOK_UPS)
		*ret = (struct code_info){ .kind = CODE_UNREADABLE };
	else
		*ret = image_find_code(&walker->tables, off, frame->is_return);
}

static bool is_code(void *context, uint64_t address)
{
	const struct walker *walker = context;
	uint64_t off;

	return elf_off_of_vaddr(walker->elf, address, &off);
}

static void walk_from(void *context, uint64_t vaddr)
{
	struct walker *walker = context;
	const struct elf *elf = walker->elf;
	frame_list frames = { 0 };
	uint64_t off;

	if ((++walker->addresses + elf->source.size) % THINNING ||
	    !elf_off_of_vaddr(elf, vaddr, &off))
		return;
	branch_kind_of(elf->machine, cur_from(cur_make(elf->source.memory, elf->source.size), off));
	register_set(&walker->input.registers, walker->input.arch->pc, vaddr);
	unwind_walk(&walker->input, &frames);
	REQUIRE(frames.len >= 1 && frames.len <= MAX_WALK_DEPTH);
	vec_free(&frames);
}

static struct walk_input input_for(struct walker *walker, struct cursor file)
{
	struct walk_input input = {
		.arch = walker->elf->machine == EM_AARCH64 ? &unwind_arm64 : &unwind_x86_64,
		.stack = { STACK_START, tail_of(file, STACK_BYTES) },
		.chain = tail_of(file, CHAIN_BYTES),
		.find_code = find_code,
		.is_code = is_code,
		.context = walker,
	};

	input.registers = input.arch->read_sampled(input.stack.bytes);
	register_set(&input.registers, input.arch->sp, STACK_START);
	return input;
}

static void load_rules(struct image_tables *tables, struct elf *elf)
{
	auto_symtab_builder struct symtab_builder builder = { 0 };
	struct error ignored;

	vec_each(segment, &elf->segments) {
		if (segment->type == PT_LOAD && (segment->flags & PF_X))
			vec_push(&tables->code, *segment);
	}
	if (symtab_add_elf(&builder, elf, &ignored) == 0)
		symtab_finish(&builder, &tables->symbols, &ignored);
	cfi_add_elf(&tables->cfi, elf);
	bare_code_load(&tables->bare, elf, &tables->cfi);
}

static void evaluate(struct cursor code, struct cursor stack)
{
	struct registers registers = unwind_x86_64.read_sampled(stack);
	uint64_t value = STACK_START;

	expression_evaluate(code, &registers, &(struct stack_copy){ STACK_START, stack }, &value,
	                    &(uint32_t){ 0 }, &value);
}

void fuzz_unwind(struct cursor input)
{
	struct elf elf;
	struct walker walker = { .elf = &elf };

	evaluate(tail_of(input, EXPRESSION_BYTES), tail_of(input, STACK_BYTES));
	if (!open_elf(input, &elf))
		return;
	load_rules(&walker.tables, &elf);
	walker.input = input_for(&walker, input);
	each_code_address(&elf, walk_from, &walker);
	image_tables_deinit(&walker.tables);
	elf_deinit(&elf);
}
