/* The limits on programs and debug files, at their value and just past it. */
#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include "base/alloc.h"
#include "check.h"
#include "file_tree.h"
#include "image/load_tables.h"
#include "lang/go/go_record.h"
#include "lang/go/go_table.h"
#include "made_elf.h"
#include "symbol/dynamic.h"

#define BYTES_OF(object) cur_make(&(object), sizeof(object))

TEST(limit_entries_of_a_table)
{
	auto_made_elf struct made_elf made;
	struct cursor row;
	struct error err;

	made_init(&made);

	auto_elf_rows struct elf_rows most = elf_rows_at(made_open(&made), 0, 1 << 26, 24);
	auto_elf_rows struct elf_rows more = elf_rows_at(&made.elf, 0, most.count + 1, 24);

	CHECK_EQ(elf_rows_get(&most, most.count - 1, &row, &err), 0);
	CHECK_EQ(elf_rows_get(&more, 0, &row, &err), -1);
	CHECK(strstr(err.text, "more than 67108864 entries"));
}

/* "" if the section is read. */
static const char *refusal_of(struct made_elf *made, const char *name)
{
	static struct error err;
	auto_buffer struct buffer content = { 0 };
	const struct elf *elf = made_open(made);

	return elf_read_section(elf, elf_find_section(elf, name), &content, &err) < 0 ? err.text
	                                                                              : "";
}

TEST(limit_size_of_a_section)
{
	Elf64_Chdr header = { .ch_type = ELFCOMPRESS_ZLIB, .ch_size = 1024 * MIB + 1 };
	auto_made_elf struct made_elf made;

	made_init(&made);
	made_section(&made, "plain", SHT_PROGBITS, MADE_BYTES(""))->sh_size = header.ch_size;
	made_section(&made, "packed", SHT_PROGBITS, BYTES_OF(header))->sh_flags = SHF_COMPRESSED;
	CHECK_TEXT(refusal_of(&made, "plain"), "section plain: it is larger than 1024 MiB");
	CHECK_EQ(made.bytes_read, 0);
	CHECK_TEXT(refusal_of(&made, "packed"), "section packed: it is larger than 1024 MiB");
}

/* Zeros shrink a thousandfold. More of them after the stream make up the packed size. */
static bool inflates(size_t size, size_t packed_size)
{
	Elf64_Chdr header = { .ch_type = ELFCOMPRESS_ZLIB, .ch_size = size };
	auto_free uint8_t *zeros = xcalloc(size, 1);
	auto_free uint8_t *packed = xmalloc(packed_size);
	auto_made_elf struct made_elf made;
	uLongf len = packed_size;

	made_init(&made);

	Elf64_Shdr *section = made_section(&made, "packed", SHT_PROGBITS, BYTES_OF(header));

	CHECK_EQ(compress(packed, &len, zeros, size), Z_OK);
	made_write(&made, section->sh_offset + sizeof(header), cur_make(packed, len));
	section->sh_size += packed_size;
	section->sh_flags = SHF_COMPRESSED;

	const char *refusal = refusal_of(&made, "packed");

	CHECK(!*refusal || strstr(refusal, "more than 256 times"));
	return !*refusal;
}

TEST(limit_inflation)
{
	CHECK(inflates(4 * MIB, 5000));
	CHECK(!inflates(4 * MIB + 1, 5000));
	CHECK(inflates(5 * MIB, 5 * MIB / 256));
	CHECK(!inflates(5 * MIB, 5 * MIB / 256 - 1));
}

/* The note follows `skipped` bytes of another one, in the last of the areas. */
static void add_build_id(struct made_elf *made, unsigned areas, uint32_t skipped, uint32_t len)
{
	Elf64_Nhdr other = { .n_descsz = skipped - sizeof(other) };
	Elf64_Nhdr note = { 4, len, NT_GNU_BUILD_ID };
	uint64_t off = made_put(made, BYTES_OF(other));

	made_write(made, off + skipped, BYTES_OF(note));
	made_write(made, off + skipped + sizeof(note), MADE_BYTES("GNU\0id"));
	while (--areas)
		made_segment(made, PT_NOTE, off, skipped);
	made_segment(made, PT_NOTE, off, skipped + sizeof(note) + 4 + len);
}

static size_t build_id_len(unsigned areas, uint32_t skipped, uint32_t len)
{
	auto_made_elf struct made_elf made;

	made_init(&made);
	add_build_id(&made, areas, skipped, len);
	return made_open(&made)->build_id.len;
}

