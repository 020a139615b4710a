/* A stub jumps through a slot of the global offset table, and the relocation of that slot says
 * where to. Linkers order stubs and relocations as they like, so the jump is decoded. */
#include "symbol/plt.h"

#include "base/number.h"
#include "base/sort.h"
#include "symbol/dynamic.h"

#define MAX_PLT_BYTES (16 * MIB)
#define MAX_RELOCATION_SECTIONS 16

#define X86_SHORT_STUB 8
#define X86_LONG_STUB 16
#define X86_PUSH 0x68

#define ARM64_BTI_C 0xd503245f
#define ARM64_NOP 0xd503201f
#define ARM64_BR_X17 0xd61f0220
#define ARM64_ADRP_MASK 0x9f00001f
#define ARM64_ADRP_X16 0x90000010
#define ARM64_LDR_MASK 0xffc003ff
#define ARM64_LDR_X17_X16 0xf9400211
#define ARM64_MAX_BEFORE_BRANCH 2
#define ARM64_PAGE 4096ULL
#define ARM64_IRELATIVE 1032 /* missing from older musl headers */

struct stub {
	uint64_t key; /* the address of its slot, or of its resolver; 0 if this is no stub */
	uint64_t vaddr;
	uint64_t size;
};

typedef VEC(struct stub) stub_list;

struct plt {
	const struct elf *elf;
	const struct architecture *architecture;
	struct symtab_builder *builder;
	struct elf_symbols *symbols;
	uint64_t got_vaddr; /* what i386 code keeps in %ebx */
	stub_list by_slot;
	stub_list by_resolver;
	struct buffer name;
};

struct architecture {
	uint16_t machine;
	uint16_t jump_slot;
	uint16_t global_data;
	uint16_t indirect;
	/* The size is never 0: it says where to look next. */
	struct stub (*decode)(const struct plt *plt, struct cursor code, uint64_t vaddr);
};

static struct stub decode_x86(const struct plt *plt, struct cursor code, uint64_t vaddr)
{
	struct stub stub = { .vaddr = vaddr, .size = X86_LONG_STUB };
	size_t available = code.left;
	bool is_i386 = plt->elf->machine == EM_386;
	bool has_endbr = cur_accept(&code, is_i386 ? "\xf3\x0f\x1e\xfb" : "\xf3\x0f\x1e\xfa");
	uint64_t base;

	cur_accept(&code, "\xf2");         /* bnd */
	if (cur_accept(&code, "\xff\x25")) /* jmp *address, or jmp *offset(%rip) */
		base = is_i386 ? 0 : vaddr + (available - code.left) + sizeof(int32_t);
	else if (is_i386 && plt->got_vaddr && cur_accept(&code, "\xff\xa3")) /* jmp *offset(%ebx) */
		base = plt->got_vaddr;
	else
		return stub;

	uint64_t slot = base + (uint64_t)(int32_t)cur_u32(&code);

	if (!code.failed)
		stub.key = is_i386 ? (uint32_t)slot : slot;
	if (!has_endbr && cur_peek(&code) != X86_PUSH)
		stub.size = X86_SHORT_STUB;
	return stub;
}

static bool accept_instruction(struct cursor *code, uint32_t instruction)
{
	struct cursor ahead = *code;

	if (cur_u32(&ahead) != instruction)
		return false;
	*code = ahead;
	return true;
}

static uint64_t adrp_target(uint32_t instruction, uint64_t vaddr)
{
	uint64_t sign = 1 << 20;
	uint64_t pages = ((instruction >> 5) & 0x7ffff) << 2 | ((instruction >> 29) & 3);

	return vaddr - vaddr % ARM64_PAGE + ((pages ^ sign) - sign) * ARM64_PAGE;
}

/* [bti c]; adrp x16, page; ldr x17, [x16, offset]; add x16, ...; [autia1716]; br x17; [nop]... */
static struct stub decode_arm64(const struct plt *plt, struct cursor code, uint64_t vaddr)
{
	struct stub stub = { .vaddr = vaddr, .size = sizeof(uint32_t) };
	size_t available = code.left;

