#include "image/line_source.h"

#include "lang/go/go_file.h"

/* Only the symbols of the sections can come before the first one of a source file. */
#define FIRST_SYMBOLS 256

/* Compilers name their source file in a symbol, with or without -g, and `strip -g` removes those
 * symbols along with the DWARF. */
static bool lists_source_files(const struct elf *elf)
{
	auto_elf_symbols struct elf_symbols symbols = { 0 };
	struct elf_symbol symbol;
	struct error ignored;

	elf_symbols_init_lazily(&symbols, elf, elf_find_symbols(elf, SHT_SYMTAB));
	for (uint64_t i = 0;
	     i < FIRST_SYMBOLS && elf_symbols_get_unnamed(&symbols, i, &symbol, &ignored) == 0;
	     i++) {
		if (symbol.type == STT_FILE && symbol.name_at)
			return true;
	}
	return false;
}

enum line_source line_source_of(struct elf *elf)
{
	struct error ignored;

	elf_read_sections(elf, &ignored);
	if (elf_find_section(elf, ".debug_line"))
		return LINES_DWARF;
	if (go_file_is_marked(elf))
		return elf_holds_code(elf) ? LINES_GO_TABLE : LINES_STRIPPED;
	return lists_source_files(elf) && !elf_find_section(elf, ".gnu_debuglink") ? LINES_NOT_BUILT
	                                                                           : LINES_STRIPPED;
}
