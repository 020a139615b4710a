/* Puts a BPF program together, one instruction at a time. All arithmetic has 64 bits. A call takes
 * its arguments in R1 to R5 and destroys them, and returns in R0. R6 to R9 survive it. R10 points
 * past the top of the stack. A zeroed assembler is empty. */
#pragma once

#include "base/vec.h"
#include "bpf/bpf_calls.h"

enum bpf_register {
	R0,
	R1,
	R2,
	R3,
	R4,
	R5,
	R6,
	R7,
	R8,
	R9,
	R10
};

/* A place that jumps lead to, before or after it is placed. */
typedef uint16_t bpf_label;

struct assembler {
	VEC(struct bpf_insn) instructions; /* a jump holds its label until the program is loaded */
	VEC(size_t) places;                /* by label */
};

/* `operation` is one of BPF_MOV, BPF_ADD and so on. */
void asm_compute(struct assembler *out, unsigned operation, enum bpf_register to, int32_t number);
void asm_combine(struct assembler *out, unsigned operation, enum bpf_register to,
                 enum bpf_register from);
/* to = base + offset */
void asm_address(struct assembler *out, enum bpf_register to, enum bpf_register base,
                 int32_t offset);
void asm_wide_number(struct assembler *out, enum bpf_register to, uint64_t number);
void asm_map(struct assembler *out, enum bpf_register to, int map);
/* `size` is 1, 2, 4 or 8. */
void asm_load(struct assembler *out, size_t size, enum bpf_register to, enum bpf_register base,
              int offset);
void asm_store(struct assembler *out, size_t size, enum bpf_register base, int offset,
               enum bpf_register from);
void asm_store_number(struct assembler *out, size_t size, enum bpf_register base, int offset,
                      int32_t number);
void asm_call(struct assembler *out, enum bpf_func_id helper);
void asm_return(struct assembler *out, int32_t result);

bpf_label asm_label(struct assembler *out);
void asm_place(struct assembler *out, bpf_label label);
void asm_jump(struct assembler *out, bpf_label label);
/* It jumps once a loop has run for too long. A kernel before 6.9 refuses the program. */
void asm_jump_if_out_of_time(struct assembler *out, bpf_label label);
/* `test` is one of BPF_JEQ, BPF_JLT and so on. */
void asm_jump_if(struct assembler *out, enum bpf_register left, unsigned test, int32_t number,
                 bpf_label label);
void asm_jump_if_registers(struct assembler *out, enum bpf_register left, unsigned test,
                           enum bpf_register right, bpf_label label);

/* Empties the assembler. Returns as bpf_program_load does. */
int asm_load_program(struct assembler *out, const char *name);