TEST(limit_notes)
{
	CHECK_EQ(build_id_len(64, 12, 20), 20);
	CHECK_EQ(build_id_len(65, 12, 20), 0);
	CHECK_EQ(build_id_len(1, 64 * KIB - 36, 20), 20);
	CHECK_EQ(build_id_len(1, 64 * KIB - 36, 21), 0);
	CHECK_EQ(build_id_len(1, 12, 63), 63);
	CHECK_EQ(build_id_len(1, 12, 64), 0);
}

TEST(limit_symbols)
{
	struct symtab_builder builder = { 0 };
	struct symtab table;
	struct error err;

	vec_reserve(&builder.entries, 1 << 23);
	builder.entries.len = (1 << 23) - 1; /* never read */
	symtab_add(&builder, (struct symbol_candidate){ .start = 1, .size = 1 },
	           cur_of_text("last"));
	CHECK(!builder.has_overflowed);
	symtab_add(&builder, (struct symbol_candidate){ .start = 2, .size = 1 },
	           cur_of_text("more"));
	CHECK_EQ(symtab_finish(&builder, &table, &err), -1);
	CHECK(strstr(err.text, "more than 8388608 symbols"));
	CHECK(!symtab_find(&table, 1));
}

/* Copies of one function, whose name is `len` bytes long. */
static void add_symbols(struct made_elf *made, uint32_t type, size_t count, size_t len)
{
	Elf64_Sym symbol = { 1, STT_FUNC, 0, MADE_TEXT_INDEX, MADE_CODE_VADDR, 1 };
	auto_buffer struct buffer symbols = { 0 };
	auto_buffer struct buffer names = { 0 };
	uint32_t names_index = made->section_count;

	buffer_put_byte(&names, 0);
	put_copies(&names, MADE_BYTES("f"), len);
	buffer_put_byte(&names, 0);
	put_copies(&symbols, BYTES_OF(symbol), count);
	made_section(made, "names", SHT_STRTAB, buffer_cursor(&names));
	made_section(made, "symbols", type, buffer_cursor(&symbols))->sh_link = names_index;
}

/* 0 if the address has no name. */
static size_t name_len_at(struct made_elf *made, uint64_t vaddr)
{
	struct symtab_builder builder = { 0 };
	struct symtab table;
	struct error err;

	CHECK_EQ(symtab_add_elf(&builder, made_open(made), &err), 0);
	symtab_finish(&builder, &table, &err);

	const struct symbol *symbol = symtab_find(&table, vaddr);
	size_t len = symbol ? strlen(symtab_name(&table, symbol)) : 0;

	symtab_deinit(&table);
	return len;
}

TEST(limit_names_counts_a_shared_one_each_time)
{
	for (size_t excess = 0; excess < 2; excess++) {
		auto_made_elf struct made_elf made;

		made_init(&made);
		add_symbols(&made, SHT_SYMTAB, 512 + excess, MIB);
		CHECK_EQ(name_len_at(&made, MADE_CODE_VADDR), excess ? 0 : MIB);
	}
}

TEST(limit_dynamic_entries)
{
	Elf64_Dyn other = { DT_NEEDED, { 1 } };
	Elf64_Dyn last[] = { { DT_STRSZ, { 2 } }, { DT_PLTGOT, { 3 } } };
	auto_buffer struct buffer entries = { 0 };
	auto_made_elf struct made_elf made;

	put_copies(&entries, BYTES_OF(other), 65535);
	buffer_put(&entries, last, sizeof(last));
	made_init(&made);
	made_segment(&made, PT_DYNAMIC, made_put(&made, buffer_cursor(&entries)), entries.len);
	CHECK_EQ(dynamic_value(made_open(&made), DT_STRSZ), 2);
	CHECK_EQ(dynamic_value(&made.elf, DT_PLTGOT), 0);
}

/* Its one chain starts at symbol 1 and ends with the last word. A filter fills the rest. */
static uint64_t symbols_by_hash(uint32_t words)
{
	uint32_t filter_words = (1 << 24) - 6;
	uint32_t header[] = { 1, 1, filter_words / 2, 0 };
	auto_made_elf struct made_elf made;

	made_init(&made);

	uint64_t off = made_put(&made, BYTES_OF(header));
	Elf64_Dyn entries[] = { { DT_SYMTAB, { 1 } },
		                { DT_STRTAB, { 1 } },
		                { DT_GNU_HASH, { off } } };

	made_write(&made, off + sizeof(header) + filter_words * 4ULL, MADE_BYTES("\1"));
	made_write(&made, off + (words - 1) * 4ULL, MADE_BYTES("\1"));
	made_segment(&made, PT_DYNAMIC, made_put(&made, BYTES_OF(entries)), sizeof(entries));
	return dynamic_find_symbols(made_open(&made)).count;
}

