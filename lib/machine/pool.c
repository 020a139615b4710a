/* Jobs wait in lanes: one for each class, priority and container. A lane runs one job at a time,
 * in order, and lanes take turns. So a container that floods us, or whose files hang, holds up only
 * its own lanes.
 *
 * A thread that waits for a FUSE server cannot even be killed. So when a job passes its time limit,
 * it finishes as stalled, its worker moves to the list of stuck ones, and a new thread takes its
 * place. Until the stuck one returns, jobs on the same subject are refused, since they would only
 * cost further threads. record/supervisor.h applies the same rule to the whole process.
 *
 * The lock guards all but the fields that are marked as the main thread's. */
#include "machine/pool.h"

#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/number.h"
#include "system/capabilities.h"

/* musl's default of 128 KiB is too little for parsers that recurse. */
#define THREAD_STACK_BYTES (1 * MIB)
/* A longer gap between two looks means that the whole program was stopped, not that a job hangs. */
#define MAX_COUNTED_GAP_NS (250 * NS_PER_MS)
#define MAX_STUCK_THREADS 64
#define MAX_STUCK_THREADS_OF_A_CONTAINER 4

struct lane {
	struct link link;
	const struct job_class *class;
	uint32_t container;
	struct list jobs;
	bool is_running;
};

struct worker {
	struct link link;
	struct pool *pool;
	char name[16];
	struct job *job; /* NULL while it is idle */
	struct lane *lane;
	uint64_t busy_ns;
	bool is_released;     /* it was given up, and the main thread is done with its job */
	struct list unclosed; /* refused jobs that hold files; it destroys them when it returns */
};

struct pool {
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	pthread_cond_t has_released;
	struct list lanes[PRIORITY_COUNT];
	struct list done;
	struct list workers;
	struct list stuck;
	unsigned size;
	int wake_fd;
	bool has_woken; /* wake_fd is readable */

	/* The main thread's. */
	const char *name;
	unsigned started;
	struct list refused;
	uint64_t looked_at;
	size_t backlog;
};

static void wake_main_thread(struct pool *pool)
{
	if (!pool->has_woken)
		eventfd_write(pool->wake_fd, 1);
	pool->has_woken = true;
}

/* Each priority leaves one more thread to those above it, so an urgent job finds one free. */
static struct lane *next_lane(const struct pool *pool)
{
	for (enum job_priority priority = 0; priority < PRIORITY_COUNT; priority++) {
		unsigned taken = priority;

		list_each(struct worker, worker, &pool->workers)
			taken += worker->job && worker->job->priority >= priority;
		list_each(struct lane, lane, &pool->lanes[priority]) {
			/* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): freed lanes are unlinked. */
			if (!lane->is_running && taken < pool->size)
				return lane;
		}
	}
	return NULL;
}

/* Returns whether the lane is still there. */
static bool drop_if_empty(struct lane *lane)
{
	if (lane->jobs.len || lane->is_running)
		return true;
	list_remove(&lane->link);
	free(lane);
	return false;
}

static bool end_turn(struct lane *lane)
{
	lane->is_running = false;
	list_append(lane->link.list, &lane->link);
	return drop_if_empty(lane);
}

/* Called and left with the lock held. */
static void run_next_job(struct worker *worker, struct lane *lane)
{
	struct pool *pool = worker->pool;
	struct job *job = list_pop(&lane->jobs);

	lane->is_running = true;
	worker->lane = lane;
	worker->job = job;
	worker->busy_ns = 0;
	if (next_lane(pool))
		pthread_cond_signal(&pool->has_work);
	pthread_mutex_unlock(&pool->lock);
	job->class->run(job);
	pthread_mutex_lock(&pool->lock);
	if (worker->link.list == &pool->stuck)
		return;
	worker->job = NULL;
	list_append(&pool->done, &job->link);
	/* While the lane has more, its answers are collected together, by the next round. */
	if (!end_turn(lane))
		wake_main_thread(pool);
}

