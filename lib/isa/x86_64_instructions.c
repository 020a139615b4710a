/* What x86-64 instructions do to control flow, rsp, rbp and rbx. Writes by vector and bit
 * instructions go unnoticed: compilers use none of them to move a stack or restore a register. */
#include "isa/instruction.h"
#include "isa/x86_64_encoding.h"

#define WORD 8

static enum tracked tracked_of(unsigned number)
{
	switch (number) {
	case 3:
		return TRACKED_BASE;
	case 4:
		return TRACKED_STACK;
	case 5:
		return TRACKED_FRAME;
	default:
		return UNTRACKED;
	}
}

static enum tracked register_in_opcode(const struct x86_encoding *op)
{
	return tracked_of((op->opcode & 7) | (op->rex & REX_B ? 8 : 0));
}

static enum tracked register_in_rm(const struct x86_encoding *op)
{
	return op->is_memory ? UNTRACKED : tracked_of(op->rm);
}

static void push(struct instruction *ret, enum tracked reg)
{
	instruction_add(ret, EFFECT_STORE, reg, TRACKED_STACK, -WORD);
	instruction_add(ret, EFFECT_SET, TRACKED_STACK, TRACKED_STACK, -WORD);
}

static void pop(struct instruction *ret, enum tracked reg)
{
	instruction_add(ret, EFFECT_SET, TRACKED_STACK, TRACKED_STACK, WORD);
	instruction_add(ret, EFFECT_LOAD, reg, TRACKED_STACK, -WORD);
}

static void go_to(struct instruction *ret, enum flow flow, const struct x86_encoding *op,
                  uint64_t next)
{
	ret->flow = flow;
	ret->target = next + op->immediate;
}

static void describe_move(const struct x86_encoding *op, uint64_t next, struct instruction *ret)
{
	enum tracked reg = tracked_of(op->reg);
	enum tracked rm = tracked_of(op->rm);
	bool is_wide = op->rex & REX_W;

	if (op->opcode == 0x8d && op->rm == X86_RIP_BASE)
		ret->target = next + op->displacement;
	if (op->opcode != 0x89)
		instruction_add(ret, op->opcode == 0x8b && op->is_memory ? EFFECT_LOAD : EFFECT_SET,
		                reg, is_wide ? rm : UNTRACKED, op->displacement);
	else if (op->is_memory)
		instruction_add(ret, EFFECT_STORE, is_wide ? reg : UNTRACKED, rm, op->displacement);
	else
		instruction_add(ret, EFFECT_SET, rm, is_wide ? reg : UNTRACKED, 0);
}

static void describe_arithmetic(const struct x86_encoding *op, struct instruction *ret)
{
	enum {
		ADD = 0,
		SUB = 5,
		CMP = 7
	};
	enum tracked reg = register_in_rm(op);
	unsigned operation = op->reg & 7;

	if ((op->rex & REX_W) && (operation == ADD || operation == SUB))
		instruction_add(
			ret, EFFECT_SET, reg, reg,
			(int32_t)(operation == ADD ? op->immediate : -(int64_t)op->immediate));
	else if (operation != CMP)
		instruction_clobber(ret, reg);
}

static void describe_group_ff(const struct x86_encoding *op, struct instruction *ret)
{
	enum {
		INC,
		DEC,
		CALL,
		JUMP = 4,
		PUSH = 6
	};

	switch (op->reg & 7) {
	case INC:
	case DEC:
		instruction_clobber(ret, register_in_rm(op));
		break;
	case CALL:
		ret->flow = FLOW_CALL;
		break;
	case JUMP:
		ret->flow = op->rm == X86_RIP_BASE ? FLOW_RETURN : FLOW_COMPUTED;
		break;
	case PUSH:
		push(ret, register_in_rm(op));
		break;
	default:
		ret->flow = FLOW_STOP;
	}
}

static void describe_control(const struct x86_encoding *op, uint64_t next, struct instruction *ret)
{
	switch (op->opcode) {
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		go_to(ret, FLOW_BRANCH, op, next);
		break;
	case 0xc3:
		ret->flow = FLOW_RETURN;
		break;
	case 0xc2: /* a return that pops arguments, which no C compiler emits */
	case 0xc8: /* enter */
	case 0xca ... 0xcc:
	case 0xcf:
	case 0xf4:
		ret->flow = FLOW_STOP;
		break;
	case 0xe8:
		go_to(ret, FLOW_CALL, op, next);
		break;
	case 0xe9:
	case 0xeb:
		go_to(ret, FLOW_JUMP, op, next);
		break;
	case 0xff:
		describe_group_ff(op, ret);
		break;
	default:
		break;
	}
}

