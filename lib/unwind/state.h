/* All that a walk may look at: the registers of one frame, and a copy of the stack. */
#pragma once

#include "base/cursor.h"
#include "unwind/rule.h"

struct registers {
	uint64_t values[REGISTER_COUNT];
	uint64_t known; /* a bit for each */
};

struct stack_copy {
	uint64_t start; /* the sampled stack pointer */
	struct cursor bytes;
};

static inline bool register_get(const struct registers *registers, uint64_t number, uint64_t *ret)
{
	if (number >= REGISTER_COUNT || !(registers->known >> number & 1))
		return false;
	*ret = registers->values[number];
	return true;
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= 1ULL << number;
}

/* False if the word lies outside the copy. */
static inline bool stack_read(const struct stack_copy *stack, uint64_t address, uint64_t *ret)
{
	struct cursor bytes = stack->bytes;

	cur_take(&bytes, address - stack->start);
	*ret = cur_u64(&bytes);
	return !bytes.failed;
}
