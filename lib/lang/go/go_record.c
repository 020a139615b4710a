#include "lang/go/go_record.h"

#include "base/number.h"

#define MAX_FUNCTIONS (1U << 24)
#define MAX_VALUE_BYTES (4 * MIB)
#define INLINE_INDEXES_SLOT 2
#define INLINE_TREE_SLOT 3

static bool read_format(struct cursor *header, enum go_format *ret)
{
	switch (cur_u32(header)) {
	case 0xfffffffb:
		*ret = GO_1_2;
		return true;
	case 0xfffffffa:
		*ret = GO_1_16;
		return true;
	case 0xfffffff0:
		*ret = GO_1_18;
		return true;
	case 0xfffffff1:
		*ret = GO_1_20;
		return true;
	default:
		return false;
	}
}

bool go_read_header_start(struct go_table *table, struct cursor *header)
{
	if (!read_format(header, &table->format) || cur_u16(header) != 0)
		return false;
	table->pc_quantum = cur_u8(header);
	table->word_size = cur_u8(header);
	return (table->pc_quantum == 1 || table->pc_quantum == 2 || table->pc_quantum == 4) &&
	       (table->word_size == 4 || table->word_size == 8);
}

/* Of an entry address, and of the record's offset that follows it in the index. */
static size_t entry_size(const struct go_table *table)
{
	return table->format >= GO_1_18 ? sizeof(uint32_t) : table->word_size;
}

static struct cursor part_from(const struct go_table *table, uint64_t part_off, uint64_t off)
{
	return cur_from(cur_from(buffer_cursor(&table->bytes), part_off), off);
}

static struct cursor index_row(const struct go_table *table, uint64_t index)
{
	return part_from(table, table->index_off, index * 2 * entry_size(table));
}

static void read_part_offsets(struct go_table *table, struct cursor *header)
{
	size_t word = table->word_size;

	cur_take(header, word); /* the number of files */
	if (table->format >= GO_1_18)
		table->text_vaddr = cur_uint(header, word);
	table->names_off = cur_uint(header, word);
	table->units_off = cur_uint(header, word);
	table->files_off = cur_uint(header, word);
	table->values_off = cur_uint(header, word);
	table->index_off = cur_uint(header, word);
	table->records_off = table->index_off;
}

bool go_read_header(struct go_table *table)
{
	struct cursor header = buffer_cursor(&table->bytes);

	if (!go_read_header_start(table, &header))
		return false;

	uint64_t count = cur_uint(&header, table->word_size);

	if (table->format == GO_1_2)
		table->index_off = GO_HEADER_START_BYTES + table->word_size;
	else
		read_part_offsets(table, &header);
	if (header.failed || count == 0 || count > MAX_FUNCTIONS)
		return false;
	table->function_count = (uint32_t)count;
	return index_row(table, count).left >= entry_size(table);
}

uint64_t go_entry_vaddr(const struct go_table *table, uint32_t index)
{
	struct cursor row = index_row(table, index);

	return table->text_vaddr + cur_uint(&row, entry_size(table));
}

/* Takes a list of offsets, and gives one of them. */
static uint32_t take_slot(struct cursor *fields, uint64_t count, uint64_t slot, uint32_t if_absent)
{
	struct cursor list = cur_slice(fields, count * sizeof(uint32_t));

	cur_take(&list, slot * sizeof(uint32_t));
	return list.left ? cur_u32(&list) : if_absent;
}

/* Takes the fields that follow the lines, from Go 1.16 on. */
static void read_later_fields(const struct go_table *table, struct cursor *fields,
                              struct go_record *record)
{
	uint32_t table_count = cur_u32(fields);

	record->first_file = cur_u32(fields);
	if (table->format >= GO_1_20)
		cur_u32(fields); /* the first line */
	cur_u8(fields);          /* an id, whose meaning changes with the release */
	record->flags = cur_u8(fields);
	cur_u8(fields); /* padding */

	uint8_t data_count = cur_u8(fields);

	record->inline_indexes = take_slot(fields, table_count, INLINE_INDEXES_SLOT, 0);
	if (table->format >= GO_1_18)
		record->inline_tree_off =
			take_slot(fields, data_count, INLINE_TREE_SLOT, GO_NO_INLINE_TREE);
}

