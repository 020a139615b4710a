/* Where a thread that is off the CPU left its user code, and whether it waits for a CPU. */
#pragma once

#include "ns.h"
#include "source/event.h"

/* It does not disturb the thread, but needs the right to trace it. It can wait for the process's
 * exec, so it belongs in a job. A thread that runs, or could, has no place. */
struct user_place sleeper_find(const struct ns_home *home, uint32_t tid);
/* Takes the text of /proc/TID/syscall. */
struct user_place sleeper_parse(struct cursor line);

/* A thread's file of that name. */
struct schedstat {
	uint64_t cpu_ns;    /* of one that runs: up to the scheduler's last tick */
	uint64_t queued_ns; /* in run queues, over all its waits there that have ended */
	uint64_t arrivals;  /* on a CPU; a kernel that keeps no such figures shows three zeros */
	bool is_known;      /* the text had its three numbers */
};

struct schedstat schedstat_parse(struct cursor text);

/* How often a thread has left a CPU. */
struct switches {
	uint64_t sleeps; /* a stop is one too */
	uint64_t preemptions;
};

struct switches switches_parse(struct cursor status);

struct thread_queueing {
	bool is_known;
	bool is_runnable;   /* or running */
	uint64_t queued_ns; /* as in its schedstat */
};

/* It needs no privilege, and belongs in a job too. */
struct thread_queueing queueing_read(const struct ns_home *home, uint32_t tid);
/* Takes the texts of the thread's schedstat and stat. */
struct thread_queueing queueing_parse(struct cursor schedstat, struct cursor stat);
