/* Work that the main thread must not do itself, because it is slow or because someone else's file
 * server can block it for ever.
 *
 * A job carries its question in, and its answer out. `run` touches only the job's own fields and
 * the machine's constant ones, and holds no lock. That is what lets the main thread give up a job
 * that takes too long without ever waiting for it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/list.h"

/* Time limits: for a look at a file or at /proc, and for reading a whole file. */
#define QUICK_JOB_NS (2 * NS_PER_S)
#define SLOW_JOB_NS (10 * NS_PER_S)

enum job_priority {
	PRIORITY_URGENT, /* the answer vanishes when a process ends */
	PRIORITY_NORMAL,
	PRIORITY_SLOW,
	PRIORITY_COUNT,
};

/* Subjects that are neither a pid nor a directory. */
#define SUBJECT_KERNEL UINT64_MAX
#define SUBJECT_RUNTIME_FILES (UINT64_MAX - 1)
#define SUBJECT_JIT_FILES (UINT64_MAX - 2)
#define SUBJECT_OWN_MEMORY (UINT64_MAX - 3) /* no server can hold it up */

struct job;

struct job_class {
	const char *name;
	uint64_t time_limit_ns; /* 0: none */
	bool is_awaited;        /* the end of a recording waits for it, even if no sample does */
	void (*run)(struct job *job);
	/* On the main thread. After a stall `run` may never have begun, or may still be writing its
	 * answer, so `finish` must leave that alone. May be NULL. */
	void (*finish)(struct job *job, bool stalled);
	void (*release)(struct job *job); /* frees its members, on any thread; may be NULL */
};

/* The first member of each kind of job. Jobs come from malloc. */
struct job {
	struct link link;
	const struct job_class *class;
	struct machine *machine; /* NULL unless machine_submit took it */
	enum job_priority priority;
	uint32_t container; /* whose turn it takes */
	uint64_t subject;   /* what it could hang on: such as a pid or the hash of a directory */
	bool holds_files;   /* `release` closes a target's file, which can hang too */
};

/* Whoever runs jobs ends each with these two. */
void job_finish(struct job *job, bool stalled);
void job_destroy(struct job *job);
