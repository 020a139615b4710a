#include "symbol/symtab.h"

#include <stdio.h>

#include "check.h"

static void add(struct symtab_builder *builder, uint64_t start, uint64_t size,
                enum symbol_rank rank, const char *name)
{
	struct symbol_candidate candidate = { .start = start, .size = size, .rank = rank };

	symtab_add(builder, candidate, cur_of_text(name));
}

static void check_winner(const char *winner, enum symbol_rank winner_rank, const char *loser,
                         enum symbol_rank loser_rank)
{
	for (int is_first = 0; is_first < 2; is_first++) {
		struct symtab_builder builder = { 0 };
		struct symtab table;
		struct error err;

		add(&builder, 16, 8, is_first ? winner_rank : loser_rank,
		    is_first ? winner : loser);
		add(&builder, 16, 8, is_first ? loser_rank : winner_rank,
		    is_first ? loser : winner);
		CHECK_EQ(symtab_finish(&builder, &table, &err), 0);
		CHECK_EQ(table.symbols.len, 1);
		CHECK_TEXT(symtab_name(&table, symtab_find(&table, 16)), winner);
		symtab_deinit(&table);
	}
}

TEST(symtab_chooses_among_aliases)
{
	check_winner("__a", SYMBOL_LOCAL, "weak", SYMBOL_WEAK);
	check_winner("__a", SYMBOL_GLOBAL, "local", SYMBOL_LOCAL);
	check_winner("_a", SYMBOL_GLOBAL, "__longer", SYMBOL_GLOBAL);
	check_winner("longer", SYMBOL_GLOBAL, "a", SYMBOL_GLOBAL);
}

/* Of those that cover the address: the last to start, then the shortest. */
static const struct symbol *innermost(const struct symbol *all, size_t count, uint64_t address)
{
	const struct symbol *best = NULL;

	for (const struct symbol *one = all; one < all + count; one++) {
		if (address < one->start || address >= one->start + one->size)
			continue;
		if (!best || one->start > best->start ||
		    (one->start == best->start && one->size < best->size))
			best = one;
	}
	return best;
}

static void check_random_table(void)
{
	struct symtab_builder builder = { 0 };
	struct symbol all[20];
	size_t count = test_random_below(20);
	struct symtab table;
	struct error err;
	char name[64];

	for (size_t i = 0; i < count; i++) {
		all[i].start = test_random_below(100);
		all[i].size = (uint32_t)test_random_below(30);
		snprintf(name, sizeof(name), "%u+%u", (unsigned)all[i].start, all[i].size);
		add(&builder, all[i].start, all[i].size, SYMBOL_GLOBAL, name);
	}
	CHECK_EQ(symtab_finish(&builder, &table, &err), 0);
	for (uint64_t address = 0; address < 140; address++) {
		const struct symbol *want = innermost(all, count, address);
		const struct symbol *got = symtab_find(&table, address);

		CHECK_EQ(!got, !want);
		if (!got || !want)
			continue;
		snprintf(name, sizeof(name), "%u+%u", (unsigned)want->start, want->size);
		CHECK_TEXT(symtab_name(&table, got), name);
	}
	symtab_deinit(&table);
}

TEST(symtab_finds_the_innermost_function)
{
	for (int round = 0; round < 500; round++)
		check_random_table();
}

static void add_unless_skipped(struct symtab_builder *builder, struct symbol_candidate candidate,
                               const char *name)
{
	if (!symtab_skip(builder, candidate))
		symtab_add(builder, candidate, cur_of_text(name));
}

static const char *name_or_none(const struct symtab *table, uint64_t address)
{
	const struct symbol *symbol = symtab_find(table, address);

	return symbol ? symtab_name(table, symbol) : "";
}

TEST(symtab_for_a_few_addresses_agrees_with_the_whole_table)
{
	for (int round = 0; round < 2000; round++) {
		wanted_list wanted = { 0 };
		struct symtab_builder builders[2] = { { .wanted = &wanted } };
		struct symtab tables[2];
		struct error err;

		for (uint64_t address = 1; address < 300; address += 1 + test_random_below(100))
			vec_push(&wanted, (struct wanted_address){ .address = address });
		for (int i = 0; i < 20; i++) {
			struct symbol_candidate candidate = { .start = 1 + test_random_below(300),
				                              .is_open_ended = i % 4 == 0 };
			const char name[] = { (char)('a' + i), 0 };

			candidate.size = candidate.is_open_ended ? 1000 : test_random_below(20);
			add_unless_skipped(&builders[0], candidate, name);
			add_unless_skipped(&builders[1], candidate, name);
		}
		CHECK_EQ(symtab_finish(&builders[0], &tables[0], &err), 0);
		CHECK_EQ(symtab_finish(&builders[1], &tables[1], &err), 0);
		vec_each(one, &wanted)
			CHECK_TEXT(name_or_none(&tables[0], one->address),
			           name_or_none(&tables[1], one->address));
		symtab_deinit(&tables[0]);
		symtab_deinit(&tables[1]);
		vec_free(&wanted);
	}
}

/* Aliases of one rank and length are told apart only by the order in which they were added. */
TEST(symtab_is_the_same_however_often_it_was_settled)
{
	for (int round = 0; round < 1000; round++) {
		struct symtab_builder builders[2] = { 0 };
		struct symtab tables[2];
		struct error err;

		for (int i = 0; i < 26; i++) {
			struct symbol_candidate candidate = { .start = test_random_below(12),
				                              .size = test_random_below(3),
				                              .is_open_ended = i % 5 == 0 };
			const char name[] = { (char)('a' + i), 0 };

			symtab_add(&builders[0], candidate, cur_of_text(name));
			symtab_add(&builders[1], candidate, cur_of_text(name));
			if (!test_random_below(6))
				symtab_settle(&builders[0]);
		}
		CHECK_EQ(symtab_finish(&builders[0], &tables[0], &err), 0);
		CHECK_EQ(symtab_finish(&builders[1], &tables[1], &err), 0);
		for (uint64_t address = 0; address < 16; address++)
			CHECK_TEXT(name_or_none(&tables[0], address),
			           name_or_none(&tables[1], address));
		symtab_deinit(&tables[0]);
		symtab_deinit(&tables[1]);
	}
}

TEST(symtab_finds_the_first_of_several_names_that_it_has)
{
	static const char *const names[] = { "absent", "second", "first", "third" };
	struct symtab_builder builder = { 0 };
	struct symtab table;
	struct error err;
	size_t which;

	add(&builder, 10, 1, SYMBOL_GLOBAL, "first");
	add(&builder, 20, 1, SYMBOL_GLOBAL, "second");
	add(&builder, 30, 1, SYMBOL_GLOBAL, "third");
	add(&builder, 40, 1, SYMBOL_GLOBAL, "absentee");
	CHECK_EQ(symtab_finish(&builder, &table, &err), 0);
	CHECK(symtab_find_named(&table, names, 4, &which) == symtab_find(&table, 20));
	CHECK_EQ(which, 1);
	CHECK(!symtab_find_named(&table, names, 1, &which));
	symtab_deinit(&table);
}
