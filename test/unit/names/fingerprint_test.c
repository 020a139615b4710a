#include "elf/fingerprint.h"

#include <stddef.h>

#include "check.h"

#define STRINGS "\0.text\0.strtab\0work@@V1\0alias"
#define NAME_TEXT 1
#define NAME_STRTAB 7
#define NAME_WORK 15
#define NAME_ALIAS 24
#define WORK_VADDR 0x5000

enum {
	NO_SECTION,
	TEXT,
	STRTAB,
	SYMTAB,
	SECTION_COUNT
};

struct program {
	Elf64_Ehdr header;
	uint8_t code[8];
	Elf64_Sym symbols[2];
	char strings[sizeof(STRINGS)];
	Elf64_Shdr sections[SECTION_COUNT];
};

#define PLACE(field)                                                                               \
	.sh_offset = offsetof(struct program, field),                                              \
	.sh_size = sizeof(((struct program *)0)->field)

/* It has one function. */
static struct program make_program(uint32_t name, uint8_t binding)
{
	return (struct program){
		.header = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64,
		                         ELFDATA2LSB },
		            .e_shoff = offsetof(struct program, sections),
		            .e_shentsize = sizeof(Elf64_Shdr),
		            .e_shnum = SECTION_COUNT,
		            .e_shstrndx = STRTAB },
		.code = "12345678",
		.symbols[1] = { name, (uint8_t)ELF64_ST_INFO(binding, STT_FUNC), 0, TEXT,
		                WORK_VADDR, 8 },
		.strings = STRINGS,
		.sections[TEXT] = { NAME_TEXT, SHT_PROGBITS, SHF_EXECINSTR, WORK_VADDR,
		                    PLACE(code) },
		.sections[STRTAB] = { NAME_STRTAB, SHT_STRTAB, PLACE(strings) },
		.sections[SYMTAB] = { 0, SHT_SYMTAB, PLACE(symbols), .sh_link = STRTAB },
	};
}

static struct fingerprint fingerprint_of_program(struct program program)
{
	struct error err;
	struct elf elf;

	CHECK_EQ(elf_init(&elf, elf_source_of_memory(&program, sizeof(program)), &err), 0);

	struct fingerprint fingerprint = fingerprint_of(&elf);

	elf_deinit(&elf);
	return fingerprint;
}

static bool is_refused(struct program program, const char *known_name, bool is_local)
{
	auto_evidence struct evidence evidence = { 0 };
	struct error err;
	struct elf elf;

	CHECK_EQ(elf_init(&elf, elf_source_of_memory(&program, sizeof(program)), &err), 0);
	evidence_add_function(&evidence, WORK_VADDR, cur_of_text(known_name), is_local);

	bool result = evidence_against(&evidence, &elf) != NULL;

	elf_deinit(&elf);
	return result;
}

/* Recordings store them. The values are those of Python's zlib, by docs/format.md. */
TEST(fingerprint_sums_never_change)
{
	struct fingerprint found = fingerprint_of_program(make_program(NAME_WORK, STB_GLOBAL));

	CHECK_EQ(found.layout, 0xb1c7b4d2);
	CHECK_EQ(found.code, 0x9ae0daaf);
	CHECK_EQ(found.dwarf, 0);
}

TEST(fingerprint_of_garbled_sections_is_unknown)
{
	struct program program = make_program(NAME_WORK, STB_GLOBAL);

	program.sections[STRTAB].sh_name = NAME_ALIAS;
	CHECK_EQ(fingerprint_of_program(program).layout, 0);
}

TEST(fingerprint_names_must_agree_but_for_versions_and_stubs)
{
	CHECK(is_refused(make_program(NAME_WORK, STB_GLOBAL), "other", false));
	CHECK(is_refused(make_program(NAME_WORK, STB_LOCAL), "other", true));
	CHECK(!is_refused(make_program(NAME_WORK, STB_GLOBAL), "work", false));
	CHECK(!is_refused(make_program(NAME_ALIAS, STB_LOCAL), "puts@plt", false));
}

TEST(fingerprint_allows_for_the_alias_that_strip_leaves)
{
	CHECK(!is_refused(make_program(NAME_ALIAS, STB_WEAK), "work", false));
	CHECK(!is_refused(make_program(NAME_ALIAS, STB_GLOBAL), "work", true));
}

TEST(go_build_id_counts_only_in_the_go_commands_form)
{
	char id[] = "AAAAAAAAAAAAAAAAAAAA/AAAAAAAAAAAAAAAAAAAA/AAAAAAAAAAAAAAAA-_-_/"
		    "AAECAwQFBgcICQoLDA0O";
	struct build_id key = build_id_of_any_text(id);
	char text[BUILD_ID_TEXT_SIZE];

	CHECK(strcmp(build_id_text(&key, text), "0000fbffbf000102030405060708090a0b0c0d0e") == 0);
	CHECK_EQ(build_id_of_go(cur_of_text("redacted")).len, 0);
	for (size_t i = 0; i < GO_ID_LEN; i++) {
		char kept = id[i];

		id[i] = kept == '/' ? 'A' : '/';
		CHECK_EQ(build_id_of_go(cur_of_text(id)).len, 0);
		id[i] = kept;
	}
}