	(void)plt;
	accept_instruction(&code, ARM64_BTI_C);

	uint64_t adrp_vaddr = vaddr + (available - code.left);
	uint32_t adrp = cur_u32(&code);
	uint32_t load = cur_u32(&code);

	if ((adrp & ARM64_ADRP_MASK) != ARM64_ADRP_X16 ||
	    (load & ARM64_LDR_MASK) != ARM64_LDR_X17_X16)
		return stub;
	for (size_t skipped = 0; cur_u32(&code) != ARM64_BR_X17; skipped++) {
		if (skipped == ARM64_MAX_BEFORE_BRANCH)
			return stub;
	}
	while (accept_instruction(&code, ARM64_NOP))
		continue;
	stub.key = adrp_target(adrp, adrp_vaddr) + ((load >> 10) & 0xfff) * sizeof(uint64_t);
	stub.size = available - code.left;
	return stub;
}

static const struct architecture architectures[] = {
	{ EM_X86_64, R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT, R_X86_64_IRELATIVE, decode_x86 },
	{ EM_386, R_386_JMP_SLOT, R_386_GLOB_DAT, R_386_IRELATIVE, decode_x86 },
	{ EM_AARCH64, R_AARCH64_JUMP_SLOT, R_AARCH64_GLOB_DAT, ARM64_IRELATIVE, decode_arm64 },
};

static int decode_section(struct plt *plt, const char *name, struct error *err)
{
	const struct elf_section *section = elf_find_section(plt->elf, name);
	auto_buffer struct buffer bytes = { 0 };

	if (!section || section->size > MAX_PLT_BYTES)
		return 0;
	if (elf_read_section(plt->elf, section, &bytes, err) < 0)
		return -1;
	for (struct cursor code = cur_make(bytes.bytes, bytes.len); code.left;) {
		uint64_t vaddr = section->vaddr + (bytes.len - code.left);
		struct stub stub = plt->architecture->decode(plt, code, vaddr);

		if (cur_take(&code, stub.size) && stub.key)
			vec_push(&plt->by_slot, stub);
	}
	return 0;
}

static int compare_keys(const void *a, const void *b, void *context)
{
	(void)context;
	return compare_u64(((const struct stub *)a)->key, ((const struct stub *)b)->key);
}

/* The index of the first stub whose key is not less. */
static size_t first_with_key(const stub_list *stubs, uint64_t key)
{
	size_t first = 0;

	for (size_t count = stubs->len; count; count /= 2) {
		if (stubs->items[first + count / 2].key < key)
			first += count - count / 2;
	}
	return first;
}

static void name_stubs(struct plt *plt, const stub_list *stubs, uint64_t key, const char *target,
                       enum symbol_rank rank)
{
	if (!*target)
		return;
	plt->name.len = 0;
	buffer_put_text(&plt->name, target);
	buffer_put_text(&plt->name, "@plt");
	for (size_t i = first_with_key(stubs, key); i < stubs->len; i++) {
		const struct stub *stub = &stubs->items[i];
		struct symbol_candidate candidate = { .start = stub->vaddr,
			                              .size = stub->size,
			                              .rank = rank };

		if (stub->key != key || plt->builder->has_overflowed)
			break;
		symtab_add(plt->builder, candidate, cur_make(plt->name.bytes, plt->name.len));
	}
}

/* A relocation without an addend keeps it in the slot. */
static uint64_t slot_content(const struct elf *elf, uint64_t slot)
{
	auto_buffer struct buffer bytes = { 0 };
	struct error ignored;
	uint64_t off;

	if (!elf_off_of_vaddr(elf, slot, &off) ||
	    elf_read_range(elf, off, elf_word_size(elf), &bytes, &ignored) < 0)
		return 0;

	struct cursor content = cur_make(bytes.bytes, bytes.len);

	return elf_word(elf, &content);
}

