/* Follows the call stack of one thread through its branches. */
#pragma once

#include "model/profile.h"

enum arrival {
	ARRIVAL_CALL,
	ARRIVAL_TAIL_CALL,
	ARRIVAL_RUNNING,  /* it was called before the trace began, or in a gap */
	ARRIVAL_UNCALLED, /* no branch led to it: mostly a signal handler */
	ARRIVAL_UNWOUND,  /* longjmp or an exception came back to it */
};

struct trace_line {
	row_id frame;
	size_t depth;
	enum arrival arrival;
};

struct activation {
	row_id frame;     /* somewhere in the function that it runs now */
	row_id previous;  /* the same, before it last jumped to another function */
	row_id call_site; /* 0 if no call was seen */
};

/* A zeroed trace is at its start. */
struct call_trace {
	VEC(struct activation) stack;
	struct trace_line lines[2]; /* of the latest branch: for its source, and for its target */
	size_t line_count;
};

/* Takes the thread's next branch, and sets `lines`. */
void call_trace_follow(struct call_trace *trace, const struct profile *profile,
                       const struct sample *branch);
void call_trace_deinit(struct call_trace *trace);
