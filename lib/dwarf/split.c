/* A split unit does not say where its tables are: they start with their sections. A package puts
 * the sections of many .dwo files one after the other, and its index tells where each unit's
 * share of them starts. The format is GNU's extension of DWARF 4, or that of DWARF 5. */
#include "dwarf/split.h"

#include "dwarf/file.h"

#define MAX_INDEX_BYTES (64 * MIB)
#define SLOT_BYTES 12 /* of the index's hash table: an id, and the number of a row */

enum index_column {
	DW_SECT_INFO = 1,
	DW_SECT_ABBREV = 3,
	DW_SECT_STR_OFFSETS = 6,
	DW_SECT_RNGLISTS = 8,
	COLUMN_COUNT,
};

static void parse_index(struct split_reader *reader)
{
	struct cursor index = buffer_cursor(&reader->index);

	cur_u32(&index); /* the version */

	uint64_t row_bytes = cur_u32(&index) * sizeof(uint32_t);
	uint64_t row_count = cur_u32(&index);

	/* Each unit has its id too, so the hash table is not needed. */
	cur_take(&index, (uint64_t)cur_u32(&index) * SLOT_BYTES);
	reader->columns = cur_slice(&index, row_bytes);
	reader->rows = cur_slice(&index, row_bytes * row_count);
}

void split_reader_init(struct split_reader *reader, struct dwarf_file *file, const struct elf *elf)
{
	const struct elf_section *index = elf_find_section(elf, ".debug_cu_index");
	struct error ignored;

	*reader = (struct split_reader){ .file = file };
	if (dwarf_file_read(file, elf, SPLIT_SUFFIX, &ignored) < 0)
		return;
	if (!index)
		reader->info = dwarf_section_from(file, DEBUG_INFO, 0);
	else if (elf_read_section_up_to(elf, index, MAX_INDEX_BYTES, &reader->index, &ignored) == 0)
		parse_index(reader);
}

static void take_row(struct split_reader *reader, uint32_t starts[COLUMN_COUNT])
{
	for (struct cursor columns = reader->columns; columns.left;) {
		uint32_t column = cur_u32(&columns);
		uint32_t start = cur_u32(&reader->rows);

		if (column < COLUMN_COUNT)
			starts[column] = start;
	}
}

/* In DWARF 5 each table has a header: its length, four bytes, and for ranges four more. */
static void place_tables(struct dwarf_unit *unit, const uint32_t starts[COLUMN_COUNT])
{
	uint64_t length_bytes = unit->encoding.offset_size == sizeof(uint64_t) ? 12 : 4;

	unit->encoding.strings_base = starts[DW_SECT_STR_OFFSETS];
	if (unit->encoding.version < 5)
		return;
	unit->encoding.strings_base += length_bytes + 4;
	unit->ranges_start = starts[DW_SECT_RNGLISTS];
	unit->ranges_base = unit->ranges_start + length_bytes + 8;
}

bool split_reader_next(struct split_reader *reader, struct dwarf_unit *ret)
{
	struct dwarf_entry root;

	while ((reader->info.left || reader->rows.left) &&
	       reader->taken_bytes < reader->file->sections[DEBUG_INFO].len) {
		uint32_t starts[COLUMN_COUNT] = { 0 };

		take_row(reader, starts);

		struct cursor packaged =
			dwarf_section_from(reader->file, DEBUG_INFO, starts[DW_SECT_INFO]);
		struct cursor *info = reader->info.left ? &reader->info : &packaged;
		bool is_usable =
			dwarf_unit_init(ret, reader->file, info, starts[DW_SECT_ABBREV], &root);

		reader->taken_bytes += ret->end_off - ret->encoding.unit_off;
		if (is_usable) {
			place_tables(ret, starts);
			return true;
		}
	}
	return false;
}

void split_reader_deinit(struct split_reader *reader)
{
	buffer_deinit(&reader->index);
}

void split_unit_join(struct dwarf_unit *split, const struct dwarf_unit *skeleton)
{
	split->encoding.addresses_base = skeleton->encoding.addresses_base;
	split->base_vaddr = skeleton->base_vaddr;
	if (split->encoding.file->sections[DEBUG_RNGLISTS].len)
		return;
	/* Before DWARF 5 the lists of ranges are in the program too. */
	split->ranges_file = skeleton->ranges_file;
	split->ranges_base = skeleton->ranges_base;
	split->ranges_start = skeleton->ranges_base == UINT64_MAX ? 0 : skeleton->ranges_base;
}
