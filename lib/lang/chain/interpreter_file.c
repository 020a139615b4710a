#include "lang/chain/interpreter_file.h"

#include "symbol/dynamic.h"

#define MAX_CONSTANT_BYTES (64 * MIB)
#define SEARCHED_PIECE_BYTES (256 * KIB)
/* Pieces overlap by this much, which holds a sought text and what the caller wants after it. */
#define PIECE_OVERLAP_BYTES 256

void interpreter_file_init(struct interpreter_file *file, struct elf *elf)
{
	struct elf_symbols_place exported = elf_find_symbols(elf, SHT_DYNSYM);

	*file = (struct interpreter_file){ .elf = elf };
	elf_symbols_init_lazily(&file->exported, elf,
	                        exported.count ? exported : dynamic_find_symbols(elf));
	elf_symbols_init_lazily(&file->all, elf, elf_find_symbols(elf, SHT_SYMTAB));
}

void interpreter_file_deinit(struct interpreter_file *file)
{
	elf_symbols_deinit(&file->exported);
	elf_symbols_deinit(&file->all);
	buffer_deinit(&file->bytes);
}

/* They can take megabytes, so they are read only for a search by name. */
static void read_names(struct elf_symbols *symbols)
{
	struct error ignored;

	if (symbols->is_lazy && elf_symbols_read_names(symbols, &ignored) < 0)
		symbols->rows.count = 0;
}

static uint64_t find_in(struct elf_symbols *symbols, const char *name)
{
	struct elf_symbol symbol;
	struct error ignored;

	read_names(symbols);
	for (uint64_t i = 0; i < symbols->rows.count; i++) {
		if (elf_symbols_get(symbols, i, &symbol, &ignored) < 0)
			return 0;
		if (symbol.section && strcmp(symbol.name, name) == 0)
			return symbol.vaddr;
	}
	return 0;
}

uint64_t interpreter_file_symbol(struct interpreter_file *file, const char *name)
{
	uint64_t vaddr = find_in(&file->exported, name);

	return vaddr ? vaddr : find_in(&file->all, name);
}

bool interpreter_file_next_int(struct interpreter_file *file, uint64_t *index,
                               struct elf_symbol *ret)
{
	struct error ignored;

	for (; *index < file->exported.rows.count; ++*index) {
		if (elf_symbols_get_unnamed(&file->exported, *index, ret, &ignored) < 0)
			return false;
		if (ret->size == sizeof(int32_t) && ret->type == STT_OBJECT && ret->section)
			return elf_symbols_get(&file->exported, (*index)++, ret, &ignored) == 0;
	}
	return false;
}

static struct cursor read_at(struct interpreter_file *file, uint64_t off, uint64_t len)
{
	struct error ignored;

	if (elf_read_range(file->elf, off, len, &file->bytes, &ignored) < 0)
		return cur_make(NULL, 0);
	return buffer_cursor(&file->bytes);
}

struct cursor interpreter_file_read(struct interpreter_file *file, uint64_t vaddr, size_t len)
{
	uint64_t off;

	if (!vaddr || !elf_off_of_vaddr(file->elf, vaddr, &off))
		return cur_make(NULL, 0);
	return read_at(file, off, len);
}

struct cursor interpreter_file_find(struct interpreter_file *file, const char *text)
{
	const struct elf_section *constants = elf_find_section(file->elf, ".rodata");
	uint64_t size = constants ? min_u64(constants->size, MAX_CONSTANT_BYTES) : 0;

	for (uint64_t at = 0; at < size; at += SEARCHED_PIECE_BYTES) {
		struct cursor piece =
			read_at(file, constants->off + at,
		                min_u64(size - at, SEARCHED_PIECE_BYTES + PIECE_OVERLAP_BYTES));
		const uint8_t *found =
			piece.left ? memmem(piece.at, piece.left, text, strlen(text)) : NULL;

		if (found && (uint64_t)(found - piece.at) < SEARCHED_PIECE_BYTES)
			return cur_from(piece, (uint64_t)(found - piece.at) + strlen(text));
	}
	return cur_make(NULL, 0);
}

/* A file that is linked with glibc names its versions, and a static one has its ABI note. */
bool interpreter_file_is_glibc(struct interpreter_file *file)
{
	const struct buffer *names = &file->exported.names;

	if (elf_find_section(file->elf, ".note.ABI-tag"))
		return true;
	read_names(&file->exported);
	return names->len && memmem(names->bytes, names->len, "GLIBC_2.", strlen("GLIBC_2."));
}

unsigned version_parse(struct cursor text)
{
	uint64_t major = cur_number(&text, 10);
	uint64_t minor = cur_accept(&text, ".") ? cur_number(&text, 10) : UINT64_MAX;

	return !text.failed && major < 100 && minor < 100 ? (unsigned)(major * 100 + minor) : 0;
}
