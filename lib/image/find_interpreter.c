#include "image/find_interpreter.h"

#include "isa/instruction.h"
#include "lang/hotspot/hotspot.h"
#include "lang/php/php.h"
#include "lang/python/python.h"
#include "lang/ruby/ruby.h"
#include "lang/v8/v8.h"

#define MAX_EVALUATOR_BYTES MIB

static const struct interpreter_kind *const kinds[] = { &python_kind, &ruby_kind, &php_kind,
	                                                &hotspot_kind, &v8_kind };

/* A function is entered with nothing on the stack but what a call puts there. */
static bool is_entered_within_frame(const struct image_tables *tables, uint64_t vaddr)
{
	struct unwind_rule rule;
	uint32_t steps = 0;

	return cfi_find_rule(&tables->cfi, vaddr, &steps, &rule) &&
	       rule.cfa_offset != tables->bare.instruction_set->pushed_by_call;
}

static void add_part(const struct image_tables *tables, uint64_t vaddr, struct vaddr_range *parts)
{
	for (size_t i = 0; i < MAX_EVALUATOR_PARTS; i++) {
		if (vaddr >= parts[i].start && vaddr < parts[i].end)
			return;
		if (parts[i].end)
			continue;
		if (is_entered_within_frame(tables, vaddr))
			cfi_find_range(&tables->cfi, vaddr, &parts[i]);
		return;
	}
}

/* A compiler moves rarely run code out of a function, and a stripped file has no name for that. It
 * is where the function's jumps lead without leaving its frame. */
static void find_evaluator(struct image_tables *tables, const struct elf *elf)
{
	const struct instruction_set *set = tables->bare.instruction_set;
	size_t which;
	const struct symbol *symbol = symtab_find_named(
		&tables->symbols, &tables->interpreter.kind->evaluator, 1, &which);
	struct vaddr_range *parts = tables->interpreter.evaluator;
	auto_buffer struct buffer bytes = { 0 };
	struct instruction instruction;
	struct error ignored;
	uint64_t off;

	if (!set || !symbol || symbol->size > MAX_EVALUATOR_BYTES ||
	    !elf_off_of_vaddr(elf, symbol->start, &off) ||
	    elf_read_range(elf, off, symbol->size, &bytes, &ignored) < 0)
		return;
	parts[0] = (struct vaddr_range){ symbol->start, symbol->start + symbol->size };
	for (struct cursor text = buffer_cursor(&bytes); text.left;
	     cur_take(&text, instruction.length)) {
		set->decode(text, parts[0].end - text.left, &instruction);
		if (instruction.flow == FLOW_BRANCH || instruction.flow == FLOW_JUMP)
			add_part(tables, instruction.target, parts);
	}
}

/* V8's have no symbols in a stripped file. But they lie together, and have no unwind entries. */
static void find_built_ins(struct image_tables *tables)
{
	struct vaddr_range *longest = &tables->interpreter.built_ins;
	auto_vec range_list gaps = { 0 };
	uint64_t code_end = 0;

	vec_each(segment, &tables->code) {
		code_end = segment->vaddr + segment->file_size;
		cfi_list_gaps(&tables->cfi, (struct vaddr_range){ segment->vaddr, code_end },
		              &gaps);
	}
	vec_each(gap, &gaps) {
		if (gap->end - gap->start > longest->end - longest->start && gap->end != code_end)
			*longest = *gap;
	}
}

static struct vaddr_range last_writable_segment(const struct elf *elf)
{
	struct vaddr_range range = { 0 };

	vec_each(segment, &elf->segments) {
		if (segment->type == PT_LOAD && (segment->flags & PF_W))
			range = (struct vaddr_range){ segment->vaddr,
				                      segment->vaddr + segment->memory_size };
	}
	return range;
}

static const struct interpreter_kind *kind_of(const struct image_tables *tables,
                                              const struct elf *elf)
{
	const char *signs[COUNT_OF(kinds)];
	size_t which;

	for (size_t i = 0; i < COUNT_OF(kinds); i++)
		signs[i] = kinds[i]->sign;
	if (symtab_find_named(&tables->symbols, signs, COUNT_OF(signs), &which))
		return kinds[which];
	/* It is all that a static and stripped Python has left, and enough for a note. */
	return elf_find_section(elf, ".PyRuntime") ? &python_kind : NULL;
}

void image_find_interpreter(struct image_tables *tables, struct elf *elf)
{
	struct interpreter *interpreter = &tables->interpreter;
	struct interpreter_file file;

	interpreter->kind = kind_of(tables, elf);
	if (!interpreter->kind)
		return;
	interpreter_file_init(&file, elf);
	interpreter->is_glibc = interpreter_file_is_glibc(&file);
	interpreter->data = last_writable_segment(elf);
	interpreter->kind->examine(&file, interpreter);
	interpreter_file_deinit(&file);
	interpreter->is_known &= elf->is_64;
	if (interpreter->kind == &v8_kind)
		find_built_ins(tables);
	if (interpreter->is_known && interpreter->kind->evaluator)
		find_evaluator(tables, elf);
}
