/* Which instructions can carry a breakpoint is taken from Linux: arch/x86/kernel/uprobes.c and
 * arch/arm64/kernel/probes/decode-insn.c. */
#include "isa/transfer.h"

#include <elf.h>

#include "isa/instruction.h"
#include "isa/x86_64_encoding.h"

#define X86_NOTRACK 0x3e
#define X86_INT3 0xcc
#define X86_CALL_BYTES 5
#define MAX_RETPOLINE_BYTES 48

#define ARM64_RET 0xd65f0000
#define ARM64_BR 0xd61f0000
#define ARM64_BLR 0xd63f0000
#define ARM64_REGISTER_FIELD 0x3e0
#define ARM64_X19_TO_X28 0x1ff80000
#define ARM64_PACIASP 0xd503233f
#define ARM64_PACIBSP 0xd503237f

static struct transfer transfer_of(const struct instruction *instruction)
{
	static const enum transfer_kind kinds[] = {
		[FLOW_NEXT] = TRANSFER_NEXT,         [FLOW_CALL] = TRANSFER_CALL,
		[FLOW_BRANCH] = TRANSFER_BRANCH,     [FLOW_JUMP] = TRANSFER_JUMP,
		[FLOW_COMPUTED] = TRANSFER_INDIRECT, [FLOW_RETURN] = TRANSFER_RETURN,
		[FLOW_STOP] = TRANSFER_TRAP,
	};
	struct transfer transfer = {
		.kind = kinds[instruction->flow],
		.length = instruction->length,
		.target = instruction->flow == FLOW_NEXT ? 0 : instruction->target,
		.jump_register = NOT_A_REGISTER,
		.sum_register = NOT_A_REGISTER,
		.is_padding = instruction->is_padding,
	};

	for (size_t i = 0; i < instruction->effect_count; i++) {
		const struct effect *effect = &instruction->effects[i];

		if (effect->kind == EFFECT_STORE || effect->reg != TRACKED_STACK)
			continue;
		if (effect->kind == EFFECT_SET && effect->base == TRACKED_STACK)
			transfer.sp_change = effect->offset;
		else
			transfer.has_unknown_sp = true;
	}
	return transfer;
}

static uint8_t x86_dwarf_number(uint8_t number)
{
	static const uint8_t low_numbers[] = { 0, 2, 1, 3, 7, 6, 4, 5 };

	return number < sizeof(low_numbers) ? low_numbers[number] : number;
}

static bool is_among(uint8_t byte, const char *bytes)
{
	return byte && strchr(bytes, byte);
}

/* AMD's XOP and SSE4a, and Intel's APX, have operands that x86_split does not count. */
static bool x86_has_known_length(const struct x86_encoding *op)
{
	if (op->is_vector)
		return op->map != 4 && op->map != 7;
	if (op->map == 0)
		return op->opcode != 0x8f || !(op->reg & 7);
	return op->map != 1 || op->opcode != 0x78;
}

/* The kernel refuses lock and most segment prefixes. */
static bool x86_has_refused_prefix(struct cursor code)
{
	while (is_among(cur_peek(&code), "\x64\x65\x66\x67\xf2\xf3"))
		cur_u8(&code);
	return is_among(cur_peek(&code), "\x26\x2e\x36\x3e\xf0");
}

/* The kernel looks at a vector instruction's opcode as if it had no prefix. These are the opcodes
 * of jumps, calls, returns, nop and popf, which it emulates or mends afterwards. It also takes
 * xchg %rax, %r8 for a nop. */
static bool x86_is_misread(const struct x86_encoding *op)
{
	if (op->map == 0)
		return op->opcode == 0x90 && (op->rex & REX_B);
	return op->is_vector &&
	       ((op->opcode & 0xf0) == 0x70 ||
	        is_among(op->opcode, "\x90\x9a\x9d\xc2\xc3\xca\xcb\xe8\xe9\xea\xeb\xff"));
}

static bool x86_is_steppable(struct cursor code, const struct x86_encoding *op,
                             const struct transfer *transfer)
{
	if (op->is_vector || transfer->kind == TRANSFER_TRAP || x86_has_refused_prefix(code) ||
	    (transfer->kind != TRANSFER_NEXT && op->has_size_prefix))
		return false;
	if (op->map == 0) /* ports, segment registers, interrupts */
		return !is_among(
			op->opcode,
			"\x6c\x6d\x6e\x6f\x8e\xcd\xe4\xe5\xe6\xe7\xec\xed\xee\xef\xfa\xfb");
	return op->map != 1 || op->opcode >= 0x10; /* system instructions come first */
}

/* A retpoline calls over a loop that only speculation enters. It then drops the address that the
 * call pushed, which makes it a return, or overwrites it, which makes it a jump. */
static void x86_merge_retpoline(struct cursor code, uint64_t vaddr, struct transfer *ret)
{
	struct cursor loop = cur_from(code, X86_CALL_BYTES);
	struct cursor end = cur_from(code, ret->target - vaddr);
	struct x86_encoding store;

	if (ret->target - vaddr > MAX_RETPOLINE_BYTES || !cur_accept(&loop, "\xf3\x90\x0f\xae\xe8"))
		return;
	if (cur_accept(&end, "\x48\x8d\x64\x24\x08\xc3")) { /* lea 8(%rsp), %rsp; ret */
		ret->kind = TRANSFER_RETURN;
	} else if (x86_split(end, &store) && store.opcode == 0x89 && cur_take(&end, store.length) &&
	           cur_accept(&end, "\xc3")) { /* mov REGISTER, (%rsp); ret */
		ret->kind = TRANSFER_INDIRECT;
		ret->jump_register = x86_dwarf_number(store.reg);
	} else {
		return;
	}
	ret->length = (uint8_t)(code.left - end.left);
	ret->target = 0;
}

