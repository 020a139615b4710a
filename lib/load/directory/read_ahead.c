#include "load/directory/read_ahead.h"

#include <fcntl.h>
#include <signal.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "machine/pool.h"
#include "store/chunk.h"

/* Both forms of a file are held whole. */
#define MAX_STORED_BYTES (8 * MIB)
#define MAX_INFLATED_BYTES (32 * MIB)

struct inflate_job {
	struct job job;
	const char *path;
	struct read_ahead *ahead; /* `stored` and `next` are the job's until it is finished */
};

static struct pool *pool; /* NULL if there can be no thread */
static bool has_tried_pool;

static void inflate_run(struct job *untyped)
{
	const struct inflate_job *job = (struct inflate_job *)untyped;
	struct read_ahead *ahead = job->ahead;
	auto_close int fd = open(job->path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);

	if (read_to_end(fd, MAX_STORED_BYTES, &ahead->stored) < 0 ||
	    !chunks_inflate(buffer_cursor(&ahead->stored), MAX_INFLATED_BYTES, &ahead->next))
		ahead->next.len = 0;
}

/* The thread outlives the reading, and must not take the signals that --tui waits for. */
static void start_pool(void)
{
	struct error ignored;
	sigset_t all;
	sigset_t former;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &former);
	pool = pool_create("prof-read", 1, &ignored);
	pthread_sigmask(SIG_SETMASK, &former, NULL);
	has_tried_pool = true;
}

void read_ahead_start(struct read_ahead *ahead, const char *path)
{
	static const struct job_class class = { "inflate", .run = inflate_run };
	struct inflate_job job = { .job.class = &class, .path = path, .ahead = ahead };

	if (!has_tried_pool)
		start_pool();
	if (pool)
		pool_submit(pool, xmemdup(&job, sizeof(job)));
}

struct cursor read_ahead_take(struct read_ahead *ahead)
{
	while (pool && pool_backlog(pool)) {
		poll(&(struct pollfd){ .fd = pool_fd(pool), .events = POLLIN }, 1, -1);
		pool_collect(pool, 0);
	}

	struct buffer spare = ahead->taken;

	ahead->taken = ahead->next;
	ahead->next = spare;
	ahead->next.len = 0;
	return buffer_cursor(&ahead->taken);
}

void read_ahead_deinit(struct read_ahead *ahead)
{
	read_ahead_take(ahead);
	buffer_deinit(&ahead->stored);
	buffer_deinit(&ahead->next);
	buffer_deinit(&ahead->taken);
}
