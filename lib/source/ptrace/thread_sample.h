/* One thread's part in a look: its files in /proc, its stop, and the events that tell of it. */
#pragma once

#include "source/ptrace/look.h"

/* Returns false if it has ended. Without schedstat, only its CPU time is known. */
bool thread_read_counters(struct machine *machine, const struct look *look,
                          struct watched_thread *thread, struct schedstat *ret);
/* For a thread that has run since the last look. It is stopped only if that may give a sample. */
void thread_sample(struct machine *machine, struct look *look, struct watched_thread *thread);
