#include "base/worker.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/number.h"

/* musl's default of 128 KiB is too little for parsers that recurse. */
#define THREAD_STACK_BYTES (1 * MIB)
/* A longer gap between two looks means that the whole program was stopped, not that a job hangs. */
#define MAX_COUNTED_GAP_NS (250 * NS_PER_MS)

/* Past this many stuck threads, jobs are refused until one comes back. */
#define MAX_THREADS 32

#define MAX_STALLS_OF_A_TENANT 2
/* For how long a stall still counts after its thread has come back. */
#define STALL_MEMORY_NS (60 * NS_PER_S)

struct stall {
	const struct job *job; /* until it returns */
	uint32_t tenant;
	uint64_t counts_until;
};

/* The first job of each tenant, in the order of their turns. The others follow that one. */
struct job_list {
	struct job *first;
	struct job *last;
};

struct worker {
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	struct job_list urgent;
	struct job_list waiting;
	struct job_list done;
	struct job *running;
	uint64_t running_for_ns;
	uint32_t running_tenant;
	struct stall stalls[MAX_THREADS];
	pthread_t thread; /* any other thread of this worker was given up */
	bool has_thread;
	unsigned users; /* the owner, and each thread that has not ended */
	int wake_fd;

	/* The owner's alone. */
	uint64_t stall_ns;
	uint64_t looked_at;
	size_t backlog;
};

static _Thread_local struct worker *own_worker;

static void give_turn(struct job_list *list, struct job *job)
{
	job->next = NULL;
	if (list->first)
		list->last->next = job;
	else
		list->first = job;
	list->last = job;
}

static void list_push(struct job_list *list, struct job *job)
{
	struct job *leader = list->first;

	while (leader && leader->tenant != job->tenant)
		leader = leader->next;
	job->follower = NULL;
	if (leader) {
		leader->last_follower->follower = job;
		leader->last_follower = job;
	} else {
		job->last_follower = job;
		give_turn(list, job);
	}
}

static struct job *list_pop(struct job_list *list)
{
	struct job *job = list->first;

	if (!job)
		return NULL;
	list->first = job->next;
	if (job->follower) {
		job->follower->last_follower = job->last_follower;
		give_turn(list, job->follower);
	}
	return job;
}

static struct job *next_job(struct worker *worker)
{
	return list_pop(worker->urgent.first ? &worker->urgent : &worker->waiting);
}

static void unlock_and_leave(struct worker *worker)
{
	bool is_last = --worker->users == 0;

	pthread_mutex_unlock(&worker->lock);
	if (is_last)
		free(worker);
}

static bool is_current_thread(const struct worker *worker)
{
	return worker->has_thread && pthread_equal(worker->thread, pthread_self());
}

bool worker_admits(uint32_t tenant)
{
	struct worker *worker = own_worker;
	uint64_t now = monotonic_ns();
	unsigned stalls = 0;

	if (!worker || !tenant)
		return true;
	pthread_mutex_lock(&worker->lock);
	if (is_current_thread(worker))
		worker->running_tenant = tenant;
	for (size_t i = 0; i < MAX_THREADS; i++)
		stalls +=
			worker->stalls[i].tenant == tenant && worker->stalls[i].counts_until > now;
	pthread_mutex_unlock(&worker->lock);
	return stalls < MAX_STALLS_OF_A_TENANT;
}

/* These two with the lock held. */
static void begin_stall(struct worker *worker)
{
	struct stall *oldest = worker->stalls;

	for (size_t i = 1; i < MAX_THREADS; i++) {
		if (worker->stalls[i].counts_until < oldest->counts_until)
			oldest = &worker->stalls[i];
	}
	*oldest = (struct stall){ worker->running, worker->running_tenant, UINT64_MAX };
}

static void end_stall(struct worker *worker, const struct job *job)
{
	for (struct stall *stall = worker->stalls; stall < worker->stalls + MAX_THREADS; stall++) {
		if (stall->job == job)
			*stall = (struct stall){ NULL, stall->tenant,
				                 monotonic_ns() + STALL_MEMORY_NS };
	}
}

/* Called and left with the lock held. */
static void run_job(struct worker *worker, struct job *job)
{
	worker->running = job;
	worker->running_for_ns = 0;
	worker->running_tenant = 0;
	pthread_mutex_unlock(&worker->lock);
	job->class->run(job);
	pthread_mutex_lock(&worker->lock);
	if (!is_current_thread(worker)) {
		end_stall(worker, job);
		pthread_mutex_unlock(&worker->lock);
		job->class->destroy(job);
		pthread_mutex_lock(&worker->lock);
		return;
	}
	worker->running = NULL;
	list_push(&worker->done, job);
	if (!worker->urgent.first && !worker->waiting.first)
		eventfd_write(worker->wake_fd, 1);
}

static void *thread_main(void *argument)
{
	struct worker *worker = argument;

	own_worker = worker;
	pthread_mutex_lock(&worker->lock);
	while (is_current_thread(worker)) {
		struct job *job = next_job(worker);

		if (job)
			run_job(worker, job);
		else
			pthread_cond_wait(&worker->has_work, &worker->lock);
	}
	unlock_and_leave(worker);
	return NULL;
}

