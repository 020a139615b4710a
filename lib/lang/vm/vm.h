/* A virtual machine that keeps its frames on the native stack, as HotSpot and V8 do, and what each
 * has to supply. The frames are in the sample's copy of the stack, and what they point at is read
 * later, as facts. All of it is pure. */
#pragma once

#include "lang/chain/interpreter.h"
#include "lang/vm/facts.h"
#include "unwind/sweep.h"
#include "unwind/walk_input.h"

#define MAX_VM_VALUES 88
#define MAX_VM_CODE_BYTES (2 * MIB)
#define MAX_NAME_BYTES 1024

/* One process's VM. It owns nothing, so a job can have a copy. */
struct vm_build {
	struct interpreter interpreter;
	const struct instruction_set *set;
	uint64_t bias;
	uint64_t values[MAX_VM_VALUES]; /* its kind's own, from `open` */
};

struct vm {
	struct vm_build build;
	struct facts facts;
	bool is_open;
};

/* What the walk of one sample knows. */
struct vm_walk {
	const struct walk_input *input;
	uint64_t time;
	bool is_innermost; /* the sampled registers are this frame's */
	bool is_generated; /* else it is in the VM's own file */
};

/* A walked frame in a VM's code. */
struct vm_frame {
	const struct walk_frame *walked;
	const struct chain_frame *taken; /* what the chain taker found of it; or NULL */
	uint64_t time;
	bool is_generated;
	bool shares_record; /* its frame pointer is that of its caller */
};

/* One running function. The texts belong to facts. */
struct vm_call {
	uint64_t key; /* equal for equal names and files; 0 if it has no name */
	const char *name;
	const char *file;
	uint32_t line;
	bool is_interpreted;
};

typedef VEC(struct vm_call) vm_calls;

enum expansion {
	EXPANDED,
	EXPANSION_UNPROVEN, /* the facts do not tell what the code was */
	EXPANSION_FOREIGN,  /* it is none that the VM describes, as WebAssembly is */
};

struct vm_kind {
	/* For a job. `open` fills in the values, and may say LANGUAGE_GAP_EARLY. It and
	 * the next two may be NULL. */
	enum language_gap (*open)(struct vm_build *build, const struct memory *memory);
	uint64_t (*read_stamp)(const struct vm_build *build, const struct memory *memory);
	void (*count_frees)(const struct vm_build *build, const struct memory *memory,
	                    struct reading *ret);
	/* The identity of what lies at a known fact's place; or 0 if only `read` can tell. */
	uint64_t (*identify)(const struct vm_build *build, const struct memory *memory,
	                     const struct question *question);
	/* NULL if there is no such thing. */
	struct fact *(*read)(const struct vm_build *build, const struct memory *memory,
	                     const struct question *question);

	/* Notes in the frame what `expand` will need of the stack, and replaces the rule if it
	 * knows better. Returns whether the rule follows from the address alone. */
	bool (*step)(struct vm *vm, const struct vm_walk *walk, struct walk_frame *frame,
	             struct code_info *code);
	/* Appends the calls that run in the frame, innermost first. A stub has none. */
	enum expansion (*expand)(struct vm *vm, const struct vm_frame *frame, vm_calls *ret);
};

/* 0 unless the frame is the innermost. */
static inline uint64_t vm_register(const struct vm_walk *walk, unsigned number)
{
	uint64_t value;

	return walk->is_innermost && register_get(&walk->input->registers, number, &value) ? value
	                                                                                   : 0;
}

/* 0 outside the copy. */
static inline uint64_t vm_stack_word(const struct vm_walk *walk, uint64_t address)
{
	uint64_t word;

	return stack_read(&walk->input->stack, address, &word) ? word : 0;
}

/* Ends the walk if the state does not tell where the caller is. */
static inline void vm_use_state(const struct vm *vm, struct frame_state state,
                                struct code_info *code)
{
	code->kind = CODE_RULE;
	code->framing = state.has_record ? FRAMING_OWN : FRAMING_NONE;
	if (!frame_state_rule(state, vm->build.set, &code->rule))
		code->rule = (struct unwind_rule){ .cfa_register = REGISTER_COUNT };
}
