/* What arm64 instructions do to control flow, sp, x19, x29 and x30. */
#include "isa/instruction.h"

#define LENGTH 4
#define NOP 0xd503201f

static uint32_t bits(uint32_t word, unsigned low, unsigned count)
{
	return word >> low & ((1U << count) - 1);
}

static int32_t signed_bits(uint32_t word, unsigned low, unsigned count)
{
	return (int32_t)(word << (32 - low - count)) >> (32 - count);
}

/* The register in the field at `low`, where 31 means zero. */
static enum tracked data_register(uint32_t word, unsigned low)
{
	switch (bits(word, low, 5)) {
	case ARM64_X19:
		return TRACKED_BASE;
	case ARM64_FP:
		return TRACKED_FRAME;
	case ARM64_LR:
		return TRACKED_LINK;
	default:
		return UNTRACKED;
	}
}

/* The same, where 31 means sp. */
static enum tracked address_register(uint32_t word, unsigned low)
{
	return bits(word, low, 5) == ARM64_SP ? TRACKED_STACK : data_register(word, low);
}

static void go_to(struct instruction *ret, enum flow flow, uint64_t vaddr, int64_t distance)
{
	ret->flow = flow;
	ret->target = vaddr + distance * LENGTH;
}

static void describe_control(uint32_t word, uint64_t vaddr, struct instruction *ret)
{
	static const uint8_t register_flows[] = { FLOW_COMPUTED, FLOW_CALL, FLOW_RETURN,
		                                  FLOW_STOP };

	if (bits(word, 26, 5) == 0x05) /* b, bl */
		go_to(ret, word >> 31 ? FLOW_CALL : FLOW_JUMP, vaddr, signed_bits(word, 0, 26));
	else if (word >> 24 == 0x54 || bits(word, 25, 6) == 0x1a) /* b.cond, cbz, cbnz */
		go_to(ret, FLOW_BRANCH, vaddr, signed_bits(word, 5, 19));
	else if (bits(word, 25, 6) == 0x1b) /* tbz, tbnz */
		go_to(ret, FLOW_BRANCH, vaddr, signed_bits(word, 5, 14));
	else if (word >> 25 == 0x6b) /* br, blr, ret */
		ret->flow = register_flows[bits(word, 21, 2)];
	else if (word >> 24 == 0xd4 && bits(word, 21, 3)) /* brk, hlt */
		ret->flow = FLOW_STOP;
	ret->is_padding = word == NOP;
}

/* The form of a load or store with an offset. */
struct access {
	int32_t offset;
	bool moves_base;
	bool is_offset_late; /* only the base gets it, after the access */
	bool is_whole;       /* of 64-bit registers */
	bool is_load;
	bool is_pair;
};

static void transfer(struct instruction *ret, const struct access *access, enum tracked reg,
                     enum tracked base, int32_t offset)
{
	if (access->is_load)
		instruction_add(ret, EFFECT_LOAD, reg, access->is_whole ? base : UNTRACKED, offset);
	else
		instruction_add(ret, EFFECT_STORE, access->is_whole ? reg : UNTRACKED, base,
		                offset);
}

static void describe_access(uint32_t word, struct access access, struct instruction *ret)
{
	enum tracked base = address_register(word, 5);
	int32_t offset = access.is_offset_late ? 0 : access.offset;
	bool is_vector = bits(word, 26, 1);

	if (!is_vector)
		transfer(ret, &access, data_register(word, 0), base, offset);
	if (!is_vector && access.is_pair)
		transfer(ret, &access, data_register(word, 10), base,
		         offset + (access.is_whole ? 8 : 4));
	if (access.moves_base)
		instruction_add(ret, EFFECT_SET, base, base, access.offset);
}

