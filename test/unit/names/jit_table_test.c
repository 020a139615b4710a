#include "lang/jit/jit_table.h"

#include "base/alloc.h"
#include "check.h"

#define NOW 1000
#define auto_table __attribute__((cleanup(jit_table_deinit)))

static const char *name_at(const struct jit_table *table, uint64_t pc, uint64_t time)
{
	const struct jit_code *code = jit_table_find(table, pc, time);

	return code ? jit_table_name(table, code) : "(none)";
}

TEST(jit_map_takes_prefixes_spaces_and_crlf)
{
	auto_table struct jit_table table = { 0 };

	jit_table_add_map(&table, cur_of_text("0x0ff0 0x20 int A.b(int, int)\r\nnonsense\n"
	                                      "2000 10 old\n2008 4 new\n3000 10\n40g0 10 bad\n"));
	CHECK_TEXT(name_at(&table, 0xfef, 0), "(none)");
	CHECK_TEXT(name_at(&table, 0xff0, 0), "int A.b(int, int)");
	CHECK_TEXT(name_at(&table, 0x100f, 0), "int A.b(int, int)");
	CHECK_TEXT(name_at(&table, 0x1010, 0), "(none)");
	CHECK_TEXT(name_at(&table, 0x2008, 0), "new");
	CHECK_TEXT(name_at(&table, 0x3000, 0), "(none)");
	CHECK_TEXT(name_at(&table, 0x40, 0), "(none)");
}

TEST(jit_map_leaves_an_unfinished_line)
{
	auto_table struct jit_table table = { 0 };

	CHECK_EQ(jit_table_add_map(&table, cur_of_text("10 1 a\n20 1 hal")), 7);
	CHECK_TEXT(name_at(&table, 0x20, 0), "(none)");
	CHECK_EQ(jit_table_add_map(&table, cur_of_text("20 1 half\n")), 10);
	CHECK_TEXT(name_at(&table, 0x20, 0), "half");
}

static void put_words(struct buffer *dump, const uint64_t *words, size_t count)
{
	buffer_put(dump, words, count * sizeof(*words));
}

static void put_load(struct buffer *dump, uint64_t time, uint64_t pc, const char *name)
{
	const size_t code_bytes = 2000;
	uint64_t size = 56 + strlen(name) + 1 + code_bytes;

	put_words(dump, (uint64_t[]){ size << 32, time, 0, pc, pc, code_bytes, 0 }, 7);
	buffer_put(dump, name, strlen(name) + 1);
	for (size_t i = 0; i < code_bytes; i++)
		buffer_put_byte(dump, 0x90);
}

static void put_dump(struct buffer *dump)
{
	put_words(dump, (uint64_t[]){ 0x14A695444, 40, 0, 0, 0 }, 5);
	put_load(dump, 100, 0x1000, "first");
	put_words(dump, (uint64_t[]){ 64ULL << 32 | 1, 150, 0, 0x8000, 0x1000, 0x8000, 16, 0 }, 8);
	put_load(dump, 200, 0x1000, "second");
}

TEST(jit_dump_has_times_and_moves_wherever_it_is_cut)
{
	auto_buffer struct buffer dump = { 0 };

	put_dump(&dump);
	for (size_t cut = 0; cut <= dump.len; cut++) {
		auto_table struct jit_table table = { 0 };
		uint64_t done = jit_table_add_dump(&table, cur_make(dump.bytes, cut), NOW);

		done += jit_table_add_dump(&table, cur_from(buffer_cursor(&dump), done), NOW);
		CHECK_EQ(done, dump.len);
		CHECK_TEXT(name_at(&table, 0x1000, 99), "(none)");
		CHECK_TEXT(name_at(&table, 0x1000, 199), "first");
		CHECK_TEXT(name_at(&table, 0x1000, 200), "second");
		CHECK_TEXT(name_at(&table, 0x800f, 150), "first");
	}
}

TEST(jit_parsers_survive_mutation)
{
	for (int round = 0; round < 2000; round++) {
		auto_table struct jit_table table = { 0 };
		auto_buffer struct buffer file = { 0 };
		bool is_dump = round % 2;

		if (is_dump)
			put_dump(&file);
		else
			buffer_put_text(&file,
			                "1000 ffff a\r\nffffffffffffff00 ff b\n0x1000 0x8 c\n");
		for (int i = 0; i < 3; i++)
			file.bytes[test_random_below(is_dump ? 110 : file.len)] =
				(uint8_t)test_random();

		auto_free uint8_t *exact = xmemdup(file.bytes, file.len);

		if (is_dump)
			jit_table_add_dump(&table, cur_make(exact, file.len), NOW);
		else
			CHECK(jit_table_add_map(&table, cur_make(exact, file.len)) <= file.len);

		const struct jit_code *code = jit_table_find(&table, 0x1004, NOW);

		CHECK(!code || (code->start_pc <= 0x1004 && *jit_table_name(&table, code)));
	}
}
