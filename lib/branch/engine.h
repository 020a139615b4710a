/* Where branches come from: BTS hardware, or single steps. A trace lives as long as the recorder's
 * process. For the main thread. */
#pragma once

#include "probe/probe.h"
#include "source/source.h"

struct branch_target {
	uint32_t pid;
	bool from_exec;           /* it is a COMMAND that waits to exec: trace it from there */
	const struct probe *from; /* trace one call of this function only; may be NULL */
};

/* The first member of each engine. */
struct branch_trace {
	const struct branch_engine *engine;
	struct event_sink sink; /* takes its EVENT_BRANCHES; the owner sets it before the start */
	int fd;                 /* readable when `drain` is due */
	uint64_t horizon; /* no event with an earlier time will follow; UINT64_MAX if it has none */
	bool has_ended;   /* by itself, and all is drained */
	struct error failure; /* why it did not start, or broke off; else its text is empty */
};

struct branch_engine {
	/* Called before prof has a thread or an event. NULL, with the reason, if it cannot work. */
	struct branch_trace *(*create)(const struct branch_target *target, struct error *err);
	/* Takes hold of the target. `features` are those of features_probe. */
	void (*start)(struct branch_trace *trace, unsigned features);
	/* A thread or process was born in the target. NULL if the engine finds them by itself. */
	void (*follow)(struct branch_trace *trace, uint32_t pid, uint32_t tid);
	/* Does not wait, and sends a bounded amount. */
	void (*drain)(struct branch_trace *trace);
	/* Lets go of the target, and sends all that is left. A second call does nothing. */
	void (*stop)(struct branch_trace *trace);
};

extern const struct branch_engine step_engine;
