/* Whether we may trace a process, and what would let us. */
#pragma once

#include "source/perf/sampler.h"

/* Fails unless at least one of the processes can be stopped, or there is none. It stops none. */
int trace_rights_check(const struct ns_home *home, const pid_list *pids, struct error *err);
/* Fails unless the running processes of our own user can be stopped. */
int trace_rights_check_own_user(const struct ns_home *home, struct error *err);
/* Why a process was refused, with the way through. `tracer_pid` is of a debugger that holds it, or
 * 0. Returns -1. */
int trace_rights_explain(const struct ns_home *home, uint32_t pid, uint32_t tracer_pid,
                         struct error *err);
