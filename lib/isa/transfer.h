/* What the search for a function's exits must know of an instruction: where it sends control, and
 * whether a breakpoint may replace it. */
#pragma once

#include "base/cursor.h"

#define NOT_A_REGISTER UINT8_MAX

enum transfer_kind {
	TRANSFER_NEXT,
	TRANSFER_CALL,
	TRANSFER_BRANCH, /* to the target or to the next instruction */
	TRANSFER_JUMP,
	TRANSFER_INDIRECT, /* a switch or a tail call */
	TRANSFER_RETURN,
	TRANSFER_TRAP,
	TRANSFER_INVALID, /* no instruction, or one whose length is not known */
};

/* Registers have their DWARF numbers. A retpoline counts as the one instruction it stands for. */
struct transfer {
	enum transfer_kind kind;
	uint8_t length;
	uint64_t target;        /* of a direct call, branch or jump; else 0 */
	uint64_t address;       /* a fixed one that it reads, writes or computes; else 0 */
	int32_t sp_change;      /* what it adds to the stack pointer */
	bool has_unknown_sp;    /* it sets the stack pointer in another way */
	uint8_t jump_register;  /* which holds an indirect jump's target; or NOT_A_REGISTER */
	uint8_t sum_register;   /* which gets the sum of two registers; or NOT_A_REGISTER */
	bool is_through_table;  /* an indirect jump whose operand has an index */
	bool is_marked_switch;  /* an indirect jump with x86's notrack prefix */
	bool may_set_result;    /* false only if it is sure to leave the result register alone */
	bool may_set_preserved; /* the same for those that a function preserves, but for x29 */
	bool is_padding;
	bool is_steppable; /* every kernel runs it correctly from behind a breakpoint */
	bool is_misread;   /* some kernels accept a breakpoint on it, and then run it wrongly */
};

/* `machine` is EM_X86_64 or EM_AARCH64. The length is never 0. */
struct transfer transfer_decode(uint16_t machine, struct cursor code, uint64_t vaddr);
