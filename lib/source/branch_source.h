/* Where branches come from: BTS hardware, or single steps. For the capture thread. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "probe/probe.h"

/* Records of one thread, in order and unfiltered. */
struct branch_batch {
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
	uint64_t time;         /* on the events' clock, not before its last branch */
	struct cursor records; /* borrowed; may be empty */
	bool follows_gap;      /* branches of this thread before these went unrecorded */
	bool has_steady_maps;  /* all of them ran under the mappings that hold at `time` */
};

typedef void (*batch_sink)(void *context, const struct branch_batch *batch);

struct branch_target {
	uint32_t pid;
	bool from_exec;           /* it is a COMMAND that waits to exec: trace it from there */
	const struct probe *from; /* trace one call of this function only; may be NULL */
};

/* The first member of each engine. */
struct branch_source {
	const struct branch_engine *engine;
	int fd;           /* readable when `drain` is due */
	uint64_t horizon; /* no batch with an earlier time will follow; UINT64_MAX if it has none */
	bool has_ended;   /* by itself, and all is drained */
};

struct branch_engine {
	/* Called before prof has a thread or an event. NULL, with the reason, if it cannot work. */
	struct branch_source *(*create)(const struct branch_target *target, struct error *err);
	/* Takes hold of the target. `features` are those of features_probe. */
	int (*start)(struct branch_source *source, unsigned features, struct error *err);
	/* A thread or process was born in the target. NULL if the engine finds them by itself. */
	void (*follow)(struct branch_source *source, uint32_t pid, uint32_t tid);
	/* Does not wait, and gives a bounded amount. */
	void (*drain)(struct branch_source *source, batch_sink sink, void *context);
	/* Lets go of the target, and gives all that is left. Fails if the trace broke off. */
	int (*stop)(struct branch_source *source, batch_sink sink, void *context,
	            struct error *err);
	void (*destroy)(struct branch_source *source);
};

extern const struct branch_engine bts_engine;
extern const struct branch_engine step_engine;