/* Called and left with the lock held. The worker counts as stuck until its files are closed. */
static void clean_up(struct worker *worker)
{
	struct pool *pool = worker->pool;

	while (!worker->is_released)
		pthread_cond_wait(&pool->has_released, &pool->lock);
	for (struct job *job; (job = list_pop(&worker->unclosed));) {
		pthread_mutex_unlock(&pool->lock);
		job_destroy(job);
		pthread_mutex_lock(&pool->lock);
	}
	list_remove(&worker->link);
}

static void *worker_main(void *argument)
{
	struct worker *worker = argument;
	struct pool *pool = worker->pool;

	prctl(PR_SET_NAME, worker->name);
	capabilities_keep(~NEEDED_FOR_SET_UP);
	pthread_mutex_lock(&pool->lock);
	while (worker->link.list == &pool->workers) {
		struct lane *lane = next_lane(pool);

		if (lane)
			run_next_job(worker, lane);
		else
			pthread_cond_wait(&pool->has_work, &pool->lock);
	}
	clean_up(worker);
	pthread_mutex_unlock(&pool->lock);
	job_destroy(worker->job);
	free(worker);
	return NULL;
}

/* With the lock held. Returns an errno. */
static int start_workers(struct pool *pool)
{
	pthread_attr_t attr;
	pthread_t thread;
	int errnum = 0;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, THREAD_STACK_BYTES);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);
	while (!errnum && pool->workers.len < pool->size) {
		struct worker *worker = xmemdup(&(struct worker){ .pool = pool }, sizeof(*worker));

		snprintf(worker->name, sizeof(worker->name), "%s-%u", pool->name, ++pool->started);
		errnum = pthread_create(&thread, &attr, worker_main, worker);
		if (errnum)
			free(worker);
		else
			list_append(&pool->workers, &worker->link);
	}
	pthread_attr_destroy(&attr);
	return errnum;
}

struct pool *pool_create(const char *name, unsigned threads, struct error *err)
{
	struct pool *pool = xmalloc(sizeof(*pool));

	*pool = (struct pool){ .lock = PTHREAD_MUTEX_INITIALIZER,
		               .has_work = PTHREAD_COND_INITIALIZER,
		               .has_released = PTHREAD_COND_INITIALIZER,
		               .size = threads,
		               .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		               .name = name };
	if (pool->wake_fd < 0) {
		err_set(err, errno, "cannot create an eventfd");
		free(pool);
		return NULL;
	}
	pthread_mutex_lock(&pool->lock);

	int errnum = start_workers(pool);

	pthread_mutex_unlock(&pool->lock);
	if (!errnum)
		return pool;
	/* pthread_create says EAGAIN also when it cannot map the stack. */
	void *volatile stack = malloc(THREAD_STACK_BYTES);

	err_set(err, stack ? errnum : ENOMEM, "cannot start a thread");
	free(stack);
	err_fix_shortage(err);
	return NULL;
}

int pool_fd(const struct pool *pool)
{
	return pool->wake_fd;
}

/* The stuck worker because of which the job must not run, or NULL. The host's programs have
 * nothing to do with each other, so it has no limit of its own. */
static struct worker *blocker_of(const struct pool *pool, const struct job *job)
{
	unsigned of_container = 0;

	list_each(struct worker, worker, &pool->stuck) {
		if (pool->stuck.len >= MAX_STUCK_THREADS || !pool->workers.len)
			return worker;
		if (job->subject != SUBJECT_OWN_MEMORY &&
		    worker->job->container == job->container &&
		    (worker->job->subject == job->subject ||
		     (job->container && ++of_container == MAX_STUCK_THREADS_OF_A_CONTAINER)))
			return worker;
	}
	return NULL;
}

/* With the lock held. */
static void enqueue(struct pool *pool, struct job *job)
{
	struct list *lanes = &pool->lanes[job->priority];
	struct lane *own = NULL;

	if (blocker_of(pool, job)) {
		list_append(&pool->refused, &job->link);
		wake_main_thread(pool);
		return;
	}
	list_each(struct lane, lane, lanes)
		own = lane->class == job->class && lane->container == job->container ? lane : own;
	if (!own) {
		own = xmemdup(&(struct lane){ .class = job->class, .container = job->container },
		              sizeof(*own));
		list_append(lanes, &own->link);
	}
	list_append(&own->jobs, &job->link);
	if (!own->is_running)
		pthread_cond_signal(&pool->has_work);
}

