/* Which parts can be compared depends on what each of the two files has kept:
 *
 *                      layout  code  names     DWARF
 *   the whole program  yes     yes   yes       yes
 *   stripped           yes     yes   exported  no
 *   its debug file     yes     no    yes       yes
 *
 * Names get no checksum, because strip can remove any subset of the symbols. They are compared one
 * by one instead. Sections that patchelf rewrites, and the content of data, which installers patch,
 * are left out. */
#include "elf/fingerprint.h"

#include <zlib.h>

#include "base/alloc.h"
#include "base/number.h"
#include "base/sort.h"

#define MAX_CODE_SECTIONS 16
#define CODE_SAMPLE_BYTES (256 * KIB)
#define GO_TABLE_SAMPLE_BYTES (64 * MIB)
#define SAMPLE_PIECES 16
#define DWARF_SAMPLE_BYTES (64 * KIB)
#define READ_STEP (64 * KIB)
#define SAMPLED_SYMBOLS 1024
#define MAX_NAMES_READ (1U << 18)
#define OTHER_LAYOUT "other sections"

/* 0 is kept for a part that is not there. */
static uint32_t nonzero(uint32_t sum)
{
	return sum ? sum : 1;
}

static uint32_t crc_of_number(uint32_t crc, uint64_t number)
{
	return (uint32_t)crc32(crc, (const Bytef *)&number, sizeof(number));
}

static bool is_go_table(const struct elf_section *section)
{
	return strcmp(section->name, ".gopclntab") == 0 ||
	       strcmp(section->name, ".data.rel.ro.gopclntab") == 0;
}

/* Go's table counts as code, since it holds the names and lines of a stripped program. */
static bool is_code(const struct elf_section *section)
{
	return section->size && (section->flags & SHF_EXECINSTR || is_go_table(section));
}

static bool is_data(const struct elf_section *section)
{
	static const char *const names[] = { ".rodata", ".data.rel.ro", ".data", ".bss" };

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (strcmp(section->name, names[i]) == 0)
			return section->size != 0;
	}
	return false;
}

/* A sum, because tools reorder the section headers. */
static uint32_t layout_sum(const struct elf *elf)
{
	uint32_t sum = 0;
	bool has_any = false;

	vec_each(section, &elf->sections) {
		if (is_code(section) || is_data(section)) {
			sum += crc_of_number(crc_of_number(0, section->vaddr), section->size);
			has_any = true;
		}
	}
	return has_any ? nonzero(sum) : 0;
}

static bool add_range(const struct elf *elf, uint64_t off, uint64_t size, uint32_t *crc)
{
	auto_buffer struct buffer piece = { 0 };
	struct error ignored;

	for (uint64_t done = 0; done < size; done += piece.len) {
		if (elf_read_range(elf, off + done, min_u64(READ_STEP, size - done), &piece,
		                   &ignored) < 0)
			return false;
		*crc = (uint32_t)crc32(*crc, piece.bytes, (uInt)piece.len);
	}
	return true;
}

/* All of a small section; of a large one, pieces that are spread evenly over it. */
static bool add_sample(const struct elf *elf, const struct elf_section *section, uint32_t *crc)
{
	uint64_t limit = is_go_table(section) ? GO_TABLE_SAMPLE_BYTES : CODE_SAMPLE_BYTES;

	if (section->size <= limit)
		return add_range(elf, section->off, section->size, crc);
	for (uint64_t i = 0; i < SAMPLE_PIECES; i++) {
		if (!add_range(elf, section->off + i * (section->size / SAMPLE_PIECES),
		               limit / SAMPLE_PIECES, crc))
			return false;
	}
	return true;
}

static uint32_t code_sum(const struct elf *elf)
{
	uint32_t sum = 0;
	unsigned count = 0;

	vec_each(section, &elf->sections) {
		uint32_t crc = 0;

		if (!is_code(section) || count == MAX_CODE_SECTIONS)
			continue;
		if (section->type == SHT_NOBITS || !add_sample(elf, section, &crc))
			return 0;
		sum += crc;
		count++;
	}
	return count ? nonzero(sum) : 0;
}

