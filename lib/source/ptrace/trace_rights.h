/* Whether we may trace a process, and what would let us. */
#pragma once

#include "source/perf/sampler.h"

struct trace_refusal {
	uint32_t pid;
	uint32_t tracer_pid; /* of a debugger that holds it; or 0 */
	bool is_foreign;     /* we may not even look at it */
	bool is_32_bit;
};

/* Fails unless at least one of the processes can be stopped, or there is none. It stops none. */
int trace_rights_check(const struct ns_home *home, const pid_list *pids, struct error *err);
/* Fails unless the running processes of our own user can be stopped. */
int trace_rights_check_own_user(const struct ns_home *home, struct error *err);
/* Finds the cause, while the process is still there. `tracer_pid` is from its status. */
struct trace_refusal trace_refusal_of(const struct ns_home *home, uint32_t pid,
                                      uint32_t tracer_pid);
/* Sets the cause and the way through, and returns -1. */
int trace_refusal_explain(const struct ns_home *home, struct trace_refusal refusal,
                          struct error *err);
