/* A stack machine. Every fault fails the code's cursor, which ends the run. */
#include "unwind/expression.h"

#define MAX_STEPS 1000
#define MAX_DEPTH 64
#define WORD_BITS 64

enum opcode {
	OP_DEREF = 0x06,
	OP_CONST1U = 0x08, /* then signed, and both again for 2, 4 and 8 bytes */
	OP_CONST8S = 0x0f,
	OP_CONSTU = 0x10,
	OP_CONSTS = 0x11,
	OP_DUP = 0x12,
	OP_DROP = 0x13,
	OP_OVER = 0x14,
	OP_PICK = 0x15,
	OP_SWAP = 0x16,
	OP_ROT = 0x17,
	OP_ABS = 0x19,
	OP_AND = 0x1a,
	OP_DIV = 0x1b,
	OP_MINUS = 0x1c,
	OP_MOD = 0x1d,
	OP_MUL = 0x1e,
	OP_NEG = 0x1f,
	OP_NOT = 0x20,
	OP_OR = 0x21,
	OP_PLUS = 0x22,
	OP_PLUS_UCONST = 0x23,
	OP_SHL = 0x24,
	OP_SHR = 0x25,
	OP_SHRA = 0x26,
	OP_XOR = 0x27,
	OP_BRA = 0x28,
	OP_EQ = 0x29,
	OP_GE = 0x2a,
	OP_GT = 0x2b,
	OP_LE = 0x2c,
	OP_LT = 0x2d,
	OP_NE = 0x2e,
	OP_SKIP = 0x2f,
	OP_LIT0 = 0x30,
	OP_LIT31 = 0x4f,
	OP_BREG0 = 0x70,
	OP_BREG31 = 0x8f,
	OP_BREGX = 0x92,
	OP_DEREF_SIZE = 0x94,
	OP_NOP = 0x96,
};

struct machine {
	struct cursor whole;
	struct cursor code;
	const struct registers *registers;
	const struct stack_copy *memory;
	bool has_left_copy;
	uint64_t last_read; /* its address */
	size_t depth;
	uint64_t values[MAX_DEPTH];
};

static uint64_t fail(struct machine *machine)
{
	cur_fail(&machine->code);
	return 0;
}

static void push(struct machine *machine, uint64_t value)
{
	if (machine->depth == MAX_DEPTH)
		fail(machine);
	else
		machine->values[machine->depth++] = value;
}

static uint64_t pop(struct machine *machine)
{
	return machine->depth ? machine->values[--machine->depth] : fail(machine);
}

static uint64_t pick(struct machine *machine, size_t below_top)
{
	if (below_top >= machine->depth)
		return fail(machine);
	return machine->values[machine->depth - 1 - below_top];
}

/* Moves the top value beneath the `count` that follow it. */
static void sink_top(struct machine *machine, size_t count)
{
	if (count >= machine->depth) {
		fail(machine);
		return;
	}

	uint64_t *place = &machine->values[machine->depth - 1 - count];
	uint64_t top = place[count];

	memmove(place + 1, place, count * sizeof(*place));
	*place = top;
}

static uint64_t take_constant(struct machine *machine, unsigned variant)
{
	unsigned width = 1U << (variant / 2);
	uint64_t sign_bit = variant % 2 ? 1ULL << (8 * width - 1) : 0;

	return (cur_uint(&machine->code, width) ^ sign_bit) - sign_bit;
}

static uint64_t register_plus_offset(struct machine *machine, uint64_t number)
{
	uint64_t value;

	if (!register_get(machine->registers, number, &value))
		return fail(machine);
	return value + (uint64_t)cur_sleb(&machine->code);
}

static uint64_t load(struct machine *machine, size_t width)
{
	uint64_t address = pop(machine);

	if (machine->code.failed || !width || width > sizeof(uint64_t))
		return fail(machine);

	struct cursor bytes = cur_from(machine->memory->bytes, address - machine->memory->start);
	uint64_t value = cur_uint(&bytes, width);

	machine->has_left_copy = bytes.failed;
	machine->last_read = address;
	return bytes.failed ? fail(machine) : value;
}

static void jump_if(struct machine *machine, bool is_taken)
{
	int16_t distance = (int16_t)cur_u16(&machine->code);
	uint64_t here = machine->whole.left - machine->code.left;

	if (is_taken && !machine->code.failed)
		machine->code = cur_from(machine->whole, here + (uint64_t)distance);
}

