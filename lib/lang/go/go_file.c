#include "lang/go/go_file.h"

#include "base/number.h"
#include "lang/go/go_record.h"

#define MAX_READ_BYTES (512U << 20)
#define MAX_NOTE_BYTES 4096
#define MAX_SEGMENTS_SEARCHED 16
#define GO_BUILD_ID_NOTE 4
#define BUILD_INFO_MAGIC "\xff Go buildinf:"
/* In runtime.moduledata this word is the lowest pc. The highest and the start of the text follow.
 */
#define MODULE_MIN_PC_WORD 20
#define MODULE_FUNCTION_DATA_WORD_1_18 38
#define MODULE_FUNCTION_DATA_WORD_1_20 40

static bool has_go_note(const struct elf *elf, const struct elf_segment *segment)
{
	auto_buffer struct buffer bytes = { 0 };
	uint64_t size = min_u64(segment->file_size, MAX_NOTE_BYTES);
	struct error ignored;
	struct elf_note note;

	if (elf_read_range(elf, segment->off, size, &bytes, &ignored) < 0)
		return false;

	struct cursor notes = buffer_cursor(&bytes);

	while (elf_next_note(&notes, segment->align, &note)) {
		if (note.type == GO_BUILD_ID_NOTE && cur_accept(&note.owner, "Go") &&
		    !cur_peek(&note.owner))
			return true;
	}
	return false;
}

static bool starts_with_build_info(const struct elf *elf, const struct elf_segment *segment)
{
	auto_buffer struct buffer bytes = { 0 };
	struct error ignored;

	return elf_read_range(elf, segment->off, strlen(BUILD_INFO_MAGIC), &bytes, &ignored) == 0 &&
	       cur_equals(buffer_cursor(&bytes), BUILD_INFO_MAGIC);
}

static bool is_data(const struct elf_segment *segment)
{
	return segment->type == PT_LOAD && segment->flags & PF_W;
}

bool go_file_is_marked(const struct elf *elf)
{
	if (elf->sections.len)
		return elf_find_section(elf, ".note.go.buildid") ||
		       elf_find_section(elf, ".go.buildinfo");
	vec_each(segment, &elf->segments) {
		if (segment->type == PT_NOTE && has_go_note(elf, segment))
			return true;
		if (is_data(segment) && starts_with_build_info(elf, segment))
			return true;
	}
	return false;
}

const char *go_file_advise_on_id(const struct elf *elf)
{
	return go_file_is_marked(elf) ? "build it without -buildid, or with -ldflags='-B 0xHEX'"
	                              : "link it with -Wl,--build-id";
}

static void relocate(const struct elf *elf, const struct elf_section *relocations, uint64_t vaddr,
                     struct buffer *bytes)
{
	uint32_t relative = elf->machine == EM_AARCH64 ? R_AARCH64_RELATIVE : R_X86_64_RELATIVE;
	auto_elf_rows struct elf_rows rows = elf_rows_at(
		elf, relocations->off, relocations->size / sizeof(Elf64_Rela), sizeof(Elf64_Rela));
	struct error ignored;
	struct cursor row;

	for (uint64_t i = 0; i < rows.count && elf_rows_get(&rows, i, &row, &ignored) == 0; i++) {
		uint64_t at = cur_u64(&row) - vaddr;
		uint64_t info = cur_u64(&row);
		uint64_t value = cur_u64(&row);

		if (info == relative && at < bytes->len && bytes->len - at >= sizeof(value))
			memcpy(bytes->bytes + at, &value, sizeof(value));
	}
}

bool go_file_read(const struct elf *elf, uint64_t vaddr, uint64_t size, struct buffer *ret)
{
	const struct elf_section *relocations = elf_find_section(elf, ".rela.dyn");
	struct error ignored;
	uint64_t off;

	if (size > MAX_READ_BYTES || !elf_off_of_vaddr(elf, vaddr, &off) ||
	    elf_read_range(elf, off, size, ret, &ignored) < 0)
		return false;
	if (!relocations)
		relocations = elf_find_section(elf, ".rela");
	if (relocations && elf->is_64 && elf->type == ET_DYN)
		relocate(elf, relocations, vaddr, ret);
	return true;
}

/* The bounds must agree with the table's. They do not if a linker moved parts of the code apart,
 * and then the table's offsets would give wrong names. */
static struct go_module read_module(const struct go_table *table, struct cursor module)
{
	size_t word = table->word_size;
	size_t data_word = table->format >= GO_1_20 ? MODULE_FUNCTION_DATA_WORD_1_20
	                                            : MODULE_FUNCTION_DATA_WORD_1_18;
	struct cursor function_data = cur_from(module, data_word * word);

	cur_take(&module, MODULE_MIN_PC_WORD * word);

	uint64_t min_pc = cur_uint(&module, word);
	uint64_t max_pc = cur_uint(&module, word);
	uint64_t text = cur_uint(&module, word);
	uint64_t shift = text - table->text_vaddr;

	if (min_pc != shift + go_entry_vaddr(table, 0) ||
	    max_pc != shift + go_entry_vaddr(table, table->function_count))
		return (struct go_module){ 0 };
	return (struct go_module){ text, cur_uint(&function_data, word) };
}

/* The description starts with a pointer to the table. */
static struct go_module search_for_module(const struct elf *elf, const struct go_table *table,
                                          uint64_t vaddr, uint64_t size)
{
	auto_buffer struct buffer bytes = { 0 };
	struct go_module found = { 0 };

	if (!go_file_read(elf, vaddr, size, &bytes))
		return found;

	struct cursor words = cur_from(buffer_cursor(&bytes), -vaddr % table->word_size);

	while (words.left && !found.text_vaddr) {
		struct cursor module = words;

		if (cur_uint(&words, table->word_size) == table->table_vaddr)
			found = read_module(table, module);
	}
	return found;
}

struct go_module go_file_find_module(const struct elf *elf, const struct go_table *table)
{
	const struct elf_section *section = elf_find_section(elf, ".go.module");
	struct go_module found = { 0 };
	unsigned searched = 0;

	if (section)
		return search_for_module(elf, table, section->vaddr, section->size);
	vec_each(segment, &elf->segments) {
		if (!found.text_vaddr && is_data(segment) && searched++ < MAX_SEGMENTS_SEARCHED)
			found = search_for_module(elf, table, segment->vaddr, segment->file_size);
	}
	return found;
}
