#include <stddef.h>

#include "base/alloc.h"
#include "check.h"
#include "symbol/symtab.h"

#define STRINGS "\0.plt\0work@@V1\0puts"
#define NAME_PLT 1
#define NAME_WORK 6
#define NAME_PUTS 15
#define WORK_VADDR 0x5000
#define SLOT_VADDR 0x6000

enum {
	NO_SECTION,
	STRTAB,
	DYNSYM,
	PLT,
	RELA,
	SECTION_COUNT
};

/* A small shared library. Its addresses equal its offsets. */
struct library {
	Elf64_Ehdr header;
	Elf64_Phdr segments[3];
	Elf64_Nhdr note;
	char note_text[8];
	Elf64_Dyn dynamic[5];
	uint32_t gnu_hash[8];
	Elf64_Sym symbols[3];
	char strings[sizeof(STRINGS)];
	struct __attribute__((packed)) {
		uint8_t jump[2];
		uint32_t distance;
		uint8_t padding[2];
	} stub;
	Elf64_Rela relocation;
	Elf64_Shdr sections[SECTION_COUNT];
};

#define AT(field) offsetof(struct library, field)
#define SIZE(field) sizeof(((struct library *)NULL)->field)
#define SECTION(field) .sh_addr = AT(field), .sh_offset = AT(field), .sh_size = SIZE(field)

static const struct library library = {
	.header = { .e_ident = ELFMAG "\2\1\1",
	            .e_machine = EM_X86_64,
	            .e_phoff = AT(segments),
	            .e_phentsize = sizeof(Elf64_Phdr),
	            .e_phnum = 3,
	            .e_shoff = AT(sections),
	            .e_shentsize = sizeof(Elf64_Shdr),
	            .e_shnum = SECTION_COUNT,
	            .e_shstrndx = STRTAB },
	.segments = { { .p_type = PT_LOAD, .p_filesz = AT(sections) },
	              { .p_type = PT_NOTE, .p_offset = AT(note), .p_filesz = SIZE(note) + 8 },
	              { .p_type = PT_DYNAMIC,
	                .p_offset = AT(dynamic),
	                .p_filesz = SIZE(dynamic) } },
	.note = { 4, 3, NT_GNU_BUILD_ID },
	.note_text = "GNU\0\x12\x34\x56",
	.dynamic = { { DT_SYMTAB, { AT(symbols) } },
	             { DT_STRTAB, { AT(strings) } },
	             { DT_STRSZ, { SIZE(strings) } },
	             { DT_GNU_HASH, { AT(gnu_hash) } } },
	.gnu_hash = { 1, 2, 1, 0, 0, 0, 2, 1 },
	.symbols = { [1] = { .st_name = NAME_PUTS, .st_info = STT_FUNC },
	             [2] = { NAME_WORK, STT_FUNC, 0, PLT, WORK_VADDR, 16 } },
	.strings = STRINGS,
	.stub = { { 0xff, 0x25 }, SLOT_VADDR - AT(stub.padding), { 0x66, 0x90 } },
	.relocation = { SLOT_VADDR, ELF64_R_INFO(1, R_X86_64_GLOB_DAT), 0 },
	.sections = { [STRTAB] = { .sh_type = SHT_STRTAB, SECTION(strings) },
	              [DYNSYM] = { .sh_type = SHT_DYNSYM, .sh_link = STRTAB, SECTION(symbols) },
	              [PLT] = { .sh_name = NAME_PLT, .sh_type = SHT_PROGBITS, SECTION(stub) },
	              [RELA] = { .sh_type = SHT_RELA,
	                         .sh_flags = SHF_ALLOC,
	                         SECTION(relocation) } },
};

/* The name at an address: "" if there is none, "error" if the file is refused. */
static const char *name_in(const void *bytes, size_t len, uint64_t vaddr)
{
	static char name[sizeof(library)];
	auto_free void *copy = xmemdup(bytes, len);
	auto_symtab_builder struct symtab_builder builder = { 0 };
	struct symtab table = { 0 };
	struct error err;
	struct elf elf;

	if (elf_init(&elf, elf_source_of_memory(copy, len), &err) < 0)
		return "error";

	bool is_read = symtab_add_elf(&builder, &elf, &err) == 0 &&
	               symtab_finish(&builder, &table, &err) == 0;
	const struct symbol *symbol = symtab_find(&table, vaddr);

	CHECK(!symbol || (vaddr - symbol->start < symbol->size && *symtab_name(&table, symbol)));
	cur_copy_text(cur_of_text(symbol ? symtab_name(&table, symbol) : ""), name, sizeof(name));
	symtab_deinit(&table);
	elf_deinit(&elf);
	return is_read ? name : "error";
}

TEST(elf_names_functions_and_stubs)
{
	CHECK_TEXT(name_in(&library, sizeof(library), WORK_VADDR + 15), "work");
	CHECK_TEXT(name_in(&library, sizeof(library), WORK_VADDR + 16), "");
	CHECK_TEXT(name_in(&library, sizeof(library), AT(stub) + 7), "puts@plt");
	CHECK_TEXT(name_in(&library, sizeof(library), AT(stub) + 8), "");
}

TEST(elf_needs_no_section_headers)
{
	struct library bare = library;

	bare.header.e_shoff = 0;
	CHECK_TEXT(name_in(&bare, AT(sections), WORK_VADDR), "work");
}

TEST(elf_build_id_needs_both_owner_and_type)
{
	static const char notes[] = "\4\0\0\0\1\0\0\0\3\0\0\0Xen\0\x11\0\0\0"
				    "\4\0\0\0\1\0\0\0\1\0\0\0GNU\0\x22\0\0\0"
				    "\4\0\0\0\1\0\0\0\3\0\0\0GNU\0\x33";
	struct build_id id = elf_build_id_in_notes(cur_make(notes, sizeof(notes) - 1), 4);
	char text[BUILD_ID_TEXT_SIZE];

	CHECK_TEXT(build_id_text(&id, text), "33");
	CHECK_EQ(elf_build_id_in_notes(cur_make(notes, sizeof(notes) - 2), 4).len, 0);
}

TEST(elf_cut_anywhere_is_refused)
{
	for (size_t len = 0; len < sizeof(library); len++)
		CHECK_TEXT(name_in(&library, len, WORK_VADDR), "error");
}

TEST(elf_survives_mutation)
{
	static const uint16_t machines[] = { EM_X86_64, EM_386, EM_AARCH64 };
	size_t refused = 0;
	size_t named = 0;

	for (int round = 0; round < 30000; round++) {
		struct library mutant = library;

		mutant.header.e_machine = machines[test_random_below(3)];
		if (round % 4 == 0)
			mutant.header.e_shoff = 0;
		for (uint64_t left = 1 + test_random_below(8); left; left--) {
			size_t width = 1 + test_random_below(8);
			uint8_t *at =
				(uint8_t *)&mutant + test_random_below(sizeof(mutant) - width);

			memset(at, round % 2 ? (uint8_t)test_random() : UINT8_MAX, width);
		}

		const char *name = name_in(&mutant, sizeof(mutant), WORK_VADDR);

		refused += strcmp(name, "error") == 0;
		named += strcmp(name, "work") == 0;
	}
	CHECK(refused > 1000 && named > 1000);
}