static void describe_memory(uint32_t word, struct instruction *ret)
{
	unsigned size = word >> 30;
	struct access access = { .is_whole = size == 3, .is_load = bits(word, 22, 2) };

	if (bits(word, 27, 3) == 5) { /* ldp, stp */
		access.offset =
			signed_bits(word, 15, 7) * (4 << (bits(word, 26, 1) ? size : size / 2));
		access.moves_base = bits(word, 23, 1);
		access.is_offset_late = bits(word, 23, 2) == 1;
		access.is_whole = size == 2;
		access.is_load = bits(word, 22, 1);
		access.is_pair = true;
	} else if (bits(word, 27, 3) != 7) { /* exclusive, literal and vector forms */
		return;
	} else if (bits(word, 24, 1)) {
		access.offset = (int32_t)(bits(word, 10, 12) << size);
	} else if (!bits(word, 21, 1)) {
		access.offset = signed_bits(word, 12, 9);
		access.moves_base = bits(word, 10, 1);
		access.is_offset_late = bits(word, 10, 2) == 1;
	} else { /* the offset is in a register */
		if (access.is_load && !bits(word, 26, 1))
			instruction_clobber(ret, data_register(word, 0));
		return;
	}
	describe_access(word, access, ret);
}

static void describe_arithmetic(uint32_t word, struct instruction *ret)
{
	bool sets_flags = bits(word, 29, 1);
	bool is_logical = bits(word, 23, 6) == 0x24 && bits(word, 29, 2) != 3;
	bool is_extended = bits(word, 21, 8) == 0x59 && !sets_flags;

	if (word >> 31 && bits(word, 23, 6) == 0x22 && !sets_flags) { /* add, sub */
		int32_t amount = (int32_t)(bits(word, 10, 12) << 12 * bits(word, 22, 1));

		instruction_add(ret, EFFECT_SET, address_register(word, 0),
		                address_register(word, 5), bits(word, 30, 1) ? -amount : amount);
	} else if ((word & 0xffe0ffe0) == 0xaa0003e0) { /* mov */
		instruction_add(ret, EFFECT_SET, data_register(word, 0), data_register(word, 16),
		                0);
	} else if (word >> 16 != 0xdac1) { /* signing leaves the address that a register holds */
		instruction_clobber(ret, is_logical || is_extended ? address_register(word, 0)
		                                                   : data_register(word, 0));
	}
}

static void decode(struct cursor code, uint64_t vaddr, struct instruction *ret)
{
	uint32_t word = cur_u32(&code);

	*ret = (struct instruction){ .length = LENGTH };
	if (word >> 16 == 0)
		ret->flow = FLOW_STOP;
	else if (bits(word, 26, 3) == 5)
		describe_control(word, vaddr, ret);
	else if (bits(word, 27, 1) && !bits(word, 25, 1))
		describe_memory(word, ret);
	else if (bits(word, 26, 3) == 4 || bits(word, 25, 3) == 5)
		describe_arithmetic(word, ret);
	/* An address is taken in two steps, which can be far apart, so a function that is only
	 * called through a pointer is found by its `stp x29, x30, [sp, -N]!`. */
	if ((word & 0xffe07fff) == 0xa9a07bfd)
		ret->target = vaddr;
}

/* adrp x16; ldr x17, [x16, N]; add x16, x16, N; br x17 */
#define PLT_ENTRY "????\x11??\xf9\x10??\x91\x20\x02\x1f\xd6"

static const struct idiom idioms[] = {
	/* mov x8, SYS_rt_sigreturn; svc 0 */
	{ "\x68\x11\x80\xd2\x01\0\0\xd4", 8, 0, 4, IDIOM_SIGRETURN, 0 },
	/* The child of musl's clone: ldp x1, x0, [sp], 16; blr x1; mov x8, SYS_exit; svc 0 */
	{ "\xe1\x03\xc1\xa8\x20\0\x3f\xd6\xa8\x0b\x80\xd2", 12, 0, 12, IDIOM_OUTERMOST, 0 },
	/* Lazy binding starts with stp x16, x30, [sp, -16]! */
	{ "\xf0\x7b\xbf\xa9" PLT_ENTRY, 20, 4, 16, IDIOM_STUB, 16 },
	{ PLT_ENTRY, 16, 0, 12, IDIOM_STUB, 0 },
	{ 0 },
};

const struct instruction_set arm64_instructions = {
	.decode = decode,
	.idioms = idioms,
	.dwarf_numbers = { ARM64_LR, ARM64_FP, ARM64_X19, ARM64_SP },
};