/* Only the start of each section, since a compressed one can be read from nowhere else. dwz
 * rewrites .debug_info, and with a file for shared parts it also moves the strings there. */
static uint32_t dwarf_sum(const struct elf *elf)
{
	static const char *const names[] = { ".debug_line", ".debug_line_str", ".debug_str" };
	auto_buffer struct buffer start = { 0 };
	uint32_t crc = 0;

	if (!elf_find_section(elf, names[0]) || elf_find_section(elf, ".gnu_debugaltlink") ||
	    elf_find_section(elf, ".debug_sup"))
		return 0;
	for (size_t i = 0; i < COUNT_OF(names); i++) {
		const struct elf_section *section = elf_find_section(elf, names[i]);

		if (!section)
			continue;
		if (!elf_read_section_start(elf, section, DWARF_SAMPLE_BYTES, &start))
			return 0;
		crc = crc_of_number(crc, elf_section_size(elf, section));
		crc = (uint32_t)crc32(crc, start.bytes, (uInt)start.len);
	}
	return nonzero(crc);
}

/* llvm-strip garbles the sections' names where they lie in a loaded segment, as in Go's PIEs. */
static bool has_sound_sections(struct elf *elf)
{
	struct error ignored;

	return elf_read_sections(elf, &ignored) == 0 &&
	       elf->section_names_index < elf->sections.len &&
	       cur_ends_with(cur_of_text(elf->sections.items[elf->section_names_index].name),
	                     "strtab");
}

struct fingerprint fingerprint_of(struct elf *elf)
{
	if (!has_sound_sections(elf))
		return (struct fingerprint){ 0 };
	return (struct fingerprint){ layout_sum(elf), code_sum(elf), dwarf_sum(elf) };
}

static bool sums_differ(uint32_t a, uint32_t b)
{
	return a && b && a != b;
}

/* Without its version. Valid until the next look-up. */
static struct cursor name_of(struct elf_symbols *symbols, uint64_t index)
{
	struct elf_symbol symbol;
	struct error ignored;
	struct cursor name =
		cur_of_text(elf_symbols_get(symbols, index, &symbol, &ignored) ? "" : symbol.name);

	return cur_until(&name, '@');
}

static struct elf_symbols_place fullest_table(const struct elf *elf)
{
	struct elf_symbols_place place = elf_find_symbols(elf, SHT_SYMTAB);

	return place.count ? place : elf_find_symbols(elf, SHT_DYNSYM);
}

void evidence_add_function(struct evidence *evidence, uint64_t vaddr, struct cursor name,
                           bool is_local)
{
	/* A PLT stub's name is prof's own, and linkers that list stubs spell it otherwise. */
	if (name.left && !cur_ends_with(name, "@plt"))
		vec_push(&evidence->functions,
		         (struct known_function){ vaddr, cur_dup(name), is_local });
}

struct evidence evidence_of(struct elf *elf)
{
	struct evidence evidence = { .fingerprint = fingerprint_of(elf) };
	auto_elf_symbols struct elf_symbols symbols = { 0 };
	struct elf_symbol symbol;
	struct error ignored;

	elf_symbols_init_lazily(&symbols, elf, fullest_table(elf));
	for (uint64_t i = 0; elf_symbols_get_unnamed(&symbols, i, &symbol, &ignored) == 0;
	     i += symbols.rows.count / SAMPLED_SYMBOLS + 1) {
		if (symbol.type == STT_FUNC && symbol.section)
			evidence_add_function(&evidence, symbol.vaddr, name_of(&symbols, i),
			                      symbol.binding == STB_LOCAL);
	}
	return evidence;
}

static int by_address(const void *a, const void *b, void *context)
{
	(void)context;
	return compare_u64(((const struct known_function *)a)->vaddr,
	                   ((const struct known_function *)b)->vaddr);
}

