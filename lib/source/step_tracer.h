/* The threads that the stepping helper holds, and what it does when one of them stops. */
#pragma once

#include "base/map.h"
#include "source/step_call.h"
#include "source/step_helper.h"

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