TEST(limit_words_of_a_hash_table)
{
	CHECK_EQ(symbols_by_hash(1 << 24), 2);
	CHECK_EQ(symbols_by_hash((1 << 24) + 1), 0);
}

/* The stub's relocation is in the last of the tables. */
static size_t stub_name_len(uint64_t plt_size, unsigned tables, size_t target_len)
{
	auto_made_elf struct made_elf made;

	made_init(&made);
	add_symbols(&made, SHT_DYNSYM, 1, target_len);

	/* jmp *0(%rip) */
	Elf64_Shdr *plt = made_section(&made, ".plt", SHT_PROGBITS, MADE_BYTES("\xff\x25"));
	Elf64_Rela relocation = { plt->sh_addr + 6, ELF64_R_INFO(0, R_X86_64_JUMP_SLOT), 0 };

	plt->sh_size = plt_size;
	while (--tables)
		made_section(&made, "", SHT_RELA, MADE_BYTES(""))->sh_flags = SHF_ALLOC;
	made_section(&made, "", SHT_RELA, BYTES_OF(relocation))->sh_flags = SHF_ALLOC;
	CHECK_EQ(name_len_at(&made, MADE_CODE_VADDR), target_len);
	return name_len_at(&made, plt->sh_addr);
}

TEST(limit_stubs)
{
	CHECK_EQ(stub_name_len(16 * MIB, 1, 1), strlen("f@plt"));
	CHECK_EQ(stub_name_len(16 * MIB + 1, 1, 1), 0);
	CHECK_EQ(stub_name_len(8, 16, 1), strlen("f@plt"));
	CHECK_EQ(stub_name_len(8, 17, 1), 0);
	CHECK_EQ(stub_name_len(8, 1, 4096), 4096 + strlen("@plt"));
	CHECK_EQ(stub_name_len(8, 1, 4097), 0);
}

/* In Go's first format: `count` functions of one byte, which share a name. */
static Elf64_Shdr *add_go_table(struct made_elf *made, uint64_t count, size_t name_len)
{
	auto_buffer struct buffer table = { 0 };
	uint64_t records_off = 16 + (count + 1) * 16;
	uint64_t record_size = 32;

	buffer_put_uint(&table, 0x08010000fffffffb, 8);
	buffer_put_uint(&table, count, 8);
	for (uint64_t i = 0; i <= count; i++) {
		buffer_put_uint(&table, MADE_CODE_VADDR + i, 8);
		buffer_put_uint(&table, records_off + i * record_size, 8);
	}
	for (uint64_t i = 0; i < count; i++) {
		buffer_put_uint(&table, MADE_CODE_VADDR + i, 8);
		buffer_put_uint(&table, records_off + count * record_size, 8);
		put_copies(&table, MADE_BYTES("\0"), record_size - 16);
	}
	put_copies(&table, MADE_BYTES("f"), name_len);
	buffer_put_byte(&table, 0);
	return made_section(made, ".gopclntab", SHT_PROGBITS, buffer_cursor(&table));
}

static uint32_t go_function_count(struct made_elf *made)
{
	struct go_table table;

	go_table_load(&table, made_open(made));

	uint32_t count = table.function_count;

	go_table_deinit(&table);
	return count;
}

TEST(limit_size_of_gos_table)
{
	auto_made_elf struct made_elf made;

	made_init(&made);

	Elf64_Shdr *section = add_go_table(&made, 3, 1);

	CHECK_EQ(go_function_count(&made), 3);
	section->sh_size = 512 * MIB + 1;
	CHECK_EQ(go_function_count(&made), 0);
	CHECK_EQ(made.bytes_read, 0);
}

TEST(limit_functions_of_gos_table)
{
	uint64_t size = 16 * ((1ULL << 24) + 3);
	auto_free uint64_t *words = xcalloc(size, 1);
	struct go_table table = { .bytes = { (uint8_t *)words, size, size } };

	words[0] = 0x08010000fffffffb;
	words[1] = 1 << 24;
	CHECK(go_read_header(&table));
	words[1]++;
	CHECK(!go_read_header(&table));
}

TEST(go_table_whose_functions_all_share_a_long_name_is_refused)
{
	for (uint32_t count = 2; count <= 3; count++) {
		auto_made_elf struct made_elf made;

		made_init(&made);
		add_go_table(&made, count, 10000);
		CHECK_EQ(go_function_count(&made), count == 2 ? 2 : 0);
	}
}

