#include "machine/ahead.h"

#include <signal.h>
#include <sys/resource.h>

#include "base/alloc.h"
#include "machine/pool.h"

/* The pool keeps one of them for the job that is waited for. */
#define THREADS 4
/* With fewer, one thread's files could make another's open fail. */
#define MIN_DESCRIPTORS 64

struct ahead_job {
	struct job job;
	struct ahead *ahead;
	void (*run)(struct ahead *ahead);
};

static struct pool *pool; /* NULL if there can be no thread */
static uint32_t started;

static void run_job(struct job *untyped)
{
	const struct ahead_job *job = (struct ahead_job *)untyped;

	job->run(job->ahead);
}

static void finish_job(struct job *job, bool stalled)
{
	(void)stalled;
	((struct ahead_job *)job)->ahead->job = NULL;
}

/* The threads outlive the reading, and must not take the signals that --tui waits for. */
static void start_pool(void)
{
	struct rlimit descriptors;
	struct error ignored;
	sigset_t all;
	sigset_t former;

	if (getrlimit(RLIMIT_NOFILE, &descriptors) < 0 || descriptors.rlim_cur < MIN_DESCRIPTORS)
		return;
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &former);
	pool = pool_create("prof-read", THREADS, &ignored);
	pthread_sigmask(SIG_SETMASK, &former, NULL);
}

void ahead_start(struct ahead *ahead, void (*run)(struct ahead *ahead))
{
	static const struct job_class class = { "ahead", .run = run_job, .finish = finish_job };

	if (!started++)
		start_pool();
	if (!pool)
		return;

	/* Jobs run side by side only if they are of different containers. */
	struct ahead_job job = {
		{ .class = &class, .priority = PRIORITY_NORMAL, .container = started }, ahead, run
	};

	ahead->job = xmemdup(&job, sizeof(job));
	pool_submit(pool, ahead->job);
}

void ahead_wait(struct ahead *ahead)
{
	if (ahead->job)
		pool_promote(pool, ahead->job);
	while (ahead->job)
		pool_wait(pool);
}