/* The index of the first function at or above the address. */
static size_t first_from(const struct evidence *evidence, uint64_t vaddr)
{
	size_t low = 0;

	for (size_t high = evidence->functions.len; low < high;) {
		size_t middle = low + (high - low) / 2;

		if (evidence->functions.items[middle].vaddr < vaddr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* What a file's symbols say about one address. */
enum naming {
	UNLISTED,
	NAMED_OTHERWISE,
	NAMED_ALIKE
};

/* A function can have several names, so one that both sides know is enough. */
static enum naming compare_name(const struct evidence *evidence, size_t first, struct cursor name)
{
	const struct known_function *known = evidence->functions.items;

	for (size_t i = first; i < evidence->functions.len && i - first < SAMPLED_SYMBOLS; i++) {
		if (known[i].vaddr != known[first].vaddr)
			break;
		if (cur_equals(name, known[i].name))
			return NAMED_ALIKE;
	}
	/* A name that is too long to be read here proves nothing. */
	return name.left ? NAMED_OTHERWISE : NAMED_ALIKE;
}

/* Where strip removes one of a function's names, it can leave another. */
static bool may_be_alias(const struct known_function *known, const struct elf_symbol *symbol,
                         bool has_locals)
{
	return symbol->type != STT_FUNC ||
	       (!has_locals && (known->is_local || symbol->binding == STB_WEAK));
}

static bool has_other_names(struct evidence *evidence, const struct elf *elf)
{
	size_t count = evidence->functions.len;
	auto_free uint8_t *namings = xcalloc(count + 1, sizeof(*namings));
	auto_elf_symbols struct elf_symbols symbols = { 0 };
	struct elf_symbol symbol;
	struct error ignored;
	unsigned names_read = 0;
	bool has_locals = false; /* they come first */

	if (!count)
		return false;
	vec_sort(&evidence->functions, by_address, NULL);
	elf_symbols_init_lazily(&symbols, elf, elf_find_symbols(elf, SHT_SYMTAB));
	for (uint64_t i = 0; elf_symbols_get_unnamed(&symbols, i, &symbol, &ignored) == 0; i++) {
		size_t at = first_from(evidence, symbol.vaddr);

		has_locals |= symbol.type == STT_FUNC && symbol.binding == STB_LOCAL;
		if (at == count || evidence->functions.items[at].vaddr != symbol.vaddr ||
		    !symbol.section || namings[at] == NAMED_ALIKE)
			continue;
		if (++names_read > MAX_NAMES_READ)
			return false;

		enum naming naming = compare_name(evidence, at, name_of(&symbols, i));

		if (naming == NAMED_ALIKE ||
		    !may_be_alias(&evidence->functions.items[at], &symbol, has_locals))
			namings[at] = (uint8_t)naming;
	}
	return memchr(namings, NAMED_OTHERWISE, count) != NULL;
}

const char *evidence_against(struct evidence *evidence, struct elf *elf)
{
	const struct fingerprint *known = &evidence->fingerprint;

	if (!has_sound_sections(elf))
		return NULL;
	if (known->layout && sums_differ(known->layout, layout_sum(elf)))
		return OTHER_LAYOUT;
	if (known->code && sums_differ(known->code, code_sum(elf)))
		return "other code";
	if (has_other_names(evidence, elf))
		return "other names";
	if (known->dwarf && sums_differ(known->dwarf, dwarf_sum(elf)))
		return "other debug information";
	return NULL;
}

const char *evidence_between(struct elf *program, struct elf *elf)
{
	/* That tells most programs apart, and takes no read of either file. */
	if (has_sound_sections(program) && has_sound_sections(elf) &&
	    sums_differ(layout_sum(program), layout_sum(elf)))
		return OTHER_LAYOUT;

	auto_evidence struct evidence evidence = evidence_of(program);

	return evidence_against(&evidence, elf);
}

void evidence_deinit(struct evidence *evidence)
{
	vec_each(function, &evidence->functions)
		free(function->name);
	vec_free(&evidence->functions);
}
