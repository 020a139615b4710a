/* What the comparison with readelf cannot see: expressions, gaps and refusals. */
#include "unwind/cfi.h"

#include "check.h"
#include "unwind/expression.h"

#define FUNCTION_VADDR 0x1000
#define FUNCTION_SIZE 0x20
#define CODE(text) cur_make(text, sizeof(text) - 1)
/* As linkers write it: rsp + 8 + (((rip & 15) >= 11) << 3). */
#define PLT_INSTRUCTIONS CODE("\x0f\x0b\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22")

/* A file with no section headers and no header table, and a function at 0x1000 and at 0x2000. */
static struct buffer make_file(struct cursor instructions)
{
	static const char cie[] =
		"\x12\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x03\x0c\x07\x08\x90\x01";
	struct buffer file = { 0 };
	Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB },
		.e_machine = EM_X86_64,
		.e_phoff = sizeof(header),
		.e_phentsize = sizeof(Elf64_Phdr),
		.e_phnum = 2,
	};
	size_t header_off = sizeof(header) + 2 * sizeof(Elf64_Phdr);
	size_t cie_off = header_off + 8;
	size_t fde_length = 13 + instructions.left;
	Elf64_Phdr segments[] = {
		{ .p_type = PT_LOAD,
		  .p_flags = PF_X,
		  .p_memsz = 0x3000,
		  .p_filesz = cie_off + sizeof(cie) - 1 + 2 * (4 + fde_length) },
		{ .p_type = PT_GNU_EH_FRAME, .p_offset = header_off, .p_filesz = 8 },
	};

	buffer_put(&file, &header, sizeof(header));
	buffer_put(&file, segments, sizeof(segments));
	buffer_put_text(&file, "\x01\x03\xff\xff");
	buffer_put_uint(&file, cie_off, 4);
	buffer_put(&file, cie, sizeof(cie) - 1);
	for (uint64_t number = 2; number > 0; number--) {
		buffer_put_uint(&file, fde_length, 4);
		buffer_put_uint(&file, file.len - cie_off, 4);
		buffer_put_uint(&file, number * FUNCTION_VADDR, 4);
		buffer_put_uint(&file, FUNCTION_SIZE, 4);
		buffer_put_byte(&file, 0);
		buffer_put(&file, instructions.at, instructions.left);
	}
	return file;
}

static struct cfi load(struct buffer file)
{
	struct cfi cfi = { 0 };
	struct error err;
	struct elf elf;

	if (elf_init(&elf, elf_source_of_memory(file.bytes, file.len), &err) == 0) {
		cfi_add_elf(&cfi, &elf);
		elf_deinit(&elf);
	}
	buffer_deinit(&file);
	return cfi;
}

static bool first_rule(struct cursor instructions, struct unwind_rule *ret)
{
	struct cfi cfi = load(make_file(instructions));
	bool is_found = cfi_find_rule(&cfi, FUNCTION_VADDR, &(uint32_t){ 0 }, ret);

	cfi_deinit(&cfi);
	return is_found;
}

/* With the stack pointer at 0. Gives 0 on failure. */
static uint64_t cfa_by_expression(const struct cfi *cfi, uint64_t vaddr)
{
	struct registers registers = { 0 };
	struct stack_copy stack = { 0 };
	struct unwind_rule rule;
	uint64_t cfa = 0;

	register_set(&registers, X86_64_RSP, 0);
	register_set(&registers, X86_64_RIP, vaddr);
	if (cfi_find_rule(cfi, vaddr, &(uint32_t){ 0 }, &rule) &&
	    rule.cfa_register == CFA_BY_EXPRESSION)
		expression_evaluate(cfi_expression(cfi, rule.cfa_offset), &registers, &stack, NULL,
		                    &(uint32_t){ 0 }, &cfa);
	return cfa;
}

