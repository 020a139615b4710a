/* Symbols that are read one at a time, against the bytes that the file was made of. */
#include "check.h"
#include "made_elf.h"

#define MAX_LAZY_NAME 4096

static void put_random_names(struct buffer *names, size_t bytes)
{
	while (names->len < bytes) {
		for (uint64_t len = test_random_below(test_random_below(20) ? 400 : 6000); len;
		     len--)
			buffer_put_byte(names, (uint8_t)('a' + test_random_below(26)));
		buffer_put_byte(names, 0);
	}
}

static void check_lazy_table(size_t count, size_t name_bytes)
{
	auto_made_elf struct made_elf made;
	auto_buffer struct buffer names = { 0 };
	auto_vec VEC(Elf64_Sym) rows = { 0 };
	auto_elf_symbols struct elf_symbols symbols = { 0 };
	struct elf_symbols_place place = { .count = count };
	struct elf_symbol symbol;
	struct error err;

	put_random_names(&names, name_bytes);
	for (size_t i = 0; i < count; i++)
		vec_push(&rows,
		         (Elf64_Sym){ .st_name = test_random_below(names.len), .st_value = i });
	made_init(&made);
	place.off = made_put(&made, cur_make(rows.items, count * sizeof(Elf64_Sym)));
	place.names_off = made_put(&made, buffer_cursor(&names));
	place.names_size = names.len;
	elf_symbols_init_lazily(&symbols, made_open(&made), place);
	for (size_t round = 0; round < 5000; round++) {
		size_t index = round % 50 ? test_random_below(count) : count - 1;
		const char *want = (const char *)names.bytes + rows.items[index].st_name;

		CHECK_EQ(elf_symbols_get(&symbols, index, &symbol, &err), 0);
		CHECK_EQ(symbol.vaddr, index);
		CHECK_TEXT(symbol.name, strlen(want) > MAX_LAZY_NAME ? "" : want);
	}
}

TEST(lazy_symbols_are_right_in_small_and_large_tables)
{
	check_lazy_table(1000, 50 * KIB);
	check_lazy_table(20001, 500 * KIB);
}
