/* Go's runtime needs the names, lines and frame sizes of its functions, so the linker puts them
 * in a table that stripping leaves alone. This file finds that table, by its section or else by
 * searching for its header, copies it, and checks every record once. A table that fails any
 * check is dropped whole. go_record.c decodes it, go_rules.c unwinds by it, and go_places.c
 * gives lines. */
#include "lang/go/go_table.h"

#include "base/alloc.h"
#include "base/number.h"
#include "lang/go/go_file.h"
#include "lang/go/go_record.h"

/* Each segment searched and each header tried costs a large read. */
#define MAX_SEARCH_READS 32

static bool is_code(const struct elf *elf, uint64_t start, uint64_t end)
{
	vec_each(segment, &elf->segments) {
		if (segment->type == PT_LOAD && segment->flags & PF_X && start >= segment->vaddr &&
		    end - segment->vaddr <= segment->memory_size)
			return true;
	}
	return false;
}

/* Where the last record ends; 0 if one is damaged or out of order. */
static uint64_t check_records(const struct go_table *table)
{
	struct go_record record;
	uint64_t end_off = 0;
	uint64_t name_bytes = 0;

	for (uint32_t i = 0; i < table->function_count; i++) {
		if (!go_record_at(table, i, &record) || record.range.end < record.range.start)
			return 0;
		/* A function shares its name at most with its wrapper. More would take endless
		 * time. */
		name_bytes += strlen(record.name);
		if (name_bytes > 2 * table->bytes.len)
			return 0;
		end_off = max_u64(end_off, record.end_off);
	}
	return end_off;
}

static void keep_only(struct buffer *bytes, size_t len)
{
	bytes->bytes = xreallocarray(bytes->bytes, len, 1);
	bytes->len = len;
	bytes->cap = len;
}

static bool read_table(struct go_table *table, const struct elf *elf, uint64_t vaddr, uint64_t size)
{
	if (!go_file_read(elf, vaddr, size, &table->bytes) || !go_read_header(table) ||
	    table->word_size != elf_word_size(elf))
		return false;
	table->table_vaddr = vaddr;
	/* Go 1.26 leaves it out of the header. Under cgo it is not the start of .text. */
	if (table->format >= GO_1_18 && !table->text_vaddr) {
		table->text_vaddr = go_file_find_module(elf, table).text_vaddr;
		if (!table->text_vaddr)
			return false;
	}

	uint64_t end_off = check_records(table);

	if (!end_off ||
	    !is_code(elf, go_entry_vaddr(table, 0), go_entry_vaddr(table, table->function_count)))
		return false;
	/* From Go 1.16 on the records come last. */
	if (table->format >= GO_1_16)
		keep_only(&table->bytes, end_off);
	return true;
}

static bool load_at(struct go_table *table, const struct elf *elf, uint64_t vaddr, uint64_t size)
{
	if (!read_table(table, elf, vaddr, size)) {
		go_table_deinit(table);
		return false;
	}
	table->machine = elf->machine;
	go_read_prologues(table, elf);
	return true;
}

static bool search_segment(struct go_table *table, const struct elf *elf,
                           const struct elf_segment *segment, int *reads_left)
{
	uint64_t skipped = -segment->vaddr % GO_HEADER_START_BYTES;
	uint64_t count = (segment->file_size - skipped) / GO_HEADER_START_BYTES;
	auto_elf_rows struct elf_rows rows =
		elf_rows_at(elf, segment->off + skipped, count, GO_HEADER_START_BYTES);
	struct go_table candidate;
	struct error ignored;
	struct cursor row;

	for (uint64_t i = 0; *reads_left > 0 && i < count; i++) {
		uint64_t at = skipped + i * GO_HEADER_START_BYTES;

		if (elf_rows_get(&rows, i, &row, &ignored) < 0)
			return false;
		if (!go_read_header_start(&candidate, &row))
			continue;
		if (load_at(table, elf, segment->vaddr + at, segment->file_size - at))
			return true;
		--*reads_left;
	}
	return false;
}

/* An external linker merges the table into .data.rel.ro, and a file may have no sections at all. */
static void search_file(struct go_table *table, const struct elf *elf)
{
	int reads_left = MAX_SEARCH_READS;

	vec_each(segment, &elf->segments) {
		if (segment->type != PT_LOAD)
			continue;
		if (reads_left-- <= 0 || search_segment(table, elf, segment, &reads_left))
			return;
	}
}

void go_table_load(struct go_table *table, struct elf *elf)
{
	struct error ignored;

	*table = (struct go_table){ 0 };
	/* If they are damaged there are none, and the segments still serve. */
	elf_read_sections(elf, &ignored);

	const struct elf_section *section = elf_find_section(elf, ".gopclntab");

	if (!section)
		section = elf_find_section(elf, ".data.rel.ro.gopclntab");
	if (section)
		load_at(table, elf, section->vaddr, section->size);
	else if (go_file_is_marked(elf))
		search_file(table, elf);
}

/* The frame sizes end where the code does, before the padding. */
static struct go_function function_of(const struct go_table *table, const struct go_record *record)
{
	struct go_function function = { .range = record->range, .name = record->name };
	struct go_values sizes = go_values_of(table, record, record->frame_sizes);

	while (go_values_next(&sizes))
		function.range.end = sizes.range.end;
	return function;
}

bool go_table_function_at(const struct go_table *table, uint32_t index, struct go_function *ret)
{
	struct go_record record;

	if (!go_record_at(table, index, &record))
		return false;
	*ret = function_of(table, &record);
	return true;
}

bool go_table_find_function(const struct go_table *table, uint64_t vaddr, struct go_function *ret)
{
	struct go_record record;

	if (!go_find_record(table, vaddr, &record))
		return false;
	*ret = function_of(table, &record);
	return vaddr < ret->range.end;
}

size_t go_table_bytes(const struct go_table *table)
{
	return table->bytes.cap + table->frame_pointer_saved_at.cap + table->inline_trees.cap;
}

void go_table_deinit(struct go_table *table)
{
	buffer_deinit(&table->bytes);
	buffer_deinit(&table->inline_trees);
	vec_free(&table->frame_pointer_saved_at);
	*table = (struct go_table){ 0 };
}
