/* The builder and the lookup. Entries are sorted by start, and at one start the sized come first,
 * longest first. Of entries with one extent only the best name stays. Functions can nest, so an
 * inner one links to the one around it, and a lookup that falls behind it follows the links. */
#include "symbol/symtab.h"

#include <zlib.h>

#include "base/alloc.h"
#include "base/number.h"
#include "base/sort.h"

#define MAX_ENTRIES (1U << 23)
#define MAX_EXPECTED (1U << 19)
#define MAX_NAME_BYTES (512 * MIB)
#define NAMES_AHEAD 16
#define CHECKSUM_NAMES 4096
#define CHECKSUM_NAME_BYTES 256

static uint32_t keep_name(struct buffer *names, struct cursor name)
{
	size_t at = (uintptr_t)name.at - (uintptr_t)names->bytes;

	if (at >= names->len) {
		at = names->len;
		memcpy(buffer_room(names, name.left + 1), name.at, name.left);
		names->len += name.left + 1;
	}
	names->bytes[at + name.left] = '\0';
	return (uint32_t)at;
}

void symtab_expect(struct symtab_builder *builder, uint64_t entries, size_t name_bytes)
{
	vec_reserve(&builder->entries, builder->entries.len + min_u64(entries, MAX_EXPECTED));
	if (name_bytes)
		buffer_room(&builder->names, name_bytes);
}

bool symtab_take_strings(struct symtab_builder *builder, const struct buffer *strings)
{
	if (builder->names.bytes || builder->wanted || !strings->len || strings->bytes[0] ||
	    strings->len > MAX_NAME_BYTES / 2)
		return false;
	builder->names = *strings;
	builder->names.len++;
	return true;
}

void symtab_add(struct symtab_builder *builder, struct symbol_candidate candidate,
                struct cursor name)
{
	struct symtab_entry entry = { .symbol.start = candidate.start, .is_open_ended = true };

	builder->name_bytes += name.left;
	if (builder->entries.len >= MAX_ENTRIES || builder->name_bytes > MAX_NAME_BYTES) {
		builder->has_overflowed = true;
		return;
	}
	/* Offset 0 is the empty name. */
	if (!builder->names.len)
		buffer_put_byte(&builder->names, 0);
	if (name.left && candidate.size && candidate.size <= UINT32_MAX &&
	    candidate.size <= UINT64_MAX - candidate.start) {
		entry.symbol.size = (uint32_t)candidate.size;
		entry.symbol.name_at = keep_name(&builder->names, name);
		entry.rank = (uint8_t)candidate.rank;
		entry.is_open_ended = candidate.is_open_ended;
		entry.is_resolver = candidate.is_resolver;
		entry.is_label = candidate.is_label;
	}
	vec_push(&builder->entries, entry);
}

void symtab_builder_deinit(struct symtab_builder *builder)
{
	vec_free(&builder->entries);
	buffer_deinit(&builder->names);
	*builder = (struct symtab_builder){ 0 };
}

static int compare_extents(const void *left, const void *right, void *context)
{
	const struct symtab_entry *a = left;
	const struct symtab_entry *b = right;

	(void)context;
	if (a->symbol.start != b->symbol.start)
		return compare_u64(a->symbol.start, b->symbol.start);
	if (a->is_open_ended != b->is_open_ended)
		return a->is_open_ended ? 1 : -1;
	return compare_u64(b->symbol.size, a->symbol.size);
}

/* Merges from the back, so that only the new entries need a copy. They go after their equals. */
static void merge_new_entries(struct symtab_builder *builder)
{
	struct symtab_entry *entries = builder->entries.items;
	size_t old_left = builder->settled_count;
	size_t new_left = builder->entries.len - old_left;
	auto_free struct symtab_entry *added =
		xmemdup(entries + old_left, new_left * sizeof(*entries));

	while (new_left) {
		struct symtab_entry *place = &entries[old_left + new_left - 1];

		if (old_left &&
		    compare_extents(&entries[old_left - 1], &added[new_left - 1], NULL) > 0)
			*place = entries[--old_left];
		else
			*place = added[--new_left];
	}
}

