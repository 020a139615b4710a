/* The instructions of one function, or of one part such as NAME.cold, that are proven to be code,
 * and those among them by which control can leave it. */
#pragma once

#include "probe/program_code.h"

/* A return, an indirect tail call, or a jump out of the body or back to its start. */
struct way_out {
	uint64_t vaddr;
	uint64_t previous_vaddr; /* of the instruction that runs into it; 0 if none is known */
	struct transfer transfer;
};

struct body {
	const struct program_code *code;
	struct vaddr_range range;
	struct buffer bytes;
	uint8_t *marks; /* for each byte */
	VEC(struct way_out) ways_out;
	VEC(uint64_t) outside_targets; /* of all jumps out of it, also of those that are unproven */
	bool decodes_evenly;           /* from its start to its end, and as its jumps expect */
	bool holds_data;
	bool has_switch;
	bool has_calls;
	bool is_partial; /* control can reach code that is not proven */
};

/* False if the range is not code of the file. Release the body in either case. */
bool body_init(struct body *body, const struct program_code *code, struct vaddr_range range);
void body_deinit(struct body *body);
/* Adds the code that control reaches from `vaddr`, which must be known to start an instruction. */
void body_explore(struct body *body, uint64_t vaddr);
/* Adds the code that only a switch or the unwinder leads to, as far as it can be proven. */
void body_explore_rest(struct body *body);
/* Whether a proven instruction starts there, and no other one covers the address. */
bool body_has_instruction(const struct body *body, uint64_t vaddr);
bool body_jumps_to(const struct body *body, uint64_t vaddr);
