/* How to get from one frame to its caller's. Call frame information, Go's table and the analysis
 * of machine code all boil down to this. Registers have their DWARF numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define X86_64_RBX 3
#define X86_64_RBP 6
#define X86_64_RSP 7
#define X86_64_RIP 16
#define ARM64_X19 19
#define ARM64_FP 29
#define ARM64_LR 30
#define ARM64_SP 31
#define ARM64_PC 32
#define REGISTER_COUNT 33

/* The registers that a walk recovers. The caller's stack pointer is the CFA. */
enum saved_slot {
	SLOT_RETURN,        /* the return address; SAVED_SAME on arm64 means the link register */
	SLOT_FRAME_POINTER, /* rbp, x29 */
	SLOT_BASE,          /* rbx, x19: code that realigns its stack keeps the CFA there */
	SLOT_COUNT,
};

enum saved_how {
	SAVED_SAME,
	SAVED_UNDEFINED,     /* for the return address: this is the outermost frame */
	SAVED_AT_CFA,        /* in memory at CFA + value */
	SAVED_IS_CFA,        /* equal to CFA + value */
	SAVED_IN_REGISTER,   /* in the register numbered value */
	SAVED_AT_EXPRESSION, /* value locates the expression: see cfi_expression */
	SAVED_IS_EXPRESSION,
};

#define CFA_BY_EXPRESSION UINT8_MAX

enum rule_flag {
	RULE_SIGNAL_FRAME = 1 << 0, /* the caller's pc is exact: it was interrupted, not calling */
	RULE_SIGRETURN =
		1 << 1, /* the kernel's signal frame is at the stack pointer; no more is said */
};

struct unwind_rule {
	int32_t cfa_offset; /* with CFA_BY_EXPRESSION it locates the expression */
	uint8_t cfa_register;
	uint8_t flags;
	uint8_t how[SLOT_COUNT]; /* enum saved_how */
	int32_t value[SLOT_COUNT];
};
