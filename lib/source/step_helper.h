/* The process that does the stepping. A thread whose tracer dies during a step dies of SIGTRAP, so
 * the tracer is not prof but a child that outlives it.
 *
 * They share a packet socket. prof sends one byte to start the helper, and shuts its side down, or
 * dies, to stop it. The helper then lets go of every thread and exits. */
#pragma once

#include "bts.h"
#include "source/branch_source.h"

#define STEP_BATCH_RECORDS 512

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
