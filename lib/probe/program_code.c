#include "probe/program_code.h"

#define STUB_SUFFIX "@plt"
#define DECODED_BYTES 64

void program_code_init(struct program_code *code, struct elf *elf,
                       const struct functions *functions)
{
	*code = (struct program_code){ .elf = elf, .functions = functions };
	cfi_add_elf(&code->cfi, elf);
}

void program_code_deinit(struct program_code *code)
{
	cfi_deinit(&code->cfi);
}

static const char *name_at(const struct program_code *code, uint64_t vaddr)
{
	const struct symbol *symbol = symtab_find(&code->functions->symbols, vaddr);

	return symbol ? symtab_name(&code->functions->symbols, symbol) : "";
}

bool code_find_function(const struct program_code *code, uint64_t vaddr,
                        struct vaddr_range *ret_range, const char **ret_name)
{
	const struct symbol *symbol = symtab_find(&code->functions->symbols, vaddr);
	struct go_function go;

	*ret_name = name_at(code, vaddr);
	if (symbol) {
		*ret_range = (struct vaddr_range){ symbol->start, symbol->start + symbol->size };
		return true;
	}
	if (!go_table_find_function(&code->functions->go, vaddr, &go))
		return cfi_find_range(&code->cfi, vaddr, ret_range);
	*ret_range = go.range;
	*ret_name = go.name;
	return true;
}

enum frame_state code_frame_at(const struct program_code *code, uint64_t vaddr)
{
	bool is_arm64 = code->elf->machine == EM_AARCH64;
	struct unwind_rule rule;
	uint32_t steps = 0;

	if (!go_table_find_rule(&code->functions->go, vaddr, &rule) &&
	    !cfi_find_rule(&code->cfi, vaddr, &steps, &rule))
		return FRAME_UNKNOWN;
	if (rule.cfa_register != (is_arm64 ? ARM64_SP : X86_64_RSP))
		return FRAME_BUILT;
	return rule.cfa_offset == (is_arm64 ? 0 : (int)sizeof(uint64_t)) ? FRAME_EMPTY
	                                                                 : FRAME_BUILT;
}

bool code_is_go(const struct program_code *code, uint64_t vaddr)
{
	struct go_function found;

	if (!code->functions->go.function_count)
		return elf_find_section(code->elf, ".go.buildinfo");
	return go_table_find_function(&code->functions->go, vaddr, &found);
}

static bool lies_in_section(const struct elf *elf, const char *name, uint64_t vaddr)
{
	const struct elf_section *section = elf_find_section(elf, name);

	return section && vaddr - section->vaddr < section->size;
}

bool code_is_stub(const struct program_code *code, uint64_t vaddr)
{
	static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };

	for (size_t i = 0; i < COUNT_OF(sections); i++) {
		if (lies_in_section(code->elf, sections[i], vaddr))
			return true;
	}
	return false;
}

/* Leaves the buffer empty if the file has no bytes there. */
static void read_at(const struct elf *elf, uint64_t vaddr, uint64_t size, struct buffer *ret)
{
	struct error ignored;
	uint64_t off;

	if (!elf_off_of_vaddr(elf, vaddr, &off) || off >= elf->source.size ||
	    elf_read_range(elf, off, min_u64(size, elf->source.size - off), ret, &ignored) < 0)
		ret->len = 0;
}

struct transfer code_decode(const struct program_code *code, uint64_t vaddr)
{
	auto_buffer struct buffer bytes = { 0 };

	read_at(code->elf, vaddr, DECODED_BYTES, &bytes);
	return transfer_decode(code->elf->machine, buffer_cursor(&bytes), vaddr);
}

uint64_t code_word_at(const struct program_code *code, uint64_t vaddr)
{
	auto_buffer struct buffer bytes = { 0 };

	read_at(code->elf, vaddr, sizeof(uint64_t), &bytes);

	struct cursor word = buffer_cursor(&bytes);

	return cur_u64(&word);
}

/* Local functions can share the name, and then it does not tell. */
uint64_t code_function_behind_stub(const struct program_code *code, uint64_t vaddr)
{
	struct cursor name = cur_of_text(name_at(code, vaddr));
	uint64_t found = 0;

	if (!cur_accept_suffix(&name, STUB_SUFFIX))
		return 0;
	vec_each(function, &code->functions->all) {
		if (!cur_equals(name, function->name) || function->is_old_version)
			continue;
		if (function->is_ifunc || (found && found != function->vaddr))
			return 0;
		found = function->vaddr;
	}
	return found;
}

static uint64_t symbol_address(const struct elf *elf, uint64_t index)
{
	auto_elf_symbols struct elf_symbols symbols = { 0 };
	struct elf_symbol symbol;
	struct error ignored;

	elf_symbols_init_lazily(&symbols, elf, elf_find_symbols(elf, SHT_DYNSYM));
	if (elf_symbols_get(&symbols, index, &symbol, &ignored) < 0 || symbol.type != STT_FUNC)
		return 0;
	return symbol.section ? symbol.vaddr : 0;
}

/* Only x86-64 code jumps straight through a slot: that of rustc, and of -fno-plt. */
uint64_t code_function_in_slot(const struct program_code *code, uint64_t vaddr)
{
	const struct elf_section *table = elf_find_section(code->elf, ".rela.dyn");
	auto_elf_rows struct elf_rows rows =
		elf_rows_at(code->elf, table ? table->off : 0,
	                    table ? table->size / sizeof(Elf64_Rela) : 0, sizeof(Elf64_Rela));
	struct error ignored;
	struct cursor row;

	if (!lies_in_section(code->elf, ".got", vaddr))
		return 0;
	for (uint64_t i = 0; i < rows.count && elf_rows_get(&rows, i, &row, &ignored) == 0; i++) {
		if (cur_u64(&row) != vaddr)
			continue;

		uint64_t info = cur_u64(&row);

		if (ELF64_R_TYPE(info) == R_X86_64_GLOB_DAT)
			return symbol_address(code->elf, ELF64_R_SYM(info));
		return ELF64_R_TYPE(info) == R_X86_64_RELATIVE ? cur_u64(&row) : 0;
	}
	return code_word_at(code, vaddr);
}
