/* How to get from one frame to its caller's. Call frame information, Go's table and the analysis
 * of machine code all boil down to this. A rule first gives the canonical frame address, or CFA,
 * which is the caller's stack pointer, and then says where each of a few saved registers is,
 * mostly relative to the CFA. Registers have their DWARF numbers. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vec.h"
#include "isa/registers.h"

struct vaddr_range {
	uint64_t start;
	uint64_t end;
};

typedef VEC(struct vaddr_range) range_list;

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
	RULE_STACK_START = 1 << 2, /* no call left this return address: a fiber begins here */
	RULE_OTHER_STACK = 1 << 3, /* the caller is on a stack that was not copied */
};

struct unwind_rule {
	int32_t cfa_offset; /* with CFA_BY_EXPRESSION it locates the expression */
	uint8_t cfa_register;
	uint8_t flags;
	uint8_t how[SLOT_COUNT]; /* enum saved_how */
	int32_t value[SLOT_COUNT];
};