/* With the lock held. Returns an errno. */
static int start_thread(struct worker *worker)
{
	pthread_attr_t attr;

	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, THREAD_STACK_BYTES);
	pthread_attr_setdetachstate(&attr, PTHREAD_CREATE_DETACHED);

	int errnum = pthread_create(&worker->thread, &attr, thread_main, worker);

	pthread_attr_destroy(&attr);
	worker->has_thread = errnum == 0;
	worker->users += worker->has_thread;
	return errnum;
}

struct worker *worker_create(int wake_fd, uint64_t stall_ns, struct error *err)
{
	struct worker *worker = xcalloc(1, sizeof(*worker));

	pthread_mutex_init(&worker->lock, NULL);
	pthread_cond_init(&worker->has_work, NULL);
	worker->users = 1;
	worker->wake_fd = wake_fd;
	worker->stall_ns = stall_ns;
	pthread_mutex_lock(&worker->lock);

	int errnum = start_thread(worker);

	if (errnum) {
		unlock_and_leave(worker);
		err_set(err, errnum, "cannot start a thread");
		err_fix(err, "raise the limit on processes (ulimit -u, or the cgroup's pids.max)");
		return NULL;
	}
	pthread_mutex_unlock(&worker->lock);
	return worker;
}

static void submit_to(struct worker *worker, struct job_list *list, struct job *job)
{
	worker->backlog++;
	pthread_mutex_lock(&worker->lock);
	list_push(list, job);
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->has_work);
}

void worker_submit(struct worker *worker, struct job *job)
{
	submit_to(worker, &worker->waiting, job);
}

void worker_submit_urgent(struct worker *worker, struct job *job)
{
	submit_to(worker, &worker->urgent, job);
}

void worker_promote(struct worker *worker, const struct job *job)
{
	struct job_list others = { 0 };

	pthread_mutex_lock(&worker->lock);
	for (struct job *next = list_pop(&worker->waiting); next; next = list_pop(&worker->waiting))
		list_push(next == job ? &worker->urgent : &others, next);
	worker->waiting = others;
	pthread_mutex_unlock(&worker->lock);
}

/* With the lock held, which keeps the thread from destroying its job meanwhile. */
static void give_up_thread(struct worker *worker)
{
	if (worker->running) {
		begin_stall(worker);
		worker->running->class->finish(worker->running, true);
		worker->backlog--;
	}
	worker->running = NULL;
	worker->has_thread = false;
}

static bool is_stuck(struct worker *worker)
{
	uint64_t now = monotonic_ns();

	worker->running_for_ns += min_u64(now - worker->looked_at, MAX_COUNTED_GAP_NS);
	worker->looked_at = now;
	return worker->running && worker->stall_ns && worker->running_for_ns > worker->stall_ns;
}

static size_t finish_all(struct worker *worker, struct job_list list, bool stalled)
{
	size_t count = 0;

	for (struct job *job = list_pop(&list); job; job = list_pop(&list)) {
		worker->backlog--;
		job->class->finish(job, stalled);
		job->class->destroy(job);
		count++;
	}
	return count;
}

size_t worker_collect(struct worker *worker)
{
	struct job_list refused = { 0 };

	if (!worker->backlog)
		return 0;
	pthread_mutex_lock(&worker->lock);

	struct job_list done = worker->done;
	bool stuck = is_stuck(worker);

	worker->done.first = NULL;
	if (stuck)
		give_up_thread(worker);
	if (!worker->has_thread && (worker->users > MAX_THREADS || start_thread(worker) != 0)) {
		for (struct job *job = next_job(worker); job; job = next_job(worker))
			list_push(&refused, job);
	}
	pthread_mutex_unlock(&worker->lock);

	size_t finished = finish_all(worker, done, false);

	return stuck + finished + finish_all(worker, refused, true);
}

size_t worker_backlog(const struct worker *worker)
{
	return worker->backlog;
}

void worker_destroy(struct worker *worker)
{
	if (!worker)
		return;
	pthread_mutex_lock(&worker->lock);
	give_up_thread(worker);
	finish_all(worker, worker->done, true);
	finish_all(worker, worker->urgent, true);
	finish_all(worker, worker->waiting, true);
	pthread_cond_signal(&worker->has_work);
	unlock_and_leave(worker);
}

struct close_job {
	struct job job;
	int fd;
};

static void close_run(struct job *job)
{
	close_fd(&((struct close_job *)job)->fd);
}

static void close_finish(struct job *job, bool stalled)
{
	(void)job;
	(void)stalled;
}

static void close_destroy(struct job *job)
{
	close_run(job);
	free(job);
}

void close_on_worker(struct worker *worker, int fd)
{
	static const struct job_class class = { close_run, close_finish, close_destroy };
	struct close_job job = { .job.class = &class, .fd = fd };

	if (fd >= 0 && worker)
		worker_submit(worker, xmemdup(&job, sizeof(job)));
	else
		close_fd(&fd);
}
