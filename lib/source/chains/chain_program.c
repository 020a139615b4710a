/* Turns a plan into a BPF program. It does what lang/chain/chain_reader.c does, and tries the
 * thread's hint before it searches.
 *
 * The verifier goes through every turn of a loop. Linux 6.1's forgets what it has proven after
 * about four, and then runs into its limit on a body with many branches. So a loop has four turns
 * of several bodies each, and the program then calls itself to go on, which the kernel allows 32
 * times.
 *
 * Addresses are read as user memory, so the
 * kernel refuses its own, and an absent page fails the read and is not faulted in. */
#include "source/chains/program_parts.h"

#define TURNS_FOR_EACH_CALL 4
#define THREADS_FOR_EACH_TURN 10
#define FRAMES_FOR_EACH_TURN 5
#define TURNS R8

/* Where a part goes when it fails. */
struct exits {
	bpf_label faulted;
	bpf_label refuted;
};

struct program {
	struct assembler *out;
	const struct chain_maps *maps;
	const struct chain_plan *plan;
	bpf_label searching;
	bpf_label found;
	bpf_label walking;
	bpf_label broken;
	bpf_label too_deep;
	bpf_label whole;
};

static void load_variable(struct assembler *out, enum bpf_register to, unsigned variable)
{
	asm_load(out, WORD_BYTES, to, SCRATCH, VARIABLE_AT(variable));
}

static void store_variable(struct assembler *out, unsigned variable, enum bpf_register from)
{
	asm_store(out, WORD_BYTES, SCRATCH, VARIABLE_AT(variable), from);
}

static void set_word(struct assembler *out, int at, int32_t number)
{
	asm_store_number(out, WORD_BYTES, SCRATCH, at, number);
}

static void jump_if_word(struct assembler *out, int at, unsigned test, int32_t number,
                         bpf_label label)
{
	asm_load(out, WORD_BYTES, R1, SCRATCH, at);
	asm_jump_if(out, R1, test, number, label);
}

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

static void emit_read(struct assembler *out, const struct step *step, bpf_label faulted)
{
	asm_address(out, R1, SCRATCH, SCRATCH_AT(block));
	asm_compute(out, BPF_MOV, R2, step->size);
	load_variable(out, R3, step->variable);
	asm_compute(out, BPF_ADD, R3, step->operand.value);
	emit_read_user(out, faulted);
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
	load_variable(out, R2, step->size);
	asm_jump_if(out, R2, BPF_JGT, MAX_TEXT_BYTES, exits.refuted);
	emit_find_room(out, R1, exits.refuted);
	emit_item(out, R1, ITEM_TEXT, step->how);
	asm_store(out, sizeof(uint32_t), R1, ITEM_AT(len), R2);
	load_operand(out, R3, step->operand);
	asm_store(out, sizeof(uint16_t), R1, ITEM_AT(width), R3);
	asm_compute(out, BPF_ADD, R1, SCRATCH_AT(out) + WORD_BYTES);
	load_variable(out, R3, step->variable);
	emit_read_user(out, exits.faulted);

	load_variable(out, R2, step->size);
	asm_compute(out, BPF_ADD, R2, 2 * WORD_BYTES - 1);
	asm_compute(out, BPF_AND, R2, -WORD_BYTES);
	asm_load(out, WORD_BYTES, R1, SCRATCH, SCRATCH_AT(used_bytes));
	asm_combine(out, BPF_ADD, R1, R2);
	asm_store(out, WORD_BYTES, SCRATCH, SCRATCH_AT(used_bytes), R1);
}

