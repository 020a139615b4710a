/* Turns a plan into a BPF program. It does what lang/chain/chain_reader.c does, and tries the
 * thread's hint before it searches.
 *
 * From Linux 6.9 on, a loop may leave its end to the kernel, and the verifier then checks its body
 * only a few times. An older verifier goes through every turn. Linux 6.1's forgets what it has
 * proven after about four, and then runs into its limit on a body with many branches. So there a
 * loop has four turns of several bodies each, and the program then calls itself to go on, which the
 * kernel allows 32 times. */
#include "source/chains/plan_steps.h"

#define TURNS_FOR_EACH_CALL 4
#define THREADS_FOR_EACH_TURN 10
#define FRAMES_FOR_EACH_TURN 5
#define TURNS R8

struct program {
	struct assembler *out;
	const struct chain_maps *maps;
	const struct chain_plan *plan;
	bool counts_turns; /* for a kernel before 6.9 */
	bpf_label searching;
	bpf_label found;
	bpf_label walking;
	bpf_label broken;
	bpf_label too_deep;
	bpf_label whole;
};

static void jump_if_word(struct assembler *out, int at, unsigned test, int32_t number,
                         bpf_label label)
{
	asm_load(out, WORD_BYTES, R1, SCRATCH, at);
	asm_jump_if(out, R1, test, number, label);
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
static void emit_counted_loop(const struct program *program,
                              void (*emit_body)(const struct program *), int copies)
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

/* The body has to leave by itself. It falls through if the kernel ends it. */
static void emit_loop(const struct program *program, void (*emit_body)(const struct program *),
                      int copies)
{
	struct assembler *out = program->out;
	bpf_label top = asm_label(out);
	bpf_label ended = asm_label(out);

	if (program->counts_turns) {
		emit_counted_loop(program, emit_body, copies);
		return;
	}
	asm_place(out, top);
	asm_jump_if_out_of_time(out, ended);
	emit_body(program);
	emit_add(out, SCRATCH_AT(count), 1);
	asm_jump(out, top);
	asm_place(out, ended);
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

static int load(const struct chain_maps *maps, const struct chain_plan *plan, bool counts_turns)
{
	struct assembler assembler = { 0 };
	struct assembler *out = &assembler;
	struct program program = {
		.out = out, .maps = maps, .plan = plan, .counts_turns = counts_turns
	};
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

int chain_program_load(const struct chain_maps *maps, const struct chain_plan *plan)
{
	int program = load(maps, plan, false);

	return program >= 0 ? program : load(maps, plan, true);
}
