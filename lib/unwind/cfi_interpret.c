/* The instructions of a CIE and an FDE describe a table with a row for each address and a column
 * for each register. This runs them up to one row, and keeps the few columns that a walk needs. */
#include "unwind/cfi_record.h"

#define MAX_REMEMBERED_ROWS 32

/* The first three carry an operand in their low bits. */
#define OPERAND_MASK 0x3f

enum opcode {
	CFA_ADVANCE_LOC = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0,
	CFA_NOP = 0x00,
	CFA_SET_LOC = 0x01,
	CFA_ADVANCE_LOC1 = 0x02,
	CFA_ADVANCE_LOC2 = 0x03,
	CFA_ADVANCE_LOC4 = 0x04,
	CFA_OFFSET_EXTENDED = 0x05,
	CFA_RESTORE_EXTENDED = 0x06,
	CFA_UNDEFINED = 0x07,
	CFA_SAME_VALUE = 0x08,
	CFA_REGISTER = 0x09,
	CFA_REMEMBER_STATE = 0x0a,
	CFA_RESTORE_STATE = 0x0b,
	CFA_DEF_CFA = 0x0c,
	CFA_DEF_CFA_REGISTER = 0x0d,
	CFA_DEF_CFA_OFFSET = 0x0e,
	CFA_DEF_CFA_EXPRESSION = 0x0f,
	CFA_EXPRESSION = 0x10,
	CFA_OFFSET_EXTENDED_SF = 0x11,
	CFA_DEF_CFA_SF = 0x12,
	CFA_DEF_CFA_OFFSET_SF = 0x13,
	CFA_VAL_OFFSET = 0x14,
	CFA_VAL_OFFSET_SF = 0x15,
	CFA_VAL_EXPRESSION = 0x16,
	CFA_NEGATE_RA_STATE_WITH_PC = 0x2c,
	CFA_NEGATE_RA_STATE = 0x2d,
	CFA_GNU_ARGS_SIZE = 0x2e,
	CFA_GNU_NEGATIVE_OFFSET_EXTENDED = 0x2f,
};

/* A column for each slot of a rule, and one for the stack pointer. */
#define COLUMN_STACK_POINTER SLOT_COUNT
#define COLUMN_COUNT (SLOT_COUNT + 1)

struct cell {
	enum saved_how how;
	int64_t value;
};

struct row {
	uint64_t cfa_register;
	int64_t cfa_offset;
	int32_t cfa_expression; /* 0 for none: a record's length lies at that position */
	struct cell cells[COLUMN_COUNT];
};

struct interpreter {
	const struct cfi_section *section;
	size_t section_number;
	const struct cie *cie;
	uint64_t column_registers[COLUMN_COUNT];
	struct cursor code;
	uint64_t row_vaddr;
	struct row row;
	struct row initial;
	struct row *remembered;
	size_t remembered_count;
};

static bool is_arm64(const struct interpreter *in)
{
	return in->section->machine == EM_AARCH64;
}

static int64_t scale(const struct interpreter *in, uint64_t factored)
{
	return (int64_t)(factored * (uint64_t)in->cie->data_factor);
}

static int64_t take_offset(struct interpreter *in)
{
	return scale(in, cur_uleb(&in->code));
}

static int64_t take_signed_offset(struct interpreter *in)
{
	return scale(in, (uint64_t)cur_sleb(&in->code));
}

/* Steps over an expression and returns its position. */
static int32_t take_expression(struct interpreter *in)
{
	uint64_t offset = cfi_offset_of(in->section, &in->code);

	cur_take(&in->code, cur_uleb(&in->code));
	return cfi_position(in->section_number, offset);
}

static void advance(struct interpreter *in, uint64_t factored)
{
	in->row_vaddr += factored * in->cie->code_factor;
}

static void set_cell(struct interpreter *in, uint64_t number, enum saved_how how, int64_t value)
{
	for (size_t column = 0; column < COLUMN_COUNT; column++) {
		if (in->column_registers[column] == number)
			in->row.cells[column] = (struct cell){ how, value };
	}
}

static void restore_cell(struct interpreter *in, uint64_t number)
{
	for (size_t column = 0; column < COLUMN_COUNT; column++) {
		if (in->column_registers[column] == number)
			in->row.cells[column] = in->initial.cells[column];
	}
}

