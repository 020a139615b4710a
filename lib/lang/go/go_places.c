/* Source lines from Go's table. A function's tables give, for each address, the innermost file and
 * line, and an index into its tree of inlined calls, or -1. Each call names the inlined function
 * and an address that stands for the call itself, where the same tables describe the caller. */
#include "lang/go/go_file.h"
#include "lang/go/go_record.h"
#include "lang/go/go_table.h"

#define MAX_INLINE_DEPTH 256
#define TREES_CHECKED 64

struct inlined_call {
	const char *name;
	uint64_t call_vaddr;
};

static int32_t value_at(const struct go_table *table, const struct go_record *record,
                        uint32_t position, uint64_t vaddr)
{
	struct go_values values = go_values_of(table, record, position);

	return go_values_seek(&values, vaddr) ? values.value : -1;
}

static size_t call_size(const struct go_table *table)
{
	return table->format >= GO_1_20 ? 16 : 20;
}

static bool read_call(const struct go_table *table, const struct go_record *record, int32_t index,
                      struct inlined_call *ret)
{
	struct cursor call = cur_from(buffer_cursor(&table->inline_trees), record->inline_tree_off);

	cur_take(&call, (uint64_t)index * call_size(table));
	cur_take(&call,
	         table->format >= GO_1_20 ? 4 : 12); /* an id; formerly the caller's place too */
	ret->name = go_function_name(table, cur_u32(&call));
	ret->call_vaddr = record->range.start + cur_u32(&call);
	return !call.failed && *ret->name && ret->call_vaddr < record->range.end;
}

/* -1 if the function has no tree. */
static int32_t last_call_index(const struct go_table *table, const struct go_record *record)
{
	struct go_values indexes = go_values_of(table, record, record->inline_indexes);
	int32_t last = -1;

	while (record->inline_tree_off != GO_NO_INLINE_TREE && go_values_next(&indexes)) {
		if (indexes.value > last)
			last = indexes.value;
	}
	return last;
}

/* Up to the end of the last tree. */
static uint64_t size_of_trees(const struct go_table *table)
{
	struct go_record last = { 0 };
	struct go_record record;

	for (uint32_t i = 0; go_record_at(table, i, &record); i++) {
		if (record.inline_indexes && record.inline_tree_off != GO_NO_INLINE_TREE &&
		    record.inline_tree_off >= last.inline_tree_off)
			last = record;
	}
	return last.inline_tree_off +
	       ((uint64_t)last_call_index(table, &last) + 1) * call_size(table);
}

/* Other bytes do not pass for trees: they would have to hold names' offsets, and not be all zero.
 */
static bool are_trees_plausible(const struct go_table *table)
{
	struct inlined_call call;
	struct go_record record;
	bool has_content = false;
	unsigned checked = 0;

	for (uint32_t i = 0; checked < TREES_CHECKED && go_record_at(table, i, &record); i++) {
		int32_t index = last_call_index(table, &record);

		if (index < 0)
			continue;
		if (!read_call(table, &record, index, &call))
			return false;
		has_content |= call.call_vaddr != record.range.start;
		checked++;
	}
	return has_content;
}

void go_table_load_inlines(struct go_table *table, struct elf *elf)
{
	struct error ignored;

	if (table->format < GO_1_18 || table->inline_trees.len)
		return;
	elf_read_sections(elf, &ignored);

	uint64_t vaddr = go_file_find_module(elf, table).function_data_vaddr;

	if (!vaddr || !go_file_read(elf, vaddr, size_of_trees(table), &table->inline_trees) ||
	    !are_trees_plausible(table))
		buffer_deinit(&table->inline_trees);
}

static struct source_place place_at(const struct go_table *table, const struct go_record *record,
                                    uint64_t vaddr)
{
	int32_t file = value_at(table, record, record->files, vaddr);
	int32_t line = value_at(table, record, record->lines, vaddr);

	if (file < 0 || line < 0)
		return (struct source_place){ "", "", 0 };
	return (struct source_place){ "", go_file_name(table, record, (uint32_t)file),
		                      (uint32_t)line };
}

/* Adds the inlined functions, and returns the place in the real one. */
static struct source_place add_inlined(const struct go_table *table, const struct go_record *record,
                                       uint64_t vaddr, place_list *places)
{
	struct inlined_call call;

	for (;;) {
		struct source_place place = place_at(table, record, vaddr);
		int32_t index = value_at(table, record, record->inline_indexes, vaddr);

		if (index < 0)
			return place;
		if (places->len >= MAX_INLINE_DEPTH || !read_call(table, record, index, &call)) {
			vec_push(places, place);
			return (struct source_place){ "", "", 0 };
		}
		place.function = call.name;
		vec_push(places, place);
		vaddr = call.call_vaddr;
	}
}

void go_table_find_places(const struct go_table *table, uint64_t vaddr, place_list *ret)
{
	struct go_record record;

	ret->len = 0;
	if (!go_find_record(table, vaddr, &record) || !*place_at(table, &record, vaddr).file)
		return;

	struct source_place real = add_inlined(table, &record, vaddr, ret);

	/* In the first format, which table tells of inlined code depends on the release. */
	if (table->format >= GO_1_16)
		real.function = record.name;
	vec_push(ret, real);
}
