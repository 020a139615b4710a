/* A plan says how to read one build of an interpreter's chain of frames. It is made from that
 * build's table of offsets, as short lists of steps over 64-bit variables, without loops. Two
 * readers follow it, with the same result: a BPF program at the moment of a sample
 * (source/chains/chain_program.c), and plain C for a thread that stands still (chain_reader.c).
 *
 * The readers supply the loops:
 *
 *   first_thread
 *   while VAR_HAS_MORE and not VAR_FRAME:     find the thread's state
 *           next_thread
 *           if VAR_THREAD: enter_thread
 *   while VAR_FRAME:                          innermost first
 *           frame
 *           if VAR_CODE: code
 *           keep the frame, if it has VAR_CODE or a mark
 *
 * A part fails at a read that faults, or at a requirement that does not hold. A failed
 * enter_thread passes over that thread. A fault in `code` costs the frame its name, since a page
 * that the process has not touched yet cannot be read from the kernel. Any other failure costs the
 * whole chain. */
#pragma once

#include "lang/chain/chain.h"

#define MAX_READ_BYTES 256

enum operation {
	SET,
	ADD,
	SUBTRACT,
	MULTIPLY,
	AND,
	OR,
	XOR,
	SHIFT_RIGHT,
};

/* Of unsigned numbers. */
enum comparison {
	IS,
	IS_NOT,
	IS_BELOW,
	IS_AT_LEAST,
};

struct operand {
	int32_t value;
	int32_t is_variable;
};

enum step_kind {
	STEP_READ,    /* `size` bytes at `variable` + `operand` into the block */
	STEP_FIELD,   /* `size` bytes at `operand` in the block, into `variable` */
	STEP_COMPUTE, /* `how` is an enum operation */
	STEP_IF,      /* `how` is an enum comparison; if it is false, `size` steps are skipped */
	STEP_REQUIRE,
	STEP_TEXT, /* `how` is an enum text_slot; see plan_text */
};

/* It has no padding, so that plans can be hashed. */
struct step {
	uint16_t kind;
	uint16_t how;
	uint16_t variable;
	uint16_t size;
	struct operand operand;
};

typedef VEC(struct step) step_list;

/* A zeroed one is empty. */
struct chain_plan {
	step_list first_thread;
	step_list next_thread;
	step_list enter_thread;
	step_list frame;
	step_list code; /* it must need only the kept and the given variables, if lines are late */
};

struct field {
	unsigned variable;
	int32_t offset;
	unsigned size; /* 1, 2, 4 or 8 */
};

static inline struct operand number(int32_t value)
{
	return (struct operand){ value, false };
}

static inline struct operand value_of(unsigned variable)
{
	return (struct operand){ (int32_t)variable, true };
}

/* Reads fields of the struct that `base` points at, at once if they lie near each other. `base` may
 * be the variable of the last of them. */
void plan_read_fields(step_list *steps, unsigned base, const struct field *fields, size_t count);
#define plan_read(steps, base, ...)                                                                \
	plan_read_fields(steps, base, (const struct field[]){ __VA_ARGS__ },                       \
	                 COUNT_OF(((const struct field[]){ __VA_ARGS__ })))
void plan_compute(step_list *steps, unsigned variable, enum operation how, struct operand operand);
/* variable = source & mask */
void plan_mask(step_list *steps, unsigned variable, unsigned source, int32_t mask);
/* The steps up to plan_end_if, which takes the result, are done only if the comparison holds. */
size_t plan_if(step_list *steps, unsigned variable, enum comparison how, struct operand operand);
void plan_end_if(step_list *steps, size_t begin);
void plan_require(step_list *steps, unsigned variable, enum comparison how, struct operand operand);
/* Keeps `length` bytes at `address`, both being variables. A longer text than MAX_TEXT_BYTES fails
 * as a requirement does. `width` is the size of each code point, or 0 for UTF-8. A plan may keep
 * one text of each slot for a frame. */
void plan_text(step_list *steps, enum text_slot slot, unsigned address, unsigned length,
               struct operand width);
/* Folds a variable into VAR_TAG. */
void plan_tag(step_list *steps, unsigned variable);
/* Sets `tid` from the pthread_t in `thread`. The C library keeps that right across a fork. */
void plan_read_tid(step_list *steps, unsigned tid, unsigned thread, bool is_glibc);

uint64_t chain_plan_hash(const struct chain_plan *plan);
void chain_plan_deinit(struct chain_plan *plan);

#define auto_plan __attribute__((cleanup(chain_plan_deinit)))
