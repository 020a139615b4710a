#include "isa/branch_kind.h"

#include <elf.h>

#include "isa/x86_64_encoding.h"

static enum branch_kind kind_on_x86_64(struct cursor code)
{
	struct x86_encoding encoding;

	if (!x86_split(code, &encoding))
		return BRANCH_UNKNOWN;
	if (encoding.map)
		return BRANCH_JUMP;
	switch (encoding.opcode) {
	case 0xe8:
		return BRANCH_CALL;
	case 0xff: /* /2 and /3 are the near and the far indirect call */
		return (encoding.reg & 6) == 2 ? BRANCH_CALL : BRANCH_JUMP;
	case 0xc2:
	case 0xc3:
	case 0xca:
	case 0xcb:
		return BRANCH_RETURN;
	default:
		return BRANCH_JUMP;
	}
}

/* The masks leave out the bits that ask for pointer authentication. */
static enum branch_kind kind_on_arm64(struct cursor code)
{
	uint32_t word = cur_u32(&code);
	bool is_bl = (word & 0xfc000000) == 0x94000000;
	bool is_blr = (word & 0xfefff000) == 0xd63f0000;
	bool is_ret = (word & 0xfffff000) == 0xd65f0000;

	if (code.failed)
		return BRANCH_UNKNOWN;
	if (is_bl || is_blr)
		return BRANCH_CALL;
	return is_ret ? BRANCH_RETURN : BRANCH_JUMP;
}

enum branch_kind branch_kind_of(unsigned machine, struct cursor code)
{
	if (machine == EM_X86_64)
		return kind_on_x86_64(code);
	return machine == EM_AARCH64 ? kind_on_arm64(code) : BRANCH_UNKNOWN;
}
