/* What the workloads share. They burn measured CPU time, so that the machine's load changes how
 * long a test takes and not what it sees. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

/* A function that keeps its own name and frame. */
#define NAMED __attribute__((noinline))

#define MILLISECOND 1000000ULL
#define LINGER_US 300000
#define SPINS_BETWEEN_CLOCK_READS 400000

static inline void require(int succeeded, const char *what)
{
	if (succeeded)
		return;
	perror(what);
	exit(1);
}

static inline uint64_t milliseconds(const char *text)
{
	return strtoull(text, NULL, 10) * MILLISECOND;
}

static inline uint64_t thread_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

/* Always inlined, so that the time is the caller's. */
__attribute__((always_inline)) static inline void burn(uint64_t duration)
{
	uint64_t end = thread_time() + duration;

	while (thread_time() < end) {
		for (int i = 0; i < SPINS_BETWEEN_CLOCK_READS; i++)
			__asm__ volatile("");
	}
}

/* A library that is only loaded must run no code, or a sample could land in it. */
#ifndef IS_LIBRARY
__attribute__((destructor)) static void linger(void)
{
	if (getenv("WORKLOAD_LINGER"))
		usleep(LINGER_US);
}
#endif

/* Takes WORKLOAD_COMM as its name. With WORKLOAD_GATE, says "ready" and waits for its input to
 * end, so that a test can act at a known point. */
static inline void begin(void)
{
	const char *comm = getenv("WORKLOAD_COMM");

	if (comm)
		prctl(PR_SET_NAME, comm);
	if (!getenv("WORKLOAD_GATE"))
		return;
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		continue;
}