static size_t code_kept_of(uint64_t size)
{
	auto_made_elf struct made_elf made;
	struct file_identity identity;
	struct image_tables tables;

	made_init(&made);
	made.segments[0].p_filesz = size;
	made_open(&made);
	CHECK_EQ(image_identify(made.fd, &identity), 0);
	image_load_file(&tables, made.fd, &identity, (struct image_request){ .wants_code = true });
	CHECK_EQ(tables.code.len, 1);

	size_t kept = image_code_at(&tables, MADE_CODE_VADDR).left;

	image_tables_deinit(&tables);
	return kept;
}

TEST(limit_code_for_a_branch_trace)
{
	CHECK_EQ(code_kept_of(MIB), MIB);
	CHECK_EQ(code_kept_of(256 * MIB + 1), 0);
}

TEST(limit_file_proved_by_its_crc)
{
	auto_made_elf struct made_elf made;
	uint32_t crc;

	made_init(&made);
	made_open(&made)->source.size = 4096 * MIB + 1;
	CHECK(!debug_file_crc(&made.elf, &crc));
	CHECK_EQ(made.bytes_read, 0);
	made.elf.source.size = MIB;
	CHECK(debug_file_crc(&made.elf, &crc));
}

static bool count_file(void *count, struct elf *elf, const char *where)
{
	(void)elf;
	(void)where;
	++*(size_t *)count;
	return false;
}

TEST(limit_files_in_a_debug_directory)
{
	auto_made_elf struct made_elf made;
	struct tree tree = tree_create();
	char *directory = tree.path;
	struct debug_places places = { .directories = { .items = &directory, .len = 1 } };
	size_t count = 0;

	made_init(&made);
	add_build_id(&made, 1, 12, 20);

	auto_free char *target = xasprintf("/proc/self/fd/%d", made.fd);
	struct debug_query query = { .places = &places,
		                     .home = &(struct ns_home){ .root = -1 },
		                     .container_root = -1,
		                     .path = "gone",
		                     .build_id = made_open(&made)->build_id,
		                     .debuglink = "" };

	CHECK_EQ(symlinkat(target, tree.root, "first"), 0);
	for (int i = 0; i < 4096; i++) {
		auto_free char *name = xasprintf("%d", i);

		CHECK_EQ(linkat(tree.root, "first", tree.root, name, 0), 0);
	}
	debug_files_search(&query, count_file, &count);
	tree_remove(&tree);
	CHECK_EQ(count, 4096);
}

/* The next three would take many minutes if their work grew with the product of their two sizes. */

TEST(elf_finds_a_section_among_many_with_a_long_name)
{
	auto_buffer struct buffer name = { 0 };
	struct elf elf = { 0 };

	put_copies(&name, MADE_BYTES("n"), 32 * MIB);
	for (int i = 0; i < 1 << 18; i++)
		vec_push(&elf.sections,
		         (struct elf_section){ .name = buffer_text(&name), .size = 1 });
	vec_push(&elf.sections, (struct elf_section){ .name = ".zdebug_line", .size = 2 });
	CHECK_EQ(elf_find_section(&elf, ".debug_line")->size, 2);
	CHECK(!elf_find_section(&elf, ".debug_lin"));
	elf_deinit(&elf);
}

TEST(symtab_prefers_a_long_name_to_many_aliases)
{
	struct symbol_candidate candidate = { .start = 1, .size = 1 };
	auto_buffer struct buffer name = { 0 };
	struct symtab_builder builder = { 0 };
	struct symtab table;
	struct error err;

	put_copies(&name, MADE_BYTES("n"), 32 * MIB);
	symtab_add(&builder, candidate, buffer_cursor(&name));
	for (int i = 0; i < 1 << 18; i++)
		symtab_add(&builder, candidate, cur_of_text("alias"));
	CHECK_EQ(symtab_finish(&builder, &table, &err), 0);
	CHECK_EQ(strlen(symtab_name(&table, symtab_find(&table, 1))), name.len);
	symtab_deinit(&table);
}

TEST(symtab_drops_many_labels_behind_deeply_nested_functions)
{
	struct symtab_builder builder = { 0 };
	uint64_t count = 1 << 18;
	struct symtab table;
	struct error err;

	for (uint64_t i = 0; i < 2 * count; i++) {
		struct symbol_candidate candidate = { .start = i,
			                              .size = i < count ? count - i : 0 };

		symtab_add(&builder, candidate, cur_of_text("f"));
	}
	CHECK_EQ(symtab_finish(&builder, &table, &err), 0);
	CHECK_EQ(table.symbols.len, count);
	symtab_deinit(&table);
}
