/* Decides which of an ELF file's symbols name code, and how far each reaches. */
#include "base/number.h"
#include "codec/xz.h"
#include "symbol/dynamic.h"
#include "symbol/plt.h"
#include "symbol/symtab.h"

#define MAX_MINI_PACKED_BYTES (16 * MIB)
#define MAX_MINI_BYTES (128 * MIB)
#define LARGE_TABLE 16384
#define SPOT_CHECKS 128

/* By these ends C libraries name a function again: for large files, for other types of the same
 * size, and for other systems. */
static bool is_variant(struct cursor name)
{
	static const char *const ends[] = {
		"64",  "64_r", "64v2",   "f32",    "f32x",    "f64x",       "toll",     "toull",
		"toq", "touq", "toimax", "toumax", "ssignal", "bsd_signal", "_unlocked"
	};

	cur_accept_suffix(&name, "_l"); /* with a locale */
	for (size_t i = 0; i < COUNT_OF(ends); i++) {
		if (cur_ends_with(name, ends[i]))
			return true;
	}
	return false;
}

/* A C library exports most public names as weak aliases of its own, such as poll of __poll. */
static enum symbol_rank rank_of(const struct elf_symbol *symbol, struct cursor name,
                                bool is_old_version)
{
	bool is_weak = symbol->binding == STB_WEAK;

	if (symbol->binding == STB_LOCAL)
		return SYMBOL_LOCAL;
	if (is_old_version)
		return SYMBOL_OLD_VERSION;
	if (cur_peek(&name) == '_')
		return is_weak ? SYMBOL_WEAK : SYMBOL_GLOBAL;
	if (is_variant(name))
		return SYMBOL_VARIANT;
	return is_weak ? SYMBOL_PUBLIC_WEAK : SYMBOL_PUBLIC;
}

/* The bytes from the symbol to the end of its section; 0 unless that section is code. */
static uint64_t code_left(const struct elf *elf, const struct elf_symbol *symbol)
{
	if (symbol->section >= elf->sections.len)
		return 0;

	const struct elf_section *section = &elf->sections.items[symbol->section];
	uint64_t into = symbol->vaddr - section->vaddr;

	return (section->flags & SHF_EXECINSTR) && into < section->size ? section->size - into : 0;
}

/* Arm's $x and $d, local labels and annobin's markers lie within functions and name none. */
static bool is_annotation(const struct elf_symbol *symbol)
{
	return symbol->type == STT_NOTYPE && (symbol->name[0] == '$' || symbol->name[0] == '.');
}

static void add_symbol(struct symtab_builder *builder, const struct elf *elf,
                       const struct elf_symbol *symbol, bool is_full, bool is_hidden)
{
	bool is_function = symbol->type == STT_FUNC || symbol->type == STT_GNU_IFUNC;
	uint64_t left = code_left(elf, symbol);
	struct symbol_candidate candidate = {
		.start = symbol->vaddr,
		.size = symbol->size,
		.is_resolver = symbol->type == STT_GNU_IFUNC,
		.is_label = !is_function,
	};

	if (!symbol->section || (!is_function && !left) || is_annotation(symbol))
		return;
	if (!is_function && symbol->type != STT_NOTYPE) {
		if (symbol->type == STT_OBJECT)
			symtab_add(builder, candidate, cur_of_text(""));
		return;
	}
	/* A symbol without a size is taken to reach the next one. That needs a full table, for any
	 * number of unlisted functions lie between two exported ones. */
	if (!symbol->size && is_full) {
		candidate.size = min_u64(left, UINT32_MAX);
		candidate.is_open_ended = true;
	}
	if (symtab_skip(builder, candidate) ||
	    (!is_full && symtab_is_settled(builder, symbol->vaddr, symbol->size)))
		return;

	/* A full table spells the default version as NAME@@VERSION, and others with one @. */
	const char *version = strchrnul(symbol->name, '@');
	struct cursor name = cur_make(symbol->name, (size_t)(version - symbol->name));

	candidate.rank = rank_of(symbol, name, is_hidden || (*version && version[1] != '@'));
	symtab_add(builder, candidate, name);
}

/* A word for each symbol of .dynsym, and no rows for any other table. */
static struct elf_rows versions_of(const struct elf_symbols *symbols)
{
	const struct elf *elf = symbols->rows.elf;
	const struct elf_section *section = elf_find_section(elf, ".gnu.version");
	bool has_versions = section && section->type == SHT_GNU_versym &&
	                    elf_find_symbols(elf, SHT_DYNSYM).off == symbols->place.off;

	return elf_rows_at(elf, has_versions ? section->off : 0,
	                   has_versions ? section->size / sizeof(uint16_t) : 0, sizeof(uint16_t));
}

static bool is_hidden_version(struct elf_rows *versions, uint64_t index)
{
	struct error ignored;
	struct cursor row;

	return index < versions->count && elf_rows_get(versions, index, &row, &ignored) == 0 &&
	       cur_u16(&row) & VERSION_HIDDEN;
}

