/* Calls a function, and passes a marker that a semaphore guards, a known number of times.
 * usage: calls main|threads|children|paced COUNT */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier): sdt.h asks for it */
#include <pthread.h>
#include <string.h>
#include <sys/sdt.h>
#include <sys/wait.h>

#include "workload.h"

#define HELPERS 4
#define PACE_NS 9000

__attribute__((section(".probes"))) volatile unsigned short shop_order_semaphore;

static long count;

NAMED long counted(long number, long other)
{
	__asm__ volatile("" : "+r"(number) : "r"(other));
	return number + 1;
}

NAMED static void *call_often(void *unused)
{
	for (long i = 0; i < count; i++) {
		counted(i, 7);
		if (shop_order_semaphore)
			DTRACE_PROBE2(shop, order, (int)-i, (unsigned char)200);
	}
	return unused;
}

static void in_threads(void)
{
	pthread_t threads[HELPERS];

	count /= HELPERS;
	for (int i = 0; i < HELPERS; i++)
		require(pthread_create(&threads[i], NULL, call_often, NULL) == 0, "pthread_create");
	for (int i = 0; i < HELPERS; i++)
		pthread_join(threads[i], NULL);
}

static void in_children(void)
{
	count /= HELPERS;
	for (int i = 0; i < HELPERS; i++) {
		pid_t child = fork();

		require(child >= 0, "fork");
		if (child == 0) {
			call_often(NULL);
			_exit(0);
		}
	}
	while (wait(NULL) > 0)
		continue;
}

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

/* A little above 100,000 calls a second. */
static void at_a_pace(void)
{
	uint64_t start = now();

	for (long i = 0; i < count; i++) {
		while (now() < start + i * PACE_NS)
			continue;
		counted(i, 7);
	}
}

int main(int argc, char **argv)
{
	require(argc == 3, "usage: calls MODE COUNT");
	count = strtol(argv[2], NULL, 10);
	begin();
	if (strcmp(argv[1], "threads") == 0)
		in_threads();
	else if (strcmp(argv[1], "children") == 0)
		in_children();
	else if (strcmp(argv[1], "paced") == 0)
		at_a_pace();
	else
		call_often(NULL);
	return 0;
}
