/* The threads that run jobs, and prof's defence against a file server that does not answer. Every
 * function here is for the main thread. */
#pragma once

#include "base/error.h"
#include "machine/job.h"

struct pool;

/* It lives as long as the process. Its threads are NAME-1, NAME-2 and so on. NULL on failure. */
struct pool *pool_create(const char *name, unsigned threads, struct error *err);
/* An eventfd that is readable when pool_collect has work. */
int pool_fd(const struct pool *pool);
void pool_submit(struct pool *pool, struct job *job);
/* Makes a job urgent, unless it has begun. */
void pool_promote(struct pool *pool, struct job *job);
/* Finishes the jobs that are done, and gives up those that are past their time limit at `now`.
 * Returns how many it finished. */
size_t pool_collect(struct pool *pool, uint64_t now);
/* Waits until a job is done, and collects. For jobs without a time limit. */
void pool_wait(struct pool *pool);
/* Jobs that are submitted and not yet finished. */
size_t pool_backlog(const struct pool *pool);
/* For the end of the process. Jobs may run on, but none touches pool_fd, so it can be closed. */
void pool_abandon(struct pool *pool);
