/* Finds the state of the frame at each instruction of generated code, which has no unwind tables.
 * HotSpot and V8 save the frame pointer and the return address at the top of each frame, and emit
 * nothing but instructions, so one pass from the first byte to the last is enough. It is pure. */
#pragma once

#include "isa/instruction.h"
#include "unwind/rule.h"

#define DEPTH_UNKNOWN INT16_MIN

struct frame_state {
	int16_t words;   /* from the stack pointer up to the CFA, or DEPTH_UNKNOWN */
	bool is_saved;   /* the caller's frame pointer and the return address top the frame */
	bool has_record; /* the frame pointer points at them */
};

/* It holds from its offset up to that of the next. */
struct frame_run {
	uint32_t offset;
	struct frame_state state;
};

typedef VEC(struct frame_run) frame_runs;

/* An instruction that does not just go on to the next. All three are offsets. */
struct transfer_site {
	uint32_t start;
	uint32_t end;
	uint32_t target; /* NO_TARGET unless it is in the same code */
	enum flow flow;
};

#define NO_TARGET UINT32_MAX

typedef VEC(struct transfer_site) transfer_sites;

struct sweep_request {
	const struct instruction_set *set;
	struct cursor code;
	uint32_t second_entry;    /* the offset of another place that is called, or 0 */
	struct frame_state usual; /* of code that no branch is seen to reach */
};

/* Appends to both, in the order of the code. `sites` may be NULL. */
void sweep_code(const struct sweep_request *request, frame_runs *runs, transfer_sites *sites);
/* The state just after a call. */
struct frame_state frame_state_at_entry(const struct instruction_set *set);
struct frame_state frame_state_at(const frame_runs *runs, uint64_t offset);
/* False if the state does not tell where the caller is. */
bool frame_state_rule(struct frame_state state, const struct instruction_set *set,
                      struct unwind_rule *ret);