static void describe_plain(const struct x86_encoding *op, uint64_t next, struct instruction *ret)
{
	switch (op->opcode) {
	case 0x00 ... 0x37: /* add, or, adc, sbb, and, sub, xor */
		if ((op->opcode & 7) == 1)
			instruction_clobber(ret, register_in_rm(op));
		else if ((op->opcode & 7) == 3)
			instruction_clobber(ret, tracked_of(op->reg));
		break;
	case 0x50 ... 0x57:
		push(ret, register_in_opcode(op));
		break;
	case 0x58 ... 0x5f:
		pop(ret, register_in_opcode(op));
		break;
	case 0x68:
	case 0x6a:
	case 0x9c:
		push(ret, UNTRACKED);
		break;
	case 0x8f:
	case 0x9d:
		pop(ret, register_in_rm(op));
		break;
	case 0x63: /* movsxd */
	case 0x69: /* imul */
	case 0x6b:
		instruction_clobber(ret, tracked_of(op->reg));
		break;
	case 0x81:
	case 0x83:
		describe_arithmetic(op, ret);
		break;
	case 0x87: /* xchg */
		instruction_clobber(ret, tracked_of(op->reg));
		instruction_clobber(ret, register_in_rm(op));
		break;
	case 0x89:
	case 0x8b:
	case 0x8d:
		describe_move(op, next, ret);
		break;
	case 0x90:
		ret->is_padding = true;
		break;
	case 0x91 ... 0x97: /* xchg */
	case 0xb8 ... 0xbf: /* mov */
		instruction_clobber(ret, register_in_opcode(op));
		break;
	case 0xc1: /* shifts */
	case 0xd1:
	case 0xd3:
	case 0xc7: /* mov */
		instruction_clobber(ret, register_in_rm(op));
		break;
	case 0xc9: /* leave */
		instruction_add(ret, EFFECT_SET, TRACKED_STACK, TRACKED_FRAME, 0);
		pop(ret, TRACKED_FRAME);
		break;
	default:
		describe_control(op, next, ret);
	}
}

static void describe_escaped(const struct x86_encoding *op, uint64_t next, struct instruction *ret)
{
	switch (op->opcode) {
	case 0x0b: /* ud2, ud1, ud0 */
	case 0xb9:
	case 0xff:
		ret->flow = FLOW_STOP;
		break;
	case 0x1f:
		ret->is_padding = true;
		break;
	case 0x40 ... 0x4f: /* cmov */
	case 0xaf:          /* imul */
	case 0xb6 ... 0xb8: /* movzx, popcnt */
	case 0xbc ... 0xbf: /* bit scans, movsx */
		instruction_clobber(ret, tracked_of(op->reg));
		break;
	case 0x80 ... 0x8f:
		go_to(ret, FLOW_BRANCH, op, next);
		break;
	default:
		break;
	}
}

static void decode(struct cursor code, uint64_t vaddr, struct instruction *ret)
{
	struct x86_encoding op;

	*ret = (struct instruction){ .length = 1, .flow = FLOW_STOP };
	if (!x86_split(code, &op))
		return;
	ret->length = op.length;
	ret->flow = FLOW_NEXT;
	if (op.map == 0)
		describe_plain(&op, vaddr + op.length, ret);
	else if (op.map == 1 && !op.is_vector)
		describe_escaped(&op, vaddr + op.length, ret);
}

#define LAZY_PLT_ENTRY "\xff\x25????\x68????\xe9"
#define LAZY_PLT_HEADER "\xff\x35????\xff\x25"

static const struct idiom idioms[] = {
	/* mov $SYS_rt_sigreturn, %rax or %eax; syscall */
	{ "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9, 0, 7, IDIOM_SIGRETURN, 0 },
	{ "\xb8\x0f\0\0\0\x0f\x05", 7, 0, 5, IDIOM_SIGRETURN, 0 },
	/* The child of musl's clone: xor %ebp, %ebp; pop %rdi; call *%r9; then it exits. */
	{ "\x31\xed\x5f\x41\xff\xd1", 6, 0, 14, IDIOM_OUTERMOST, 0 },
	/* Lazy binding jumps to the resolver with two more words on the stack. */
	{ LAZY_PLT_ENTRY, 12, 6, 6, IDIOM_STUB, 8 },
	{ LAZY_PLT_ENTRY, 12, 11, 11, IDIOM_STUB, 16 },
	{ LAZY_PLT_HEADER, 8, 0, 0, IDIOM_STUB, 16 },
	{ LAZY_PLT_HEADER, 8, 6, 6, IDIOM_STUB, 24 },
	{ 0 },
};

const struct instruction_set x86_64_instructions = {
	.decode = decode,
	.skip_plain = x86_skip_plain,
	.idioms = idioms,
	.dwarf_numbers = { X86_64_RIP, X86_64_RBP, X86_64_RBX, X86_64_RSP },
	.pushed_by_call = WORD,
};
