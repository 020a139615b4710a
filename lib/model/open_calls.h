/* Follows the calls of probed functions through their hits, and tells which return ends which call.
 *
 * A call is known by its place: its process, its function and its stack pointer. The thread is no
 * part of that, since a fiber can return on another one. The recorder uses this to tell a
 * function's returns from those of other callers of its tail calls' targets, and prof latency to
 * time the calls. */
#pragma once

#include "base/intern.h"
#include "model/rows.h"

/* Go moves a stack by a multiple of this, which is the size of its smallest one. */
#define GO_STACK_ALIGNMENT 2048
/* The way to see the returns that are missed. */
#define FORCE_ADVICE "--force takes the kernel's return probe, which can crash the program"

enum call_end {
	CALL_RETURNED,
	CALL_UNWOUND,     /* a later call took its place */
	CALL_JUMPED_AWAY, /* by a tail call that was not followed */
	CALL_UNSEEN_EXIT, /* like CALL_UNWOUND, in a function with exits that have no probe */
	CALL_AMBIGUOUS,   /* a return may have been its own, or that of another call */
	CALL_TOO_DEEP,    /* too many calls were open in its place */
	CALL_UNFINISHED,  /* nothing more was seen of it */
	CALL_END_COUNT,
};

/* What a hit tells of its call. A sample has the same three. */
struct call_marks {
	uint32_t roles;  /* enum site_role */
	uint32_t stack;  /* the low bits of the stack pointer at the entry; 0 if unknown */
	uint32_t caller; /* the goroutine, or a hash of the preserved registers; 0 if unknown */
};

struct call_hit {
	uint64_t time;
	uint64_t blind_time; /* until then, entries in its thread may have been missed; or 0 */
	uint64_t process;
	uint32_t function;
	uint32_t cpu;
	uint32_t owner; /* the user's own note on a call that begins here */
	struct call_marks marks;
};

struct ended_call {
	enum call_end end;
	uint32_t function;
	uint32_t owner;
	uint32_t place; /* a small number, above 0 */
	uint64_t begin_time;
	uint64_t end_time; /* if it returned */
};

struct call_place;

struct open_calls {
	void (*take)(void *context, const struct ended_call *call);
	void *context;
	struct row_set keys;
	VEC(struct call_place) places; /* for each of `keys` */
};

/* `take` hears of every call once, when it is over. It may be NULL. */
void open_calls_init(struct open_calls *calls,
                     void (*take)(void *context, const struct ended_call *call), void *context);
/* Hits come in order of time. Gives the number of calls that return here, which is more than one
 * after a tail call of the function itself. */
size_t open_calls_add(struct open_calls *calls, const struct call_hit *hit);
/* The place of a hit, if a call there has been taken for unwound because the next one looked the
 * same; else 0. A return there without an entry shows that this was wrong, unless its
 * thread has just changed CPUs or got its probes, and then this gives 0 too. */
uint32_t open_calls_reused_place(struct open_calls *calls, const struct call_hit *hit);
/* Ends the calls that are still open. */
void open_calls_deinit(struct open_calls *calls);
