/* The addresses of an entry: a pair of bounds, or a list in .debug_ranges or .debug_rnglists. */
#include "dwarf/unit.h"

enum range_list_item {
	DW_RLE_end_of_list,
	DW_RLE_base_addressx,
	DW_RLE_startx_endx,
	DW_RLE_startx_length,
	DW_RLE_offset_pair,
	DW_RLE_base_address,
	DW_RLE_start_end,
	DW_RLE_start_length,
};

struct range_reader {
	const struct dwarf_encoding *encoding;
	struct cursor list;
	uint64_t base_vaddr;
	bool is_base_discarded;
	size_t owner;
	span_list *spans;
};

static void add(struct range_reader *reader, uint64_t start, uint64_t end)
{
	if (!reader->list.failed && start < end && dwarf_is_code(reader->encoding->file, start))
		vec_push(reader->spans,
		         (struct span){ .start = start, .end = end, .owner = reader->owner });
}

static uint64_t take_address(struct range_reader *reader)
{
	return cur_uint(&reader->list, reader->encoding->address_size);
}

static uint64_t take_indexed_address(struct range_reader *reader)
{
	return dwarf_address_at(reader->encoding, cur_uleb(&reader->list));
}

static bool read_old_item(struct range_reader *reader)
{
	uint64_t sets_base = reader->encoding->address_size == 4 ? UINT32_MAX : UINT64_MAX;
	uint64_t start = take_address(reader);
	uint64_t end = take_address(reader);

	if (start == sets_base)
		reader->base_vaddr = end;
	else
		add(reader, reader->base_vaddr + start, reader->base_vaddr + end);
	return start || end;
}

static void set_base(struct range_reader *reader, uint64_t vaddr)
{
	reader->base_vaddr = vaddr;
	reader->is_base_discarded = !dwarf_is_code(reader->encoding->file, vaddr);
}

static void read_offset_pair(struct range_reader *reader)
{
	uint64_t start = reader->base_vaddr + cur_uleb(&reader->list);
	uint64_t end = reader->base_vaddr + cur_uleb(&reader->list);

	if (!reader->is_base_discarded)
		add(reader, start, end);
}

static bool read_item(struct range_reader *reader)
{
	uint64_t start;

	switch (cur_u8(&reader->list)) {
	case DW_RLE_base_addressx:
		set_base(reader, take_indexed_address(reader));
		return true;
	case DW_RLE_base_address:
		set_base(reader, take_address(reader));
		return true;
	case DW_RLE_offset_pair:
		read_offset_pair(reader);
		return true;
	case DW_RLE_startx_endx:
		start = take_indexed_address(reader);
		add(reader, start, take_indexed_address(reader));
		return true;
	case DW_RLE_startx_length:
		start = take_indexed_address(reader);
		add(reader, start, start + cur_uleb(&reader->list));
		return true;
	case DW_RLE_start_end:
		start = take_address(reader);
		add(reader, start, take_address(reader));
		return true;
	case DW_RLE_start_length:
		start = take_address(reader);
		add(reader, start, start + cur_uleb(&reader->list));
		return true;
	default:
		return false;
	}
}

static struct cursor find_list(const struct dwarf_unit *unit, struct dwarf_value ranges)
{
	const struct dwarf_encoding *encoding = &unit->encoding;
	enum dwarf_section section = encoding->version >= 5 ? DEBUG_RNGLISTS : DEBUG_RANGES;

	if (ranges.kind == VALUE_NUMBER)
		return dwarf_section_from(unit->ranges_file, section,
		                          unit->ranges_start + ranges.number);

	struct cursor table = dwarf_section_from(unit->ranges_file, section, unit->ranges_base);

	return cur_from(table, dwarf_table_item(table, ranges.number, encoding->offset_size));
}

void dwarf_add_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry, size_t owner,
                      span_list *spans)
{
	const struct dwarf_encoding *encoding = &unit->encoding;
	struct dwarf_value ranges = entry->values[ATTR_RANGES];
	struct dwarf_value high = entry->values[ATTR_HIGH_PC];
	struct range_reader reader = {
		.encoding = encoding,
		.base_vaddr = unit->base_vaddr,
		.owner = owner,
		.spans = spans,
	};

	if (ranges.kind != VALUE_NUMBER && ranges.kind != VALUE_RANGES_INDEX) {
		uint64_t start = dwarf_address(encoding, entry->values[ATTR_LOW_PC]);
		bool is_length = high.kind == VALUE_NUMBER;

		add(&reader, start,
		    is_length ? start + high.number : dwarf_address(encoding, high));
		return;
	}
	reader.list = find_list(unit, ranges);
	while (dwarf_step(encoding->file, &reader.list)) {
		if (!(encoding->version >= 5 ? read_item(&reader) : read_old_item(&reader)))
			break;
	}
}