void symtab_settle(struct symtab_builder *builder)
{
	size_t settled = builder->settled_count;

	if (settled == builder->entries.len)
		return;
	sort_by_first_word(builder->entries.items + settled, builder->entries.len - settled,
	                   vec_item_size(&builder->entries), compare_extents);
	if (settled)
		merge_new_entries(builder);
	builder->settled_count = builder->entries.len;
}

static int compare_for_search(const void *a, const void *b)
{
	return compare_extents(a, b, NULL);
}

bool symtab_is_settled(const struct symtab_builder *builder, uint64_t start, uint64_t size)
{
	struct symtab_entry wanted = { .symbol = { .start = start, .size = (uint32_t)size } };

	return builder->settled_count &&
	       bsearch(&wanted, builder->entries.items, builder->settled_count, sizeof(wanted),
	               compare_for_search);
}

static const char *entry_name(const struct symtab_builder *builder,
                              const struct symtab_entry *entry)
{
	return (const char *)builder->names.bytes + entry->symbol.name_at;
}

static size_t leading_underscores(const char *name)
{
	size_t count = 0;

	while (name[count] == '_')
		count++;
	return count;
}

static bool is_better_alias(const struct symtab_builder *builder, const struct symtab_entry *a,
                            const struct symtab_entry *b)
{
	if (a->rank != b->rank)
		return a->rank < b->rank;

	const char *a_name = entry_name(builder, a);
	const char *b_name = entry_name(builder, b);
	size_t a_underscores = leading_underscores(a_name);
	size_t b_underscores = leading_underscores(b_name);

	if (a_underscores != b_underscores)
		return a_underscores < b_underscores;

	/* b is the best so far. It meets every alias, so it is not measured to its end. */
	size_t a_len = strlen(a_name);

	return strnlen(b_name, a_len) < a_len;
}

/* Steps *at over the entries that share one extent, and returns the best. */
static const struct symtab_entry *take_aliases(const struct symtab_builder *builder, size_t *at)
{
	const struct symtab_entry *entries = builder->entries.items;
	const struct symtab_entry *best = &entries[(*at)++];

	for (; *at < builder->entries.len && !compare_extents(best, &entries[*at], NULL); (*at)++) {
		if (is_better_alias(builder, &entries[*at], best))
			best = &entries[*at];
	}
	return best;
}

/* Steps *at over what is left at `start`, and returns how far off the next entry is. */
static uint64_t take_gap(const struct symtab_builder *builder, uint64_t start, size_t *at)
{
	for (; *at < builder->entries.len; (*at)++) {
		if (builder->entries.items[*at].symbol.start != start)
			return builder->entries.items[*at].symbol.start - start;
	}
	return UINT64_MAX;
}

/* `link` is 1 + the index of the last symbol that starts at or before the address. */
static uint32_t find_covering(const struct symtab *table, uint32_t link, uint64_t address)
{
	while (link) {
		const struct symbol *symbol = &table->symbols.items[link - 1];

		if (address - symbol->start < symbol->size)
			break;

		size_t count = vec_count_up_to(&table->nested, inner, link);
		const struct nesting *nesting = count ? &table->nested.items[count - 1] : NULL;

		link = nesting && nesting->inner == link ? nesting->outer : 0;
	}
	return link;
}

/* A symbol is smaller than an entry, so the symbols overwrite the entries that have been read. */
static void fill_table(struct symtab_builder *builder, struct symtab *table)
{
	uint32_t outer = 0;

	table->symbols.items = (struct symbol *)builder->entries.items;
	for (size_t at = 0; at < builder->entries.len;) {
		const struct symtab_entry *entry = take_aliases(builder, &at);
		struct symbol symbol = entry->symbol;

		outer = find_covering(table, outer, symbol.start);
		if (entry->is_open_ended)
			symbol.size = (uint32_t)min_u64(symbol.size,
			                                take_gap(builder, symbol.start, &at));
		/* A label inside a function of known size is part of that function. */
		if (!symbol.size || (entry->is_open_ended && outer))
			continue;
		table->symbols.items[table->symbols.len++] = symbol;
		if (outer)
			vec_push(&table->nested, (struct nesting){ table->symbols.len, outer });
		outer = (uint32_t)table->symbols.len;
	}
	builder->entries.items = NULL;
	(void)vec_shrink(&table->symbols);
}

