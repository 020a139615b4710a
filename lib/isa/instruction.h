/* Machine instructions, reduced to where control goes and what becomes of the few registers that a
 * walk needs. */
#pragma once

#include "base/cursor.h"
#include "isa/registers.h"

/* The first ones match enum saved_slot. */
enum tracked {
	TRACKED_LINK = SLOT_RETURN,
	TRACKED_FRAME = SLOT_FRAME_POINTER,
	TRACKED_BASE = SLOT_BASE,
	TRACKED_STACK,
	UNTRACKED, /* any other register; its value is never known */
};

enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_BRANCH, /* to the target or to the next instruction */
	FLOW_JUMP,
	FLOW_COMPUTED, /* a switch or a tail call */
	FLOW_RETURN,   /* also a jump that is certain to be a tail call */
	FLOW_STOP,     /* a trap, or bytes that are no instruction */
};

enum effect_kind {
	EFFECT_SET,   /* reg = base + offset */
	EFFECT_LOAD,  /* reg = [base + offset] */
	EFFECT_STORE, /* [base + offset] = reg */
};

struct effect {
	uint8_t kind;
	uint8_t reg;
	uint8_t base;
	int32_t offset;
};

struct instruction {
	uint64_t target; /* 0 if there is none; with FLOW_NEXT, where a function may start */
	uint8_t length;
	uint8_t flow;
	bool is_padding;
	uint8_t effect_count;
	struct effect effects[3];
};

enum idiom_kind {
	IDIOM_OUTERMOST,
	IDIOM_SIGRETURN,
	IDIOM_STUB, /* it saves no register */
};

/* Hand-written code that breaks the calling convention, known by its bytes. */
struct idiom {
	const char *bytes; /* '?' matches any byte */
	uint8_t length;
	uint8_t first; /* the offsets at which it applies */
	uint8_t last;
	uint8_t kind;
	uint8_t cfa_offset;
};

struct instruction_set {
	void (*decode)(struct cursor code, uint64_t vaddr, struct instruction *ret);
	/* May be NULL. The length of some first instructions, of which none calls a target or takes
	 * an address. It is much quicker than to decode them. */
	size_t (*skip_plain)(struct cursor code);
	const struct idiom *idioms; /* up to one without bytes */
	uint8_t dwarf_numbers[UNTRACKED];
	uint8_t pushed_by_call; /* bytes; 0 where there is a link register */
};

extern const struct instruction_set x86_64_instructions;
extern const struct instruction_set arm64_instructions;

static inline void instruction_add(struct instruction *instruction, enum effect_kind kind,
                                   enum tracked reg, enum tracked base, int32_t offset)
{
	if (reg != UNTRACKED || kind == EFFECT_STORE)
		instruction->effects[instruction->effect_count++] =
			(struct effect){ .kind = kind, .reg = reg, .base = base, .offset = offset };
}

static inline void instruction_clobber(struct instruction *instruction, enum tracked reg)
{
	instruction_add(instruction, EFFECT_SET, reg, UNTRACKED, 0);
}
