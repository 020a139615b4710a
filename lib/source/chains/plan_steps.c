/* Addresses are read as user memory, so the kernel refuses its own, and an absent page fails the
 * read and is not faulted in. Most of the time goes to the number of reads, whatever their size. So
 * the read of a string's header goes on ahead, and a short text is then taken from there. */
#include "source/chains/plan_steps.h"

#define AHEAD_BYTES (MAX_READ_BYTES / 2)
#define LEAST_PAGE_BITS 12

static void load_operand(struct assembler *out, enum bpf_register to, struct operand operand)
{
	if (operand.is_variable)
		load_variable(out, to, (unsigned)operand.value);
	else
		asm_compute(out, BPF_MOV, to, operand.value);
}

/* R1 is where to, R2 the size and R3 the address. */
static void emit_read_user(struct assembler *out, bpf_label faulted)
{
	asm_store(out, WORD_BYTES, SCRATCH, SCRATCH_AT(last_address), R3);
	asm_call(out, BPF_FUNC_probe_read_user);
	asm_jump_if(out, R0, BPF_JNE, 0, faulted);
}

/* Raises the size in R2 unless that would reach the next page, which may be absent. */
static void emit_read_ahead(struct assembler *out, int size, bpf_label never)
{
	asm_combine(out, BPF_MOV, R1, R3);
	asm_compute(out, BPF_AND, R1, (1 << LEAST_PAGE_BITS) - 1);
	asm_compute(out, BPF_ADD, R1, AHEAD_BYTES);
	asm_compute(out, BPF_RSH, R1, LEAST_PAGE_BITS);
	asm_compute(out, BPF_XOR, R1, 1);
	asm_compute(out, BPF_MUL, R1, AHEAD_BYTES - size);
	asm_combine(out, BPF_ADD, R2, R1);
	asm_jump_if(out, R2, BPF_JGT, AHEAD_BYTES, never);
	asm_store(out, WORD_BYTES, SCRATCH, SCRATCH_AT(ahead_address), R3);
	asm_store(out, WORD_BYTES, SCRATCH, SCRATCH_AT(ahead_len), R2);
}

static bool is_last_read_before_text(const step_list *steps, const struct step *step)
{
	while (++step < steps->items + steps->len && step->kind != STEP_READ) {
		if (step->kind == STEP_TEXT)
			return true;
	}
	return false;
}

static void emit_read(struct assembler *out, const step_list *steps, const struct step *step,
                      bpf_label faulted)
{
	load_variable(out, R3, step->variable);
	asm_compute(out, BPF_ADD, R3, step->operand.value);
	asm_compute(out, BPF_MOV, R2, step->size);
	if (step->size < AHEAD_BYTES && is_last_read_before_text(steps, step))
		emit_read_ahead(out, step->size, faulted);
	else
		set_word(out, SCRATCH_AT(ahead_len), 0);
	asm_address(out, R1, SCRATCH, SCRATCH_AT(block));
	emit_read_user(out, faulted);
}

/* With the registers of emit_read_user, which it keeps if the bytes are not in the block. */
static void emit_copy_from_block(struct assembler *out, bpf_label if_absent)
{
	asm_combine(out, BPF_MOV, R4, R3);
	asm_load(out, WORD_BYTES, R0, SCRATCH, SCRATCH_AT(ahead_address));
	asm_combine(out, BPF_SUB, R4, R0);
	asm_jump_if(out, R4, BPF_JGT, AHEAD_BYTES, if_absent);
	asm_combine(out, BPF_MOV, R5, R4);
	asm_combine(out, BPF_ADD, R5, R2);
	asm_load(out, WORD_BYTES, R0, SCRATCH, SCRATCH_AT(ahead_len));
	asm_jump_if_registers(out, R5, BPF_JGT, R0, if_absent);
	asm_combine(out, BPF_ADD, R4, SCRATCH);
	for (int at = 0; at < AHEAD_BYTES; at += WORD_BYTES) {
		asm_load(out, WORD_BYTES, R0, R4, SCRATCH_AT(block) + at);
		asm_store(out, WORD_BYTES, R1, at, R0);
	}
}

static void emit_compute(struct assembler *out, const struct step *step)
{
	static const uint8_t operations[] = {
		[SET] = BPF_MOV, [ADD] = BPF_ADD, [SUBTRACT] = BPF_SUB, [MULTIPLY] = BPF_MUL,
		[AND] = BPF_AND, [OR] = BPF_OR,   [XOR] = BPF_XOR,      [SHIFT_RIGHT] = BPF_RSH,
	};

	load_variable(out, R1, step->variable);
	load_operand(out, R2, step->operand);
	asm_combine(out, operations[step->how], R1, R2);
	store_variable(out, step->variable, R1);
}

static void emit_jump_unless(struct assembler *out, const struct step *step, bpf_label label)
{
	static const uint8_t opposites[] = {
		[IS] = BPF_JNE, [IS_NOT] = BPF_JEQ, [IS_BELOW] = BPF_JGE, [IS_AT_LEAST] = BPF_JLT
	};

	load_variable(out, R1, step->variable);
	load_operand(out, R2, step->operand);
	asm_jump_if_registers(out, R1, opposites[step->how], R2, label);
}

static void emit_text(struct assembler *out, const struct step *step, struct exits exits)
{
	bpf_label elsewhere = asm_label(out);
	bpf_label copied = asm_label(out);

	load_variable(out, R2, step->size);
	asm_jump_if(out, R2, BPF_JGT, MAX_TEXT_BYTES, exits.refuted);
	emit_find_room(out, R1, exits.refuted);
	emit_item(out, R1, ITEM_TEXT, step->how);
	asm_store(out, sizeof(uint32_t), R1, ITEM_AT(len), R2);
	load_operand(out, R3, step->operand);
	asm_store(out, sizeof(uint16_t), R1, ITEM_AT(width), R3);
	asm_compute(out, BPF_ADD, R1, SCRATCH_AT(out) + WORD_BYTES);
	load_variable(out, R3, step->variable);
	emit_copy_from_block(out, elsewhere);
	asm_jump(out, copied);
	asm_place(out, elsewhere);
	emit_read_user(out, exits.faulted);

	asm_place(out, copied);
	load_variable(out, R2, step->size);
	asm_compute(out, BPF_ADD, R2, 2 * WORD_BYTES - 1);
	asm_compute(out, BPF_AND, R2, -WORD_BYTES);
	asm_load(out, WORD_BYTES, R1, SCRATCH, SCRATCH_AT(used_bytes));
	asm_combine(out, BPF_ADD, R1, R2);
	asm_store(out, WORD_BYTES, SCRATCH, SCRATCH_AT(used_bytes), R1);
}

/* Each step has a label, and those are consecutive. */
void emit_steps(struct assembler *out, const step_list *steps, struct exits exits)
{
	bpf_label label = asm_label(out);

	for (size_t i = 0; i < steps->len; i++)
		asm_label(out);
	vec_each(step, steps) {
		asm_place(out, label++);
		switch (step->kind) {
		case STEP_READ:
			emit_read(out, steps, step, exits.faulted);
			break;
		case STEP_FIELD:
			asm_load(out, step->size, R1, SCRATCH,
			         SCRATCH_AT(block) + step->operand.value);
			store_variable(out, step->variable, R1);
			break;
		case STEP_COMPUTE:
			emit_compute(out, step);
			break;
		case STEP_IF:
			emit_jump_unless(out, step, label + step->size);
			break;
		case STEP_REQUIRE:
			emit_jump_unless(out, step, exits.refuted);
			break;
		default:
			emit_text(out, step, exits);
		}
	}
	asm_place(out, label);
}