static int apply_relocation(struct plt *plt, struct cursor row, struct error *err)
{
	const struct elf *elf = plt->elf;
	const struct architecture *architecture = plt->architecture;
	uint64_t slot = elf_word(elf, &row);
	uint64_t info = elf_word(elf, &row);
	uint64_t type = elf->is_64 ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
	uint64_t symbol_index = elf->is_64 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
	struct elf_symbol symbol;

	if (type != architecture->jump_slot && type != architecture->global_data &&
	    type != architecture->indirect)
		return 0;

	size_t at = first_with_key(&plt->by_slot, slot);

	if (at == plt->by_slot.len || plt->by_slot.items[at].key != slot)
		return 0;
	if (type == architecture->indirect) {
		struct stub stub = plt->by_slot.items[at];

		stub.key = row.left ? elf_word(elf, &row) : slot_content(elf, slot);
		if (plt->by_resolver.len < plt->by_slot.len)
			vec_push(&plt->by_resolver, stub);
		return 0;
	}
	if (elf_symbols_get(plt->symbols, symbol_index, &symbol, err) < 0)
		return -1;
	name_stubs(plt, &plt->by_slot, slot, symbol.name, SYMBOL_GLOBAL);
	return 0;
}

static int apply_relocations(struct plt *plt, const struct elf_section *section, struct error *err)
{
	size_t row_size = (section->type == SHT_RELA ? 3 : 2) * elf_word_size(plt->elf);
	auto_elf_rows struct elf_rows rows =
		elf_rows_at(plt->elf, section->off, section->size / row_size, row_size);
	struct cursor row;

	for (uint64_t i = 0; i < rows.count && !plt->builder->has_overflowed; i++) {
		if (elf_rows_get(&rows, i, &row, err) < 0 || apply_relocation(plt, row, err) < 0)
			return err_wrap(err, "section %s", section->name);
	}
	return 0;
}

static void name_after_resolvers(struct plt *plt)
{
	struct symtab_builder *builder = plt->builder;
	size_t count = builder->entries.len;

	vec_sort(&plt->by_resolver, compare_keys, NULL);
	for (size_t i = 0; i < count; i++) {
		struct symtab_entry entry = builder->entries.items[i];

		if (entry.is_resolver)
			name_stubs(plt, &plt->by_resolver, entry.symbol.start,
			           (const char *)builder->names.bytes + entry.symbol.name_at,
			           entry.rank);
	}
}

static int add_stubs(struct plt *plt, struct error *err)
{
	static const char *const names[] = { ".plt", ".plt.sec", ".plt.got", ".iplt" };
	size_t tables = 0;

	for (size_t i = 0; i < COUNT_OF(names); i++) {
		if (decode_section(plt, names[i], err) < 0)
			return -1;
	}
	if (!plt->by_slot.len)
		return 0;
	vec_sort(&plt->by_slot, compare_keys, NULL);
	vec_each(section, &plt->elf->sections) {
		if ((section->type != SHT_RELA && section->type != SHT_REL) ||
		    !(section->flags & SHF_ALLOC) || tables++ >= MAX_RELOCATION_SECTIONS)
			continue;
		if (apply_relocations(plt, section, err) < 0)
			return -1;
	}
	name_after_resolvers(plt);
	return 0;
}

int plt_add_stubs(struct symtab_builder *builder, const struct elf *elf,
                  struct elf_symbols *dynamic_symbols, struct error *err)
{
	struct plt plt = { .elf = elf, .builder = builder, .symbols = dynamic_symbols };

	for (size_t i = 0; i < COUNT_OF(architectures); i++) {
		if (architectures[i].machine == elf->machine)
			plt.architecture = &architectures[i];
	}
	if (!plt.architecture)
		return 0;
	if (elf->machine == EM_386) {
		const struct elf_section *got = elf_find_section(elf, ".got.plt");

		plt.got_vaddr = got ? got->vaddr : dynamic_value(elf, DT_PLTGOT);
	}

	int status = add_stubs(&plt, err);

	vec_free(&plt.by_slot);
	vec_free(&plt.by_resolver);
	buffer_deinit(&plt.name);
	return status;
}