static void take_cfa_register(struct interpreter *in)
{
	in->row.cfa_register = cur_uleb(&in->code);
	in->row.cfa_expression = 0;
}

/* Each run_ function returns false if the opcode is not of its kind. */
static bool run_location_opcode(struct interpreter *in, uint8_t opcode)
{
	switch (opcode) {
	case CFA_SET_LOC:
		in->row_vaddr = cfi_read_pointer(in->section, &in->code, in->cie->pointer_encoding);
		return true;
	case CFA_ADVANCE_LOC1:
		advance(in, cur_u8(&in->code));
		return true;
	case CFA_ADVANCE_LOC2:
		advance(in, cur_u16(&in->code));
		return true;
	case CFA_ADVANCE_LOC4:
		advance(in, cur_u32(&in->code));
		return true;
	default:
		return false;
	}
}

static bool run_cfa_opcode(struct interpreter *in, uint8_t opcode)
{
	switch (opcode) {
	case CFA_DEF_CFA:
		take_cfa_register(in);
		in->row.cfa_offset = (int64_t)cur_uleb(&in->code);
		return true;
	case CFA_DEF_CFA_SF:
		take_cfa_register(in);
		in->row.cfa_offset = take_signed_offset(in);
		return true;
	case CFA_DEF_CFA_REGISTER:
		take_cfa_register(in);
		return true;
	case CFA_DEF_CFA_OFFSET:
		in->row.cfa_offset = (int64_t)cur_uleb(&in->code);
		return true;
	case CFA_DEF_CFA_OFFSET_SF:
		in->row.cfa_offset = take_signed_offset(in);
		return true;
	case CFA_DEF_CFA_EXPRESSION:
		in->row.cfa_expression = take_expression(in);
		return true;
	default:
		return false;
	}
}

/* False also where the opcode cannot be carried out. */
static bool run_state_opcode(struct interpreter *in, uint8_t opcode)
{
	switch (opcode) {
	case CFA_NOP:
		return true;
	case CFA_GNU_ARGS_SIZE:
		cur_uleb(&in->code);
		return true;
	case CFA_REMEMBER_STATE:
		if (in->remembered_count == MAX_REMEMBERED_ROWS)
			return false;
		in->remembered[in->remembered_count++] = in->row;
		return true;
	case CFA_RESTORE_STATE:
		if (!in->remembered_count)
			return false;
		in->row = in->remembered[--in->remembered_count];
		return true;
	case CFA_NEGATE_RA_STATE:
	case CFA_NEGATE_RA_STATE_WITH_PC:
		/* The walk strips every return address, whether it is signed or not. */
		return is_arm64(in);
	default:
		return false;
	}
}

static bool run_register_opcode(struct interpreter *in, uint8_t opcode)
{
	uint64_t number = cur_uleb(&in->code);

	switch (opcode) {
	case CFA_OFFSET_EXTENDED:
		set_cell(in, number, SAVED_AT_CFA, take_offset(in));
		return true;
	case CFA_OFFSET_EXTENDED_SF:
		set_cell(in, number, SAVED_AT_CFA, take_signed_offset(in));
		return true;
	case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
		set_cell(in, number, SAVED_AT_CFA, scale(in, 0 - cur_uleb(&in->code)));
		return true;
	case CFA_VAL_OFFSET:
		set_cell(in, number, SAVED_IS_CFA, take_offset(in));
		return true;
	case CFA_VAL_OFFSET_SF:
		set_cell(in, number, SAVED_IS_CFA, take_signed_offset(in));
		return true;
	case CFA_RESTORE_EXTENDED:
		restore_cell(in, number);
		return true;
	case CFA_UNDEFINED:
		set_cell(in, number, SAVED_UNDEFINED, 0);
		return true;
	case CFA_SAME_VALUE:
		set_cell(in, number, SAVED_SAME, 0);
		return true;
	case CFA_REGISTER:
		set_cell(in, number, SAVED_IN_REGISTER, (int64_t)cur_uleb(&in->code));
		return true;
	case CFA_EXPRESSION:
		set_cell(in, number, SAVED_AT_EXPRESSION, take_expression(in));
		return true;
	case CFA_VAL_EXPRESSION:
		set_cell(in, number, SAVED_IS_EXPRESSION, take_expression(in));
		return true;
	default:
		return false;
	}
}

