/* rota MS: threads that use a CPU in different ways, each with the way as its name. `steady` burns
 * MS milliseconds, and `bursty` half of that between sleeps. Until then `poller` wakes very often
 * and does nothing, and `sleeper` never wakes. It prints, for each, its seconds of CPU time, how
 * often it has slept, and how many of its calls failed. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>

#include "workload.h"

#define BURST MILLISECOND
#define PAUSE_US 2000

static uint64_t duration;
static pthread_barrier_t end_of_work;
static _Atomic int is_over;

static void tell(const char *name, long failures)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	fprintf(stderr, "%s %f %ld %ld\n", name, thread_time() / 1e9, usage.ru_nvcsw, failures);
}

NAMED static void *steady(void *unused)
{
	prctl(PR_SET_NAME, "steady");
	burn(duration);
	tell("steady", 0);
	return unused;
}

NAMED static void *bursty(void *unused)
{
	prctl(PR_SET_NAME, "bursty");
	while (thread_time() < duration / 2) {
		usleep(PAUSE_US);
		burn(BURST);
	}
	tell("bursty", 0);
	return unused;
}

/* A stop makes sigtimedwait fail as it does epoll_wait, unless the tracer mends that. */
NAMED static void *poller(void *unused)
{
	sigset_t none;
	long failures = 0;

	prctl(PR_SET_NAME, "poller");
	sigemptyset(&none);
	while (!is_over)
		failures += sigtimedwait(&none, NULL, &(struct timespec){ 0, 20000 }) < 0 &&
		            errno != EAGAIN;
	tell("poller", failures);
	return unused;
}

NAMED static void *sleeper(void *unused)
{
	prctl(PR_SET_NAME, "sleeper");
	pthread_barrier_wait(&end_of_work);
	tell("sleeper", 0);
	return unused;
}

int main(int argc, char **argv)
{
	void *(*const ways[])(void *) = { steady, bursty, poller, sleeper };
	pthread_t threads[4];

	require(argc == 2, "usage: rota MS");
	duration = milliseconds(argv[1]);
	pthread_barrier_init(&end_of_work, NULL, 2);
	begin();
	for (int i = 0; i < 4; i++)
		require(pthread_create(&threads[i], NULL, ways[i], NULL) == 0, "pthread_create");
	pthread_join(threads[0], NULL);
	pthread_join(threads[1], NULL);
	is_over = 1;
	pthread_barrier_wait(&end_of_work);
	pthread_join(threads[2], NULL);
	pthread_join(threads[3], NULL);
	return 0;
}