static void x86_describe_plain(struct cursor code, const struct x86_encoding *op, uint64_t vaddr,
                               struct transfer *ret)
{
	if (op->opcode == 0xff && (op->reg & 7) == 4) {
		ret->kind = TRANSFER_INDIRECT;
		ret->is_through_table = op->is_memory && op->rm == X86_NO_BASE;
		ret->is_marked_switch = cur_peek(&code) == X86_NOTRACK;
		if (!op->is_memory)
			ret->jump_register = x86_dwarf_number(op->rm);
	} else if (op->opcode == 0xe8) {
		x86_merge_retpoline(code, vaddr, ret);
	} else if (op->opcode == 0xc2) {
		ret->kind = TRANSFER_RETURN;
	} else if (op->opcode == 0x01 && !op->is_memory) {
		ret->sum_register = x86_dwarf_number(op->rm);
	} else if (op->opcode == 0x8d && op->rm == X86_NO_BASE) { /* lea, with an index */
		ret->sum_register = x86_dwarf_number(op->reg);
	} else if ((op->opcode & 0xf8) == 0xb8) { /* mov $IMMEDIATE, REGISTER */
		ret->address = (uint32_t)op->immediate;
	}
	ret->is_padding |= op->opcode == X86_INT3;
}

static struct transfer x86_decode(struct cursor code, uint64_t vaddr)
{
	struct instruction instruction;
	struct x86_encoding op;

	x86_64_instructions.decode(code, vaddr, &instruction);

	struct transfer transfer = transfer_of(&instruction);

	if (!x86_split(code, &op) || !x86_has_known_length(&op)) {
		transfer.kind = TRANSFER_INVALID;
		return transfer;
	}
	if (op.is_memory && op.rm == X86_RIP_BASE)
		transfer.address = vaddr + op.length + op.displacement;
	else if (op.is_memory && op.rm == X86_NO_BASE)
		transfer.address = (uint32_t)op.displacement;
	if (op.map == 0)
		x86_describe_plain(code, &op, vaddr, &transfer);
	transfer.may_set_result = op.map != 0 || op.opcode <= 0x58 || op.opcode > 0x5f; /* pop */
	transfer.may_set_preserved = true;
	transfer.is_misread = x86_is_misread(&op);
	transfer.is_steppable = !transfer.is_misread && x86_is_steppable(code, &op, &transfer);
	return transfer;
}

static bool arm64_is_literal_load(uint32_t word)
{
	return (word & 0x3b000000) == 0x18000000;
}

/* The kernel simulates plain branches. It refuses those that authenticate, such as retaa. */
static bool arm64_is_steppable(uint32_t word, const struct transfer *transfer)
{
	uint32_t bare = word & ~ARM64_REGISTER_FIELD;
	bool is_control = (word >> 26 & 7) == 5;
	bool is_exclusive = (word & 0x3f000000) == 0x08000000;
	bool is_bti = (word & 0xffffff3f) == 0xd503241f;

	if (!is_control)
		return transfer->kind == TRANSFER_NEXT && !is_exclusive &&
		       !arm64_is_literal_load(word);
	return transfer->target || transfer->is_padding || is_bti || word == ARM64_PACIASP ||
	       word == ARM64_PACIBSP || bare == ARM64_RET || bare == ARM64_BR || bare == ARM64_BLR;
}

static struct transfer arm64_decode(struct cursor code, uint64_t vaddr)
{
	struct instruction instruction;

	arm64_instructions.decode(code, vaddr, &instruction);

	struct transfer transfer = transfer_of(&instruction);
	uint32_t word = cur_u32(&code);
	int64_t words_away = (int32_t)(word << 8) >> 13;
	bool is_pair = (word >> 27 & 7) == 5;
	uint32_t written = 1U << (word & 31) | (is_pair ? 1U << (word >> 10 & 31) : 0);

	if (code.failed)
		transfer.kind = TRANSFER_INVALID;
	if (transfer.kind == TRANSFER_INDIRECT)
		transfer.jump_register = (word & ARM64_REGISTER_FIELD) >> 5;
	if (word >> 24 == 0x8b) /* add, of two 64-bit registers */
		transfer.sum_register = word & 31;
	if (arm64_is_literal_load(word) || (word & 0x9f000000) == 0x10000000) /* or adr */
		transfer.address = vaddr + words_away * sizeof(word);
	transfer.is_padding |= !word;
	transfer.may_set_result = written & 1;
	transfer.may_set_preserved = written & ARM64_X19_TO_X28;
	transfer.is_steppable = arm64_is_steppable(word, &transfer);
	/* Before 6.12 the kernel does such a load itself, as if from its own memory, and faults. */
	transfer.is_misread = arm64_is_literal_load(word);
	return transfer;
}

struct transfer transfer_decode(uint16_t machine, struct cursor code, uint64_t vaddr)
{
	return machine == EM_AARCH64 ? arm64_decode(code, vaddr) : x86_decode(code, vaddr);
}
