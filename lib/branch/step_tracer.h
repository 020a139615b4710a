/* The process that does the stepping, and what it says to prof. A thread whose tracer dies during a
 * step dies of SIGTRAP, so the tracer is not prof but a child that outlives it.
 *
 * They share a packet socket. prof sends one byte to start the helper, and shuts its side down, or
 * dies, to stop it. The helper then lets go of every thread and exits. */
#pragma once

#include "base/map.h"
#include "branch/engine.h"
#include "branch/step_machine.h"
#include "bts.h"
#include "ns.h"
#include "probe/probe.h"

#define STEP_BATCH_RECORDS 512

/* The one call that --from traces. */
struct step_call {
	uint32_t tid; /* 0 until it has begun */
	uint64_t entry_sp;
	uint64_t link_pc;
	bool is_on_signal_stack;
};

enum step_message_kind {
	STEP_HORIZON, /* all that ran before `time` is sent; the first says that it has hold */
	STEP_BATCH,
	STEP_FAILURE,
	STEP_END,
};

/* Only the used part is sent. */
struct step_message {
	enum step_message_kind kind;
	uint32_t pid;
	uint32_t tid;
	uint32_t record_count;
	uint64_t time;
	union {
		uint64_t records[STEP_BATCH_RECORDS][BTS_RECORD_BYTES / sizeof(uint64_t)];
		struct error failure;
	};
};

_Noreturn void step_helper_main(int socket, const struct branch_target *target);

/* The threads that the stepping process holds. */
struct tracer {
	int socket;
	struct branch_target target; /* from_exec is cleared at that exec */
	struct ns_home home;
	struct map threads;
	struct step_call call;
	bool is_leaving; /* each thread is let go at its next stop */
};

/* Takes hold of every thread of the target, or tells prof why it cannot. */
bool tracer_seize(struct tracer *tracer);
/* Takes a status from waitpid, and resumes the thread or lets it go. */
void tracer_handle(struct tracer *tracer, uint32_t tid, int status);
/* Sends every branch so far, and then a message of this kind. */
void tracer_flush(struct tracer *tracer, enum step_message_kind kind);
void tracer_leave(struct tracer *tracer);