bool symtab_skip(struct symtab_builder *builder, struct symbol_candidate candidate)
{
	wanted_list *wanted = builder->wanted;
	size_t low = 0;

	/* An IFUNC's resolver is kept even if it is not wanted itself, because it gives its name to
	 * the PLT stubs that lead to it. */
	if (!wanted || candidate.is_resolver)
		return false;
	for (size_t high = wanted->len; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (wanted->items[middle].address < candidate.start)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == wanted->len)
		return true;

	struct wanted_address *next = &wanted->items[low];

	if (next->address - candidate.start < candidate.size)
		return false;
	next->skipped_end = max_u64(next->skipped_end, candidate.start + candidate.size);
	return true;
}

/* A skipped symbol must still end an open-ended one before it or inside it. */
static void add_skipped_bounds(struct symtab_builder *builder)
{
	vec_each(wanted, builder->wanted) {
		if (wanted->skipped_end)
			symtab_add(builder,
			           (struct symbol_candidate){ .start = wanted->skipped_end },
			           cur_of_text(""));
	}
}

int symtab_finish(struct symtab_builder *builder, struct symtab *ret, struct error *err)
{
	*ret = (struct symtab){ 0 };
	if (builder->has_overflowed) {
		symtab_builder_deinit(builder);
		return err_set(err, 0, "more than %u symbols or %llu MiB of names", MAX_ENTRIES,
		               MAX_NAME_BYTES / MIB);
	}
	ret->is_full = builder->is_full;
	if (builder->wanted)
		add_skipped_bounds(builder);
	if (builder->entries.len) {
		symtab_settle(builder);
		fill_table(builder, ret);
		ret->names = builder->names;
		builder->names = (struct buffer){ 0 };
	}
	symtab_builder_deinit(builder);
	return 0;
}

const struct symbol *symtab_find(const struct symtab *table, uint64_t address)
{
	size_t count = vec_count_up_to(&table->symbols, start, address);
	uint32_t link = find_covering(table, (uint32_t)count, address);

	return link ? &table->symbols.items[link - 1] : NULL;
}

const char *symtab_name(const struct symtab *table, const struct symbol *symbol)
{
	return (const char *)table->names.bytes + symbol->name_at;
}

/* The names lie in another order than the symbols, so the time goes into waiting for memory. */
const struct symbol *symtab_find_named(const struct symtab *table, const char *const *names,
                                       size_t count, size_t *ret_which)
{
	const struct symbol *found = NULL;

	vec_each(symbol, &table->symbols) {
		const char *name = symtab_name(table, symbol);

		if (symbol + NAMES_AHEAD < table->symbols.items + table->symbols.len)
			__builtin_prefetch(symtab_name(table, symbol + NAMES_AHEAD));
		for (size_t i = 0; i < count; i++) {
			if (name[0] == names[i][0] && strcmp(name, names[i]) == 0) {
				found = symbol;
				*ret_which = count = i;
			}
		}
	}
	return found;
}

uint32_t symtab_checksum(const struct symtab *table)
{
	uLong crc = 0;

	for (size_t i = 0; i < table->symbols.len; i += table->symbols.len / CHECKSUM_NAMES + 1) {
		const char *name = symtab_name(table, &table->symbols.items[i]);

		crc = crc32(crc, (const Bytef *)name, (uInt)strnlen(name, CHECKSUM_NAME_BYTES));
	}
	return crc ? (uint32_t)crc : 1;
}

size_t symtab_bytes(const struct symtab *table)
{
	return table->symbols.len * sizeof(struct symbol) +
	       table->nested.len * sizeof(struct nesting) + table->names.len;
}

void symtab_deinit(struct symtab *table)
{
	vec_free(&table->symbols);
	vec_free(&table->nested);
	buffer_deinit(&table->names);
	table->is_full = false;
}
