/* The BPF instructions for the steps of a plan. Its variables live in the scratch. */
#pragma once

#include "source/chains/program_parts.h"

/* Where a part goes when it fails. */
struct exits {
	bpf_label faulted;
	bpf_label refuted;
};

static inline void load_variable(struct assembler *out, enum bpf_register to, unsigned variable)
{
	asm_load(out, WORD_BYTES, to, SCRATCH, VARIABLE_AT(variable));
}

static inline void store_variable(struct assembler *out, unsigned variable, enum bpf_register from)
{
	asm_store(out, WORD_BYTES, SCRATCH, VARIABLE_AT(variable), from);
}

static inline void set_word(struct assembler *out, int at, int32_t number)
{
	asm_store_number(out, WORD_BYTES, SCRATCH, at, number);
}

void emit_steps(struct assembler *out, const step_list *steps, struct exits exits);