void pool_submit(struct pool *pool, struct job *job)
{
	pool->backlog++;
	pthread_mutex_lock(&pool->lock);
	enqueue(pool, job);
	pthread_mutex_unlock(&pool->lock);
}

void pool_promote(struct pool *pool, struct job *job)
{
	pthread_mutex_lock(&pool->lock);
	list_each(struct lane, lane, &pool->lanes[job->priority]) {
		if (job->link.list != &lane->jobs)
			continue;
		list_remove(&job->link);
		drop_if_empty(lane);
		job->priority = PRIORITY_URGENT;
		enqueue(pool, job);
		break;
	}
	pthread_mutex_unlock(&pool->lock);
}

/* With the lock held. Lets `enqueue` judge each waiting job again. */
static void enqueue_again(struct pool *pool)
{
	struct list waiting = { 0 };

	for (enum job_priority priority = 0; priority < PRIORITY_COUNT; priority++) {
		for (struct link *next = pool->lanes[priority].first; next;) {
			struct lane *lane = (struct lane *)next;

			next = next->next;
			while (lane->jobs.first)
				list_append(&waiting, lane->jobs.first);
			drop_if_empty(lane);
		}
	}
	for (struct job *job; (job = list_pop(&waiting));)
		enqueue(pool, job);
}

/* Called and left with the lock held. `finish` may submit jobs, so it runs without. */
static void give_up(struct pool *pool, struct worker *worker)
{
	list_append(&pool->stuck, &worker->link);
	end_turn(worker->lane);
	start_workers(pool);
	enqueue_again(pool);
	pool->backlog--;
	pthread_mutex_unlock(&pool->lock);
	job_finish(worker->job, true);
	pthread_mutex_lock(&pool->lock);
	worker->is_released = true;
	pthread_cond_broadcast(&pool->has_released);
}

/* Returns whether it gave up a job. */
static bool give_up_if_overdue(struct pool *pool, uint64_t now)
{
	uint64_t passed_ns = min_u64(now - pool->looked_at, MAX_COUNTED_GAP_NS);
	struct worker *overdue = NULL;

	pool->looked_at = now;
	list_each(struct worker, worker, &pool->workers) {
		uint64_t limit_ns = worker->job ? worker->job->class->time_limit_ns : 0;

		worker->busy_ns += passed_ns;
		if (limit_ns && worker->busy_ns > limit_ns)
			overdue = worker;
	}
	if (overdue)
		give_up(pool, overdue);
	else if (pool->workers.len < pool->size)
		start_workers(pool);
	return overdue != NULL;
}

static void finish_refused(struct pool *pool, struct job *job)
{
	job_finish(job, true);
	pthread_mutex_lock(&pool->lock);

	struct worker *blocker = job->holds_files ? blocker_of(pool, job) : NULL;

	if (blocker)
		list_append(&blocker->unclosed, &job->link);
	pthread_mutex_unlock(&pool->lock);
	if (!blocker)
		job_destroy(job);
}

size_t pool_collect(struct pool *pool, uint64_t now)
{
	struct list done = { 0 };
	eventfd_t wakes;

	pthread_mutex_lock(&pool->lock);

	size_t finished = give_up_if_overdue(pool, now);

	if (pool->has_woken)
		eventfd_read(pool->wake_fd, &wakes);
	pool->has_woken = false;
	while (pool->done.first)
		list_append(&done, pool->done.first);
	pthread_mutex_unlock(&pool->lock);
	for (struct job *job; (job = list_pop(&done)); finished++, pool->backlog--) {
		job_finish(job, false);
		job_destroy(job);
	}
	for (struct job *job; (job = list_pop(&pool->refused)); finished++, pool->backlog--)
		finish_refused(pool, job);
	return finished;
}

void pool_wait(struct pool *pool)
{
	poll(&(struct pollfd){ .fd = pool->wake_fd, .events = POLLIN }, 1, -1);
	pool_collect(pool, 0);
}

size_t pool_backlog(const struct pool *pool)
{
	return pool->backlog;
}

void pool_abandon(struct pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->has_woken = true;
	pthread_mutex_unlock(&pool->lock);
}
