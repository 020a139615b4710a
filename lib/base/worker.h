/* A thread that runs jobs for one owner. A job can hang in the kernel on someone else's
 * file system, so it touches only its own fields and holds no lock, and a stuck thread is replaced,
 * never joined. Every function here is for the owner's thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct job;

struct job_class {
	void (*run)(struct job *job); /* on the worker */
	/* On the owner. After a stall, `run` may still be writing its results: leave them alone,
	 * and submit nothing to this worker. */
	void (*finish)(struct job *job, bool stalled);
	void (*destroy)(struct job *job); /* on either */
};

/* The first member of each kind of job. */
struct job {
	const struct job_class *class;
	uint32_t tenant;  /* one tenant's jobs keep their order, and tenants take turns */
	struct job *next; /* these three are the worker's */
	struct job *follower;
	struct job *last_follower;
};

struct worker;

/* The eventfd `wake_fd` is signalled when the queue runs empty with results waiting.
 * A stall limit of 0 waits for ever. */
struct worker *worker_create(int wake_fd, uint64_t stall_ns, struct error *err);
void worker_submit(struct worker *worker, struct job *job);
/* Goes before every job given to worker_submit. */
void worker_submit_urgent(struct worker *worker, struct job *job);
/* Makes a job from worker_submit urgent, unless it has begun. */
void worker_promote(struct worker *worker, const struct job *job);
/* The exception: for a job's `run`, before it touches a tenant's files. False if that tenant's
 * jobs keep stalling, and this one should give up. Tenant 0 is always admitted. */
bool worker_admits(uint32_t tenant);
/* Finishes the jobs that are done, and replaces a stuck thread. Returns how many it finished. */
size_t worker_collect(struct worker *worker);
/* Jobs submitted and not yet finished. */
size_t worker_backlog(const struct worker *worker);
/* Jobs that are not done finish as stalled. Takes NULL. */
void worker_destroy(struct worker *worker);
/* For a descriptor whose last close can take long. Takes -1; without a worker it closes at once. */
void close_on_worker(struct worker *worker, int fd);
