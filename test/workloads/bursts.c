/* bursts MODE COUNT: COUNT bursts of 200 us of work. It then prints the seconds of CPU time that
 * getrusage has for them. Each burst is followed by a sleep of 800 us with `naps`, is a thread of
 * its own with `threads`, and a process with `forks`. */
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "workload.h"

#define BURST_NS 200000
#define NAP_US 800
#define SPINS_BETWEEN_LOOKS 5000

NAMED static void *burst(void *unused)
{
	for (uint64_t end = thread_time() + BURST_NS; thread_time() < end;) {
		for (int i = 0; i < SPINS_BETWEEN_LOOKS; i++)
			__asm__ volatile("");
	}
	return unused;
}

static void burst_in_thread(void)
{
	pthread_t thread;

	require(pthread_create(&thread, NULL, burst, NULL) == 0, "pthread_create");
	pthread_join(thread, NULL);
}

static void burst_in_process(void)
{
	if (fork() == 0) {
		burst(NULL);
		_exit(0);
	}
	require(wait(NULL) > 0, "wait");
}

static double seconds_used(int who)
{
	struct rusage used;

	getrusage(who, &used);
	return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
	       (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
}

int main(int argc, char **argv)
{
	require(argc == 3, "usage: bursts naps|threads|forks COUNT");
	begin();

	double before = seconds_used(RUSAGE_SELF) + seconds_used(RUSAGE_CHILDREN);

	for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
		if (strcmp(argv[1], "threads") == 0) {
			burst_in_thread();
		} else if (strcmp(argv[1], "forks") == 0) {
			burst_in_process();
		} else {
			burst(NULL);
			usleep(NAP_US);
		}
	}
	fprintf(stderr, "used %f\n",
	        seconds_used(RUSAGE_SELF) + seconds_used(RUSAGE_CHILDREN) - before);
	return 0;
}