bool go_record_at(const struct go_table *table, uint32_t index, struct go_record *ret)
{
	if (index >= table->function_count)
		return false;

	size_t width = entry_size(table);
	struct cursor row = index_row(table, index);
	uint64_t entry = cur_uint(&row, width);
	struct cursor fields = part_from(table, table->records_off, cur_uint(&row, width));

	if (cur_uint(&fields, width) != entry)
		return false;

	struct cursor name = part_from(table, table->names_off, cur_u32(&fields));

	*ret = (struct go_record){ .index = index, .inline_tree_off = GO_NO_INLINE_TREE };
	ret->range.start = table->text_vaddr + entry;
	ret->range.end = go_entry_vaddr(table, index + 1);
	ret->name = cur_string(&name);
	cur_take(&fields, 2 * sizeof(uint32_t)); /* size of the arguments, deferred return */
	ret->frame_sizes = cur_u32(&fields);
	ret->files = cur_u32(&fields);
	ret->lines = cur_u32(&fields);
	if (table->format >= GO_1_16)
		read_later_fields(table, &fields, ret);
	ret->end_off = table->bytes.len - fields.left;
	return !fields.failed && !name.failed;
}

bool go_find_record(const struct go_table *table, uint64_t vaddr, struct go_record *ret)
{
	uint32_t low = 0;
	uint32_t high = table->function_count;

	while (high - low > 1) {
		uint32_t middle = low + (high - low) / 2;

		if (go_entry_vaddr(table, middle) <= vaddr)
			low = middle;
		else
			high = middle;
	}
	return go_record_at(table, low, ret) && vaddr >= ret->range.start && vaddr < ret->range.end;
}

/* The first format has one list of files, whose offset follows the index. It starts with its
 * length. */
static struct cursor first_format_file(const struct go_table *table, uint32_t number)
{
	struct cursor last_row =
		cur_from(index_row(table, table->function_count), entry_size(table));
	struct cursor list = part_from(table, 0, cur_u32(&last_row));
	struct cursor item = cur_from(list, (uint64_t)number * sizeof(uint32_t));

	if (!number || number >= cur_u32(&list))
		cur_fail(&item);
	return item;
}

const char *go_file_name(const struct go_table *table, const struct go_record *record,
                         uint32_t number)
{
	uint64_t item_off = ((uint64_t)record->first_file + number) * sizeof(uint32_t);
	struct cursor item = table->format == GO_1_2 ? first_format_file(table, number)
	                                             : part_from(table, table->units_off, item_off);
	struct cursor name = part_from(table, table->files_off, cur_u32(&item));

	return item.failed ? "" : cur_string(&name);
}

const char *go_function_name(const struct go_table *table, uint32_t name_off)
{
	struct cursor name = part_from(table, table->names_off, name_off ? name_off - 1 : 0);

	/* An offset into the middle of a name is damage. */
	if (name_off && cur_u8(&name))
		return "";
	return cur_string(&name);
}

struct go_values go_values_of(const struct go_table *table, const struct go_record *record,
                              uint32_t position)
{
	struct go_values values = {
		.pairs = part_from(table, table->values_off, position),
		.range = { record->range.start, record->range.start },
		.limit_vaddr = record->range.end,
		.value = -1,
		.pc_quantum = table->pc_quantum,
	};

	values.pairs.left = min_u64(values.pairs.left, MAX_VALUE_BYTES);
	if (!position)
		cur_fail(&values.pairs);
	return values;
}

bool go_values_next(struct go_values *values)
{
	uint32_t zigzag = (uint32_t)cur_uleb(&values->pairs);

	if (!zigzag && values->has_started)
		cur_fail(&values->pairs);

	uint64_t len = (uint64_t)(uint32_t)cur_uleb(&values->pairs) * values->pc_quantum;
	uint64_t room = values->limit_vaddr - values->range.end;

	/* Each step must advance, so that the function's size bounds the walk. */
	if (values->pairs.failed || !len || !room)
		return false;
	values->has_started = true;
	values->value = (int32_t)((uint32_t)values->value + (uint32_t)zigzag_decode(zigzag));
	values->range.start = values->range.end;
	values->range.end += min_u64(len, room);
	return true;
}

bool go_values_seek(struct go_values *values, uint64_t vaddr)
{
	while (go_values_next(values)) {
		if (vaddr < values->range.end)
			return true;
	}
	return false;
}
