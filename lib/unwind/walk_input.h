/* What a walk is given: one sample's registers and stack, and a way to ask about its code. */
#pragma once

#include "unwind/arch.h"
#include "unwind/cfi.h"

enum code_kind {
	CODE_NONE,       /* nothing executable is mapped there */
	CODE_UNREADABLE, /* its file could not be read */
	CODE_NO_RULE,    /* JIT code, or a file that does not say */
	CODE_RULE,
};

/* What is known of the frame pointer while some code runs, beyond what its rule says. */
enum framing {
	FRAMING_UNKNOWN,
	FRAMING_OWN,     /* it points at this frame's record if there is one, as in V8 and Go */
	FRAMING_CALLERS, /* it is still the caller's, in Go code that has made no record */
	FRAMING_HOTSPOT, /* its own in interpreted methods; in compiled ones only with an option */
	FRAMING_PROVEN,  /* its runtime vouches that a step by it misses no function */
	FRAMING_NONE,    /* it is any register, whatever the frame has saved */
};

struct code_info {
	uint8_t kind;    /* enum code_kind */
	uint8_t framing; /* enum framing */
	uint16_t steps;  /* what the search for the rule counts against MAX_WALK_STEPS */
	struct unwind_rule rule;
	const struct cfi *cfi; /* holds the rule's expressions */
};

struct walk_frame {
	uint64_t pc; /* inside the call, for a return address */
	uint64_t sp; /* the stack pointer in this frame; 0 if unknown */
	uint64_t fp; /* the frame pointer's register in this frame; 0 if unknown */
	/* What a virtual machine's `step` has read in the frame's slots, or 0. */
	uint64_t function;
	uint32_t bytecode; /* the low half of an address */
	uint16_t position;
	bool is_return;
};

struct walk_input {
	const struct unwind_arch *arch;
	struct registers registers;
	struct stack_copy stack;
	bool is_copy_short;      /* it ends at memory that the kernel could not read */
	uint64_t signature_bits; /* those of a return address that are no part of the address */
	struct cursor chain; /* the kernel's frame-pointer chain: the pc, then return addresses */
	void (*find_code)(void *context, struct walk_frame *frame, struct code_info *ret);
	bool (*is_code)(void *context, uint64_t address);
	void *context;
};
