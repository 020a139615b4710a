#include "source/chains/program_parts.h"

#include <errno.h>

#define KEY_AT (-4)
#define OUT_BYTES ((int)sizeof(((struct scratch *)0)->out))

void emit_look_up(struct assembler *out, int map, bpf_label if_absent)
{
	asm_store(out, sizeof(uint32_t), R10, KEY_AT, R1);
	asm_map(out, R1, map);
	asm_address(out, R2, R10, KEY_AT);
	asm_call(out, BPF_FUNC_map_lookup_elem);
	asm_jump_if(out, R0, BPF_JEQ, 0, if_absent);
}

void emit_prologue(struct assembler *out, const struct chain_maps *maps, bpf_label if_absent)
{
	asm_combine(out, BPF_MOV, CONTEXT, R1);
	asm_compute(out, BPF_MOV, R1, 0);
	emit_look_up(out, maps->scratch, if_absent);
	asm_combine(out, BPF_MOV, SCRATCH, R0);
}

void emit_find_hint(struct assembler *out, const struct chain_maps *maps, bpf_label if_absent)
{
	asm_load(out, WORD_BYTES, R1, SCRATCH, SCRATCH_AT(kernel_ids));
	asm_compute(out, BPF_AND, R1, HINT_SLOTS - 1);
	emit_look_up(out, maps->hints, if_absent);
}

void emit_tail_call(struct assembler *out, const struct chain_maps *maps)
{
	asm_combine(out, BPF_MOV, R1, CONTEXT);
	asm_map(out, R2, maps->programs);
	asm_load(out, sizeof(uint32_t), R3, SCRATCH, SCRATCH_AT(program));
	asm_call(out, BPF_FUNC_tail_call);
}

/* The limits on a frame keep the scratch from filling, but the verifier cannot see that. */
void emit_find_room(struct assembler *out, enum bpf_register place, bpf_label if_full)
{
	asm_load(out, WORD_BYTES, place, SCRATCH, SCRATCH_AT(used_bytes));
	asm_jump_if(out, place, BPF_JGT, OUT_BYTES - MAX_TEXT_BYTES - WORD_BYTES, if_full);
	asm_combine(out, BPF_ADD, place, SCRATCH);
}

void emit_item(struct assembler *out, enum bpf_register place, enum item_kind kind, unsigned detail)
{
	asm_store_number(out, WORD_BYTES, place, ITEM_AT(kind), (int32_t)(kind | detail << 8));
}

void emit_add(struct assembler *out, int at, int32_t number)
{
	asm_load(out, WORD_BYTES, R1, SCRATCH, at);
	asm_compute(out, BPF_ADD, R1, number);
	asm_store(out, WORD_BYTES, SCRATCH, at, R1);
}

void emit_send(struct assembler *out, const struct chain_maps *maps)
{
	bpf_label done = asm_label(out);

	asm_load(out, WORD_BYTES, R5, SCRATCH, SCRATCH_AT(used_bytes));
	asm_load(out, WORD_BYTES, R1, SCRATCH, SCRATCH_AT(sent_bytes));
	asm_combine(out, BPF_ADD, R1, R5);
	asm_store(out, WORD_BYTES, SCRATCH, SCRATCH_AT(sent_bytes), R1);
	asm_store_number(out, WORD_BYTES, SCRATCH, SCRATCH_AT(used_bytes), 0);
	asm_jump_if(out, R5, BPF_JGT, OUT_BYTES, done);
	asm_combine(out, BPF_MOV, R1, CONTEXT);
	asm_map(out, R2, maps->outputs);
	asm_wide_number(out, R3, BPF_F_CURRENT_CPU);
	asm_address(out, R4, SCRATCH, SCRATCH_AT(out));
	asm_call(out, BPF_FUNC_perf_event_output);
	asm_jump_if(out, R0, BPF_JNE, -ENOSPC, done);
	asm_return(out, DROP_SAMPLE);
	asm_place(out, done);
}

void emit_finish(struct assembler *out, const struct chain_maps *maps)
{
	bpf_label done = asm_label(out);

	emit_find_room(out, R2, done);
	emit_item(out, R2, ITEM_END, 0);
	asm_store(out, 1, R2, ITEM_AT(detail), R9);
	emit_add(out, SCRATCH_AT(used_bytes), WORD_BYTES);
	emit_send(out, maps);
	asm_place(out, done);
	asm_return(out, KEEP_SAMPLE);
}
