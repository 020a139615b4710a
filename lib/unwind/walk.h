/* The walk up a user stack: a pure function of registers, stack bytes and rules. */
#pragma once

#include "model/rows.h"
#include "unwind/arch.h"
#include "unwind/cfi.h"

#define MAX_WALK_DEPTH 2048

enum code_kind {
	CODE_NONE,       /* nothing executable is mapped there */
	CODE_UNREADABLE, /* its file could not be read */
	CODE_NO_RULE,    /* JIT code, or a file that does not say */
	CODE_RULE,
};

struct code_info {
	uint8_t kind;          /* enum code_kind */
	bool is_always_framed; /* its compiler keeps frame pointers, whatever the rule is based on
	                        */
	struct unwind_rule rule;
	const struct cfi *cfi; /* holds the rule's expressions */
};

struct walk_frame {
	uint64_t pc; /* inside the call, for a return address */
	bool is_return;
};

typedef VEC(struct walk_frame) frame_list;

struct walk_input {
	const struct unwind_arch *arch;
	struct registers registers;
	struct stack_copy stack;
	struct cursor chain; /* the kernel's frame-pointer chain: the pc, then return addresses */
	struct code_info (*find_code)(void *context, struct walk_frame frame);
	void *context;
};

/* Appends the frames, innermost first. There is always at least one. */
enum walk_end unwind_walk(const struct walk_input *input, frame_list *frames);

/* The sampled pc and a pc that a signal interrupted are exact already. */
static inline struct walk_frame walk_frame_at(uint64_t pc, bool is_exact)
{
	return (struct walk_frame){ is_exact ? pc : pc - 1, !is_exact };
}