static int add_symbols(struct symtab_builder *builder, struct elf_symbols *symbols, bool is_full,
                       struct error *err)
{
	auto_elf_rows struct elf_rows versions = versions_of(symbols);
	struct elf_symbol symbol;

	if (!builder->wanted)
		symtab_expect(builder, symbols->rows.count, 0);
	for (uint64_t i = 0; i < symbols->rows.count && !builder->has_overflowed; i++) {
		if (elf_symbols_get(symbols, i, &symbol, err) < 0)
			return -1;
		add_symbol(builder, symbols->rows.elf, &symbol, is_full,
		           is_hidden_version(&versions, i));
	}
	return 0;
}

static int add_table(struct symtab_builder *builder, const struct elf *elf,
                     struct elf_symbols_place place, bool is_full, struct error *err)
{
	auto_elf_symbols struct elf_symbols symbols = { 0 };

	if (elf_symbols_init(&symbols, elf, place, err) < 0)
		return -1;

	bool is_taken = symtab_take_strings(builder, &symbols.names);
	int status = add_symbols(builder, &symbols, is_full, err);

	if (is_taken)
		symbols.names = (struct buffer){ 0 };
	return status;
}

static int add_full_table(struct symtab_builder *builder, const struct elf *elf, struct error *err)
{
	struct elf_symbols_place place = elf_find_symbols(elf, SHT_SYMTAB);

	if (add_table(builder, elf, place, true, err) < 0)
		return err_wrap(err, ".symtab");
	if (place.count > 1) {
		builder->is_full = true;
		symtab_settle(builder); /* .dynsym repeats much of it */
	}
	return 0;
}

/* A full table holds the exported functions too, unless they were stripped from it as a whole.
 * Checking a few spares reading megabytes of their names. */
static bool repeats_full_table(const struct symtab_builder *builder, struct elf_symbols *symbols)
{
	uint64_t count = symbols->rows.count;
	size_t found = 0;
	struct elf_symbol symbol;
	struct error ignored;

	for (uint64_t i = 0; count >= LARGE_TABLE && i < count; i += count / SPOT_CHECKS) {
		if (elf_symbols_get(symbols, i, &symbol, &ignored) < 0)
			return false;
		if (symbol.type != STT_FUNC || !symbol.section || !symbol.size)
			continue;
		if (!symtab_is_settled(builder, symbol.vaddr, symbol.size))
			return false;
		found++;
	}
	return found > 0;
}

static int add_dynamic_table(struct symtab_builder *builder, const struct elf *elf,
                             struct error *err)
{
	auto_elf_symbols struct elf_symbols symbols = { 0 };
	/* A debug file has sections, and a PT_DYNAMIC that points at other bytes. */
	struct elf_symbols_place place =
		elf->sections.len ? elf_find_symbols(elf, SHT_DYNSYM) : dynamic_find_symbols(elf);

	elf_symbols_init_lazily(&symbols, elf, place);
	if (!(builder->is_full && repeats_full_table(builder, &symbols)) &&
	    add_table(builder, elf, place, false, err) < 0)
		return err_wrap(err, ".dynsym");
	return plt_add_stubs(builder, elf, &symbols, err);
}

static bool is_of_another_build(const struct elf *a, const struct elf *b)
{
	return a->build_id.len && b->build_id.len && !build_id_matches(&a->build_id, &b->build_id);
}

/* MiniDebugInfo is an xz-packed ELF file with the functions that .dynsym lacks. Damage in it must
 * not cost the exported names, so it is no error. */
static void add_mini_table(struct symtab_builder *builder, const struct elf *elf)
{
	const struct elf_section *section = elf_find_section(elf, ".gnu_debugdata");
	auto_buffer struct buffer packed = { 0 };
	auto_buffer struct buffer file = { 0 };
	auto_elf_symbols struct elf_symbols symbols = { 0 };
	struct error ignored;
	struct elf mini;

	if (!section ||
	    elf_read_section_up_to(elf, section, MAX_MINI_PACKED_BYTES, &packed, &ignored) < 0 ||
	    xz_decode(buffer_cursor(&packed), MAX_MINI_BYTES, &file, &ignored) < 0 ||
	    elf_init(&mini, elf_source_of_memory(file.bytes, file.len), &ignored) < 0)
		return;
	if (!is_of_another_build(&mini, elf) && elf_read_sections(&mini, &ignored) == 0 &&
	    elf_symbols_init(&symbols, &mini, elf_find_symbols(&mini, SHT_SYMTAB), &ignored) == 0)
		add_symbols(builder, &symbols, false, &ignored);
	elf_deinit(&mini);
}

int symtab_add_elf(struct symtab_builder *builder, struct elf *elf, struct error *err)
{
	if (elf_read_sections(elf, err) < 0 || add_full_table(builder, elf, err) < 0)
		return -1;
	if (!builder->is_full)
		add_mini_table(builder, elf);
	return add_dynamic_table(builder, elf, err);
}