static bool run_instruction(struct interpreter *in)
{
	uint8_t opcode = cur_u8(&in->code);
	uint8_t operand = opcode & OPERAND_MASK;

	switch (opcode - operand) {
	case CFA_ADVANCE_LOC:
		advance(in, operand);
		return true;
	case CFA_OFFSET:
		set_cell(in, operand, SAVED_AT_CFA, take_offset(in));
		return true;
	case CFA_RESTORE:
		restore_cell(in, operand);
		return true;
	default:
		return run_cfa_opcode(in, opcode) || run_location_opcode(in, opcode) ||
		       run_state_opcode(in, opcode) || run_register_opcode(in, opcode);
	}
}

static bool run_until(struct interpreter *in, struct cursor code, uint64_t vaddr, uint32_t *steps)
{
	in->code = code;
	while (in->code.left && in->row_vaddr <= vaddr) {
		++*steps;
		if (!run_instruction(in))
			return false;
	}
	return !in->code.failed;
}

static bool narrow(int64_t value, int32_t *ret)
{
	*ret = (int32_t)value;
	return *ret == value;
}

/* Our rules take the CFA for the caller's stack pointer, so a row that says otherwise, as in
 * longjmp and setcontext, gives no rule. A signal frame states both, and they agree. */
static bool is_cfa_the_stack_pointer(const struct interpreter *in)
{
	struct cell cell = in->row.cells[COLUMN_STACK_POINTER];

	return cell.how == SAVED_SAME || cell.how == SAVED_UNDEFINED ||
	       (cell.how == SAVED_IS_CFA && cell.value == 0) || in->cie->is_signal_frame;
}

/* Hand-written code may name any register as the one that holds its return address. */
static bool locate_return_address(struct interpreter *in)
{
	struct cell *cell = &in->row.cells[SLOT_RETURN];
	uint64_t number = in->cie->return_register;

	if (cell->how != SAVED_SAME || (is_arm64(in) && number == ARM64_LR))
		return true;
	*cell = (struct cell){ SAVED_IN_REGISTER, (int64_t)number };
	return number < (is_arm64(in) ? ARM64_PC : X86_64_RIP);
}

static bool make_rule(const struct interpreter *in, struct unwind_rule *rule)
{
	const struct row *row = &in->row;

	*rule = (struct unwind_rule){ 0 };
	if (in->cie->is_signal_frame)
		rule->flags |= RULE_SIGNAL_FRAME;
	for (size_t slot = 0; slot < SLOT_COUNT; slot++) {
		rule->how[slot] = (uint8_t)row->cells[slot].how;
		if (!narrow(row->cells[slot].value, &rule->value[slot]))
			return false;
	}
	if (row->cfa_expression) {
		rule->cfa_register = CFA_BY_EXPRESSION;
		rule->cfa_offset = row->cfa_expression;
		return true;
	}
	rule->cfa_register = (uint8_t)row->cfa_register;
	return row->cfa_register < REGISTER_COUNT && narrow(row->cfa_offset, &rule->cfa_offset);
}

bool cfi_interpret(const struct cfi_section *section, size_t section_number, const struct fde *fde,
                   uint64_t vaddr, uint32_t *steps, struct unwind_rule *ret)
{
	struct row remembered[MAX_REMEMBERED_ROWS];
	struct interpreter in = {
		.section = section,
		.section_number = section_number,
		.cie = &fde->cie,
		.row_vaddr = fde->range.start,
		.row.cfa_register = REGISTER_COUNT,
		.remembered = remembered,
	};

	in.column_registers[SLOT_RETURN] = fde->cie.return_register;
	in.column_registers[SLOT_FRAME_POINTER] = is_arm64(&in) ? ARM64_FP : X86_64_RBP;
	in.column_registers[SLOT_BASE] = is_arm64(&in) ? ARM64_X19 : X86_64_RBX;
	in.column_registers[COLUMN_STACK_POINTER] = is_arm64(&in) ? ARM64_SP : X86_64_RSP;
	if (!run_until(&in, fde->cie.instructions, vaddr, steps))
		return false;
	in.initial = in.row;
	return run_until(&in, fde->instructions, vaddr, steps) && is_cfa_the_stack_pointer(&in) &&
	       locate_return_address(&in) && make_rule(&in, ret);
}