TEST(cfi_follows_the_push_in_a_plt_stub)
{
	struct cfi cfi = load(make_file(PLT_INSTRUCTIONS));

	for (unsigned i = 0; i < FUNCTION_SIZE; i++)
		CHECK_EQ(cfa_by_expression(&cfi, FUNCTION_VADDR + i), i % 16 < 11 ? 8 : 16);
	cfi_deinit(&cfi);
}

TEST(cfi_gaps_are_what_no_entry_covers)
{
	struct cfi cfi = load(make_file(CODE("")));
	struct vaddr_range want[] = { { 0x1020, 0x2000 }, { 0x2020, 0x2100 }, { 0x10, 0x20 } };
	struct vaddr_range range;
	range_list gaps = { 0 };

	cfi_list_gaps(&cfi, (struct vaddr_range){ 0x1010, 0x2100 }, &gaps);
	cfi_list_gaps(&cfi, (struct vaddr_range){ 0x2000, 0x2020 }, &gaps);
	cfi_list_gaps(&cfi, (struct vaddr_range){ 0x10, 0x20 }, &gaps);
	cfi_list_gaps(&cfi, (struct vaddr_range){ 0xff1, 0x1010 }, &gaps); /* only padding */
	CHECK_EQ(gaps.len, 3);
	CHECK(gaps.items && memcmp(gaps.items, want, sizeof(want)) == 0);
	CHECK(!cfi_find_range(&cfi, 0x1020, &range));
	CHECK(cfi_find_range(&cfi, 0x201f, &range));
	CHECK(range.start == 0x2000 && range.end == 0x2020);
	vec_free(&gaps);
	cfi_deinit(&cfi);
}

TEST(cfi_tells_undefined_from_unchanged)
{
	struct unwind_rule rule;

	CHECK(first_rule(CODE("\x07\x10\x86\x02\x08\x06"), &rule));
	CHECK_EQ(rule.how[SLOT_RETURN], SAVED_UNDEFINED);
	CHECK_EQ(rule.how[SLOT_FRAME_POINTER], SAVED_SAME);
}

TEST(cfi_refuses_what_a_rule_cannot_say)
{
	struct unwind_rule rule;
	uint8_t remembers[100];

	memset(remembers, 0x0a, sizeof(remembers));
	CHECK(!first_rule(cur_make(remembers, sizeof(remembers)), &rule));
	CHECK(!first_rule(CODE("\x0b"), &rule));                     /* nothing was remembered */
	CHECK(!first_rule(CODE("\x0e\x80\x80\x80\x80\x10"), &rule)); /* a frame of 4 GiB */
	CHECK(!first_rule(CODE("\x0d\xff\x01"), &rule));             /* CFA in register 255 */
	CHECK(!first_rule(CODE("\x09\x07\x08"), &rule));             /* rsp is in r8 */
	CHECK(!first_rule(CODE("\x08\x10"), &rule));                 /* it returns to itself */
	CHECK(!first_rule(CODE("\x2d"), &rule));                     /* arm64 only */
	CHECK(!first_rule(CODE("\x0f\x05\x30"), &rule));             /* cut short */
}

TEST(cfi_survives_mutation)
{
	unsigned rounds = 20000;
	unsigned intact = 0;

	for (unsigned round = 0; round < rounds; round++) {
		struct buffer file = make_file(PLT_INSTRUCTIONS);

		for (unsigned i = 0; i <= round % 8; i++)
			file.bytes[test_random_below(file.len)] = (uint8_t)test_random();

		struct cfi cfi = load(file);

		intact += cfa_by_expression(&cfi, FUNCTION_VADDR) == 8;
		vec_each(entry, &cfi.entries) {
			CHECK(entry == cfi.entries.items ||
			      entry[-1].start + entry[-1].size <= entry->start);
			cfa_by_expression(&cfi, entry->start + entry->size - 1);
		}
		cfi_deinit(&cfi);
	}
	CHECK(intact > 0 && intact < rounds);
}
