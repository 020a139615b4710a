/* Follows a plan in plain C. A thread's frames change within microseconds, so chain_read is only
 * for a thread that is stopped or asleep from before the call until after it. */
#pragma once

#include "lang/chain/chain.h"
#include "lang/chain/target_memory.h"
#include "unwind/state.h"

/* What a plan is given. */
struct chain_start {
	uint64_t instance;
	uint64_t root;
	uint64_t known_object;
	uint32_t pid;
	uint32_t tid;
	const struct registers *registers; /* may be NULL */
};

/* Appends the thread's chain to `out`. */
void chain_read(const struct chain_plan *plan, const struct memory *memory,
                const struct chain_start *start, struct buffer *out);
/* Whether the objects of an earlier frame are still the ones that it had. Its texts are not used.
 */
bool chain_frame_is_unchanged(const struct chain_plan *plan, const struct memory *memory,
                              const struct chain_start *start, const struct chain_frame *frame);