static uint64_t absolute(uint64_t value)
{
	return (int64_t)value < 0 ? 0 - value : value;
}

static uint64_t divide(struct machine *machine, int64_t left, int64_t right)
{
	if (!right || (left == INT64_MIN && right == -1))
		return fail(machine);
	return (uint64_t)(left / right);
}

static uint64_t combine(struct machine *machine, uint8_t opcode)
{
	uint64_t right = pop(machine);
	uint64_t left = pop(machine);

	switch (opcode) {
	case OP_AND:
		return left & right;
	case OP_OR:
		return left | right;
	case OP_XOR:
		return left ^ right;
	case OP_PLUS:
		return left + right;
	case OP_MINUS:
		return left - right;
	case OP_MUL:
		return left * right;
	case OP_DIV:
		return divide(machine, (int64_t)left, (int64_t)right);
	case OP_MOD:
		return right ? left % right : fail(machine);
	case OP_SHL:
		return right < WORD_BITS ? left << right : 0;
	case OP_SHR:
		return right < WORD_BITS ? left >> right : 0;
	case OP_SHRA:
		return (uint64_t)((int64_t)left >> (right < WORD_BITS ? right : WORD_BITS - 1));
	case OP_EQ:
		return left == right;
	case OP_NE:
		return left != right;
	case OP_GE:
		return (int64_t)left >= (int64_t)right;
	case OP_GT:
		return (int64_t)left > (int64_t)right;
	case OP_LE:
		return (int64_t)left <= (int64_t)right;
	case OP_LT:
		return (int64_t)left < (int64_t)right;
	default:
		return fail(machine);
	}
}

/* The value that an opcode pushes. */
static uint64_t compute(struct machine *machine, uint8_t opcode)
{
	switch (opcode) {
	case OP_LIT0 ... OP_LIT31:
		return opcode - OP_LIT0;
	case OP_CONST1U ... OP_CONST8S:
		return take_constant(machine, opcode - OP_CONST1U);
	case OP_CONSTU:
		return cur_uleb(&machine->code);
	case OP_CONSTS:
		return (uint64_t)cur_sleb(&machine->code);
	case OP_BREG0 ... OP_BREG31:
		return register_plus_offset(machine, opcode - OP_BREG0);
	case OP_BREGX:
		return register_plus_offset(machine, cur_uleb(&machine->code));
	case OP_DEREF:
		return load(machine, sizeof(uint64_t));
	case OP_DEREF_SIZE:
		return load(machine, cur_u8(&machine->code));
	case OP_DUP:
		return pick(machine, 0);
	case OP_OVER:
		return pick(machine, 1);
	case OP_PICK:
		return pick(machine, cur_u8(&machine->code));
	case OP_ABS:
		return absolute(pop(machine));
	case OP_NEG:
		return 0 - pop(machine);
	case OP_NOT:
		return ~pop(machine);
	case OP_PLUS_UCONST:
		push(machine, cur_uleb(&machine->code));
		return combine(machine, OP_PLUS);
	default:
		return combine(machine, opcode);
	}
}

static void step(struct machine *machine)
{
	uint8_t opcode = cur_u8(&machine->code);

	switch (opcode) {
	case OP_NOP:
		break;
	case OP_DROP:
		pop(machine);
		break;
	case OP_SWAP:
		sink_top(machine, 1);
		break;
	case OP_ROT:
		sink_top(machine, 2);
		break;
	case OP_SKIP:
		jump_if(machine, true);
		break;
	case OP_BRA:
		jump_if(machine, pop(machine) != 0);
		break;
	default:
		push(machine, compute(machine, opcode));
	}
}

enum expression_result expression_evaluate(struct cursor code, const struct registers *registers,
                                           const struct stack_copy *stack, const uint64_t *first,
                                           uint32_t *steps, uint64_t *ret)
{
	struct machine machine = {
		.whole = code, .code = code, .registers = registers, .memory = stack
	};

	if (first)
		push(&machine, *first);
	for (unsigned run = 0; machine.code.left && run < MAX_STEPS; run++) {
		step(&machine);
		++*steps;
	}
	if (machine.has_left_copy) {
		*ret = machine.last_read;
		return EXPRESSION_OUTSIDE_COPY;
	}
	if (machine.code.failed || machine.code.left || !machine.depth)
		return EXPRESSION_FAILED;
	*ret = pop(&machine);
	return EXPRESSION_DONE;
}
