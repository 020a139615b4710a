/* Which inlined methods run at each place of a compiled method. It is pure.
 *
 * The compiler leaves a record at each call and each safepoint, which names a scope: a place in a
 * method, within the scope that it was inlined into. So callers are known exactly. A sample mostly
 * falls between two records, and then gets only as much as is nearly sure. */
#pragma once

#include "unwind/sweep.h"

#define NO_SCOPE UINT16_MAX
#define MAX_SCOPE_DEPTH 256

/* The first of a list is the compiled method itself. */
struct scope {
	uint64_t method;
	uint16_t caller; /* an earlier one, or NO_SCOPE */
	uint16_t depth;  /* how many callers it has */
	int32_t index;   /* in the bytecode; negative at the method's entry */
};

typedef VEC(struct scope) scope_list;

struct debug_record {
	uint32_t offset; /* in the code: just after a call, or at a safepoint's poll */
	uint16_t scope;
	bool has_values; /* of variables, as one does that a deoptimisation could use */
};

typedef VEC(struct debug_record) record_list;

enum certainty {
	PLACE_IN_METHOD, /* anywhere in the scope's method, or in what that has inlined */
	PLACE_NEAR,      /* at the scope's bytecode, or in the loop that this ends */
	PLACE_CALL,      /* a call, or a safepoint, at that bytecode: the frame has its full size */
};

/* It holds from its offset up to that of the next. */
struct scope_run {
	uint32_t offset;
	uint16_t scope;
	uint8_t certainty;
};

typedef VEC(struct scope_run) scope_runs;

/* The records and the sites are in the order of the code. The first run begins at 0. No
 * loop of more than `longest_guess` bytes gets an inlined method, and no gap of half that. */
void scope_runs_make(const scope_list *scopes, const record_list *records,
                     const transfer_sites *sites, uint32_t longest_guess, scope_runs *ret);