/* Each step has a label, and those are consecutive. */
static void emit_steps(struct assembler *out, const step_list *steps, struct exits exits)
{
	bpf_label label = asm_label(out);

	for (size_t i = 0; i < steps->len; i++)
		asm_label(out);
	vec_each(step, steps) {
		asm_place(out, label++);
		switch (step->kind) {
		case STEP_READ:
			emit_read(out, step, exits.faulted);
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

/* Falls through unless VAR_THREAD is the sampled thread, and has frames. */
static void emit_try_thread(const struct program *program)
{
	struct assembler *out = program->out;
	bpf_label other = asm_label(out);

	jump_if_word(out, VARIABLE_AT(VAR_THREAD), BPF_JEQ, 0, other);
	emit_steps(out, &program->plan->enter_thread, (struct exits){ other, other });
	jump_if_word(out, VARIABLE_AT(VAR_FRAME), BPF_JNE, 0, program->found);
	asm_place(out, other);
	set_word(out, VARIABLE_AT(VAR_THREAD), 0);
}

/* Does the body `copies` times in each turn, and then calls the program again. It falls through if
 * the kernel allows no further call. */
static void emit_loop(const struct program *program, void (*emit_body)(const struct program *),
                      int copies)
{
	struct assembler *out = program->out;
	bpf_label top = asm_label(out);

	asm_compute(out, BPF_MOV, TURNS, 0);
	asm_place(out, top);
	for (int copy = 0; copy < copies; copy++) {
		emit_body(program);
		emit_add(out, SCRATCH_AT(count), 1);
	}
	asm_compute(out, BPF_ADD, TURNS, 1);
	asm_jump_if(out, TURNS, BPF_JLT, TURNS_FOR_EACH_CALL, top);
	emit_tail_call(out, program->maps);
}

static void emit_next_thread(const struct program *program)
{
	struct assembler *out = program->out;

	jump_if_word(out, VARIABLE_AT(VAR_HAS_MORE), BPF_JEQ, 0, program->whole);
	jump_if_word(out, SCRATCH_AT(count), BPF_JGE, MAX_SEARCHED_THREADS, program->whole);
	emit_steps(out, &program->plan->next_thread,
	           (struct exits){ program->whole, program->whole });
	emit_try_thread(program);
}

static void emit_search(const struct program *program)
{
	struct assembler *out = program->out;

	emit_try_thread(program);
	set_word(out, SCRATCH_AT(stage), STAGE_SEARCHING);
	set_word(out, VARIABLE_AT(VAR_HAS_MORE), 1);
	emit_steps(out, &program->plan->first_thread,
	           (struct exits){ program->whole, program->whole });
	asm_place(out, program->searching);
	emit_loop(program, emit_next_thread, THREADS_FOR_EACH_TURN);
	asm_jump(out, program->whole);
}

static void emit_check_limits(const struct program *program)
{
	struct assembler *out = program->out;
	bpf_label has_room = asm_label(out);

	jump_if_word(out, SCRATCH_AT(count), BPF_JGE, MAX_CHAIN_FRAMES, program->too_deep);
	asm_load(out, WORD_BYTES, R1, SCRATCH, SCRATCH_AT(used_bytes));
	asm_load(out, WORD_BYTES, R2, SCRATCH, SCRATCH_AT(sent_bytes));
	asm_combine(out, BPF_ADD, R2, R1);
	asm_jump_if(out, R2, BPF_JGE, MAX_CHAIN_BYTES, program->too_deep);
	asm_jump_if(out, R1, BPF_JLT, PIECE_BYTES, has_room);
	emit_send(out, program->maps);
	asm_place(out, has_room);
}

static void emit_name_frame(const struct program *program)
{
	struct assembler *out = program->out;
	bpf_label faulted = asm_label(out);
	bpf_label done = asm_label(out);

	jump_if_word(out, VARIABLE_AT(VAR_CODE), BPF_JEQ, 0, done);
	emit_steps(out, &program->plan->code, (struct exits){ faulted, program->broken });
	asm_jump(out, done);
	asm_place(out, faulted);
	load_variable(out, R1, VAR_MARKS);
	asm_compute(out, BPF_OR, R1, MARK_UNNAMED);
	store_variable(out, VAR_MARKS, R1);
	asm_load(out, WORD_BYTES, R1, SCRATCH, SCRATCH_AT(last_address));
	store_variable(out, VAR_TAG, R1);
	asm_place(out, done);
}

static void emit_keep_frame(const struct program *program)
{
	struct assembler *out = program->out;
	bpf_label done = asm_label(out);

	load_variable(out, R1, VAR_CODE);
	load_variable(out, R2, VAR_MARKS);
	asm_combine(out, BPF_OR, R1, R2);
	asm_jump_if(out, R1, BPF_JEQ, 0, done);
	emit_find_room(out, R2, program->broken);
	emit_item(out, R2, ITEM_FRAME, 0);
	asm_store_number(out, sizeof(uint32_t), R2, ITEM_AT(len), VARIABLE_AT(KEPT_VARIABLES));
	for (unsigned variable = 0; variable < KEPT_VARIABLES; variable++) {
		load_variable(out, R1, variable);
		asm_store(out, WORD_BYTES, R2, SCRATCH_AT(out) + VARIABLE_AT(variable + 1), R1);
	}
	emit_add(out, SCRATCH_AT(used_bytes), VARIABLE_AT(KEPT_VARIABLES + 1));
	asm_place(out, done);
}

static void emit_next_frame(const struct program *program)
{
	struct assembler *out = program->out;

	emit_check_limits(program);
	for (unsigned variable = 0; variable < KEPT_VARIABLES; variable++)
		set_word(out, VARIABLE_AT(variable), 0);
	load_variable(out, R1, VAR_FRAME);
	store_variable(out, VAR_ADDRESS, R1);
	emit_steps(out, &program->plan->frame, (struct exits){ program->broken, program->broken });
	emit_name_frame(program);
	emit_keep_frame(program);
	jump_if_word(out, VARIABLE_AT(VAR_FRAME), BPF_JEQ, 0, program->whole);
}

static void emit_walk(const struct program *program)
{
	struct assembler *out = program->out;

	asm_place(out, program->found);
	set_word(out, SCRATCH_AT(stage), STAGE_WALKING);
	set_word(out, SCRATCH_AT(count), 0);
	asm_place(out, program->walking);
	emit_loop(program, emit_next_frame, FRAMES_FOR_EACH_TURN);
	asm_jump(out, program->too_deep);
}

/* A state that led to a broken chain may have been freed, so it is no hint. */
static void emit_ends(const struct program *program)
{
	struct assembler *out = program->out;
	bpf_label keep_hint = asm_label(out);
	bpf_label finish = asm_label(out);

	asm_place(out, program->broken);
	set_word(out, VARIABLE_AT(VAR_THREAD), 0);
	asm_compute(out, BPF_MOV, R9, CHAIN_BROKEN);
	asm_jump(out, keep_hint);
	asm_place(out, program->too_deep);
	asm_compute(out, BPF_MOV, R9, CHAIN_TOO_DEEP);
	asm_jump(out, keep_hint);
	asm_place(out, program->whole);
	asm_compute(out, BPF_MOV, R9, CHAIN_WHOLE);
	asm_place(out, keep_hint);
	emit_find_hint(out, program->maps, finish);
	asm_load(out, WORD_BYTES, R1, SCRATCH, SCRATCH_AT(kernel_ids));
	asm_store(out, WORD_BYTES, R0, offsetof(struct hint, kernel_ids), R1);
	load_variable(out, R1, VAR_THREAD);
	asm_store(out, WORD_BYTES, R0, offsetof(struct hint, thread), R1);
	asm_place(out, finish);
	emit_finish(out, program->maps);
}

int chain_program_load(const struct chain_maps *maps, const struct chain_plan *plan)
{
	struct assembler assembler = { 0 };
	struct assembler *out = &assembler;
	struct program program = { .out = out, .maps = maps, .plan = plan };
	bpf_label leave = asm_label(out);

	program.searching = asm_label(out);
	program.found = asm_label(out);
	program.walking = asm_label(out);
	program.broken = asm_label(out);
	program.too_deep = asm_label(out);
	program.whole = asm_label(out);
	emit_prologue(out, maps, leave);
	jump_if_word(out, SCRATCH_AT(stage), BPF_JEQ, STAGE_WALKING, program.walking);
	jump_if_word(out, SCRATCH_AT(stage), BPF_JEQ, STAGE_SEARCHING, program.searching);
	emit_search(&program);
	emit_walk(&program);
	emit_ends(&program);
	asm_place(out, leave);
	asm_return(out, KEEP_SAMPLE);
	return asm_load_program(out, "prof_chain");
}
