/* The pool with real threads. The tests hold each job until they let it go, and give the pool its
 * time themselves, so nothing depends on a clock. */
#include <poll.h>
#include <semaphore.h>
#include <sys/prctl.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "check.h"
#include "machine/pool.h"

#define LOOK_NS (100 * NS_PER_MS)

enum {
	MODEST = 1,
	GREEDY,
};

struct test_job {
	struct job job;
	char letter;
	bool is_held;
};

static sem_t has_begun;
static sem_t may_end;
static sem_t was_released;
static struct buffer finished; /* their letters, each with a ! if it stalled */
static char thread_name[16];
static uint64_t now;

static void run(struct job *job)
{
	if (((struct test_job *)job)->letter == 'n')
		prctl(PR_GET_NAME, thread_name);
	if (!((struct test_job *)job)->is_held)
		return;
	sem_post(&has_begun);
	sem_wait(&may_end);
}

static void finish(struct job *job, bool stalled)
{
	buffer_printf(&finished, "%c%s", ((struct test_job *)job)->letter, stalled ? "!" : "");
}

static void release(struct job *job)
{
	if (job->holds_files)
		sem_post(&was_released);
}

static struct job *submit(struct pool *pool, char letter, struct job job, bool is_held)
{
	static const struct job_class class = { "test", QUICK_JOB_NS, false, run, finish, release };
	struct test_job *own = xmemdup(&(struct test_job){ job, letter, is_held }, sizeof(*own));

	own->job.class = &class;
	pool_submit(pool, &own->job);
	if (is_held)
		sem_wait(&has_begun);
	return &own->job;
}

static struct pool *create(unsigned threads)
{
	struct error err;

	sem_init(&has_begun, 0, 0);
	sem_init(&may_end, 0, 0);
	sem_init(&was_released, 0, 0);
	return pool_create("test", threads, &err);
}

/* No time passes meanwhile, so no job can stall. */
static void collect_until(struct pool *pool, size_t backlog, const char *letters)
{
	while (pool_collect(pool, now), pool_backlog(pool) > backlog)
		poll(&(struct pollfd){ .fd = pool_fd(pool), .events = POLLIN }, 1, -1);
	CHECK_TEXT(buffer_text(&finished), letters);
	buffer_deinit(&finished);
}

static void pass_time_limit(struct pool *pool)
{
	for (uint64_t until = now + QUICK_JOB_NS; now <= until;)
		pool_collect(pool, now += LOOK_NS);
}

TEST(pool_threads_have_names)
{
	struct pool *pool = create(1);

	submit(pool, 'n', (struct job){ 0 }, false);
	collect_until(pool, 0, "n");
	CHECK_TEXT(thread_name, "test-1");
}

TEST(pool_that_is_abandoned_leaves_its_descriptor_alone)
{
	struct pool *pool = create(1);

	submit(pool, 'a', (struct job){ .container = MODEST }, true);
	pool_abandon(pool);
	sem_post(&may_end);
	/* The only thread has ended the first job when it begins this one. */
	submit(pool, 'b', (struct job){ .container = GREEDY }, true);
	CHECK(poll(&(struct pollfd){ .fd = pool_fd(pool), .events = POLLIN }, 1, 0) == 0);
}

TEST(pool_lets_containers_take_turns)
{
	struct pool *pool = create(1);

	submit(pool, '-', (struct job){ 0 }, true);
	for (const char *letter = "GGGGmm"; *letter; letter++)
		submit(pool, *letter, (struct job){ .container = *letter == 'm' ? MODEST : GREEDY },
		       false);
	sem_post(&may_end);
	collect_until(pool, 0, "-GmGmGG");
}

TEST(pool_keeps_a_thread_for_urgent_jobs)
{
	struct pool *pool = create(2);

	submit(pool, 'a', (struct job){ .priority = PRIORITY_NORMAL, .container = GREEDY }, true);

	struct job *promoted =
		submit(pool, 'p', (struct job){ .priority = PRIORITY_NORMAL }, false);

	submit(pool, 'b', (struct job){ .priority = PRIORITY_NORMAL }, false);
	submit(pool, 'u', (struct job){ 0 }, false);
	collect_until(pool, 3, "u");
	pool_promote(pool, promoted);
	collect_until(pool, 2, "p");
	sem_post(&may_end);
	collect_until(pool, 0, "ab");
}

TEST(pool_gives_up_a_stuck_job_and_refuses_its_subject_until_it_returns)
{
	const struct job on_hung_mount = { .container = GREEDY, .subject = 1, .holds_files = true };
	struct pool *pool = create(1);

	submit(pool, 's', on_hung_mount, true);
	submit(pool, 'q', on_hung_mount, false);
	pass_time_limit(pool);
	collect_until(pool, 0, "s!q!");
	submit(pool, 'r', on_hung_mount, false);
	collect_until(pool, 0, "r!");
	submit(pool, 'o', (struct job){ .container = GREEDY, .subject = 2 }, false);
	collect_until(pool, 0, "o");
	submit(pool, 'm', (struct job){ .container = MODEST, .subject = 1 }, false);
	collect_until(pool, 0, "m");
	/* Closing their files would have hung this thread. */
	CHECK_EQ(sem_trywait(&was_released), -1);

	sem_post(&may_end);
	for (int i = 0; i < 3; i++)
		sem_wait(&was_released);
	submit(pool, 'a', on_hung_mount, false);
	collect_until(pool, 0, "a");
}

TEST(pool_loses_only_four_threads_to_a_container)
{
	struct pool *pool = create(1);

	for (uint64_t subject = 0; subject < 4; subject++) {
		submit(pool, 's',
		       (struct job){ .container = GREEDY, .subject = subject, .holds_files = true },
		       true);
		pass_time_limit(pool);
	}
	submit(pool, 'r', (struct job){ .container = GREEDY, .subject = 4 }, false);
	collect_until(pool, 0, "s!s!s!s!r!");
	submit(pool, 'o', (struct job){ .container = GREEDY, .subject = SUBJECT_OWN_MEMORY },
	       false);
	collect_until(pool, 0, "o");
	submit(pool, 'm', (struct job){ .container = MODEST }, false);
	collect_until(pool, 0, "m");
	for (int i = 0; i < 4; i++) {
		sem_post(&may_end);
		sem_wait(&was_released);
	}
}

TEST(pool_takes_a_pause_of_the_whole_program_for_no_stall)
{
	struct pool *pool = create(1);

	submit(pool, 'a', (struct job){ 0 }, true);
	pool_collect(pool, now += 100 * QUICK_JOB_NS);
	sem_post(&may_end);
	collect_until(pool, 0, "a");
}

TEST(pool_loses_only_64_threads_in_all)
{
	const struct job endless = { .subject = SUBJECT_OWN_MEMORY, .holds_files = true };
	struct pool *pool = create(1);

	for (int i = 0; i < 64; i++) {
		submit(pool, 's', endless, true);
		pass_time_limit(pool);
		collect_until(pool, 0, "s!");
	}
	submit(pool, 'r', (struct job){ .subject = SUBJECT_OWN_MEMORY }, false);
	collect_until(pool, 0, "r!");
	for (int i = 0; i < 64; i++) {
		sem_post(&may_end);
		sem_wait(&was_released);
	}
}
