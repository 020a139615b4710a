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
#define LONGEST_COUNTED_STEP (20 * MILLISECOND)
#ifndef SPINS_BETWEEN_CLOCK_READS
#define SPINS_BETWEEN_CLOCK_READS 400000
#endif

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

static inline uint64_t wall_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

/* Always inlined, so that the time is the caller's. A virtual CPU that stands still takes no
 * samples, but its thread's clock may run on. So a step that took very long counts only in part. */
__attribute__((always_inline)) static inline void burn(uint64_t duration)
{
	for (uint64_t spent = 0, before = thread_time(); spent < duration;) {
		for (int i = 0; i < SPINS_BETWEEN_CLOCK_READS; i++)
			__asm__ volatile("");

		uint64_t step = thread_time() - before;

		before += step;
		spent += step < LONGEST_COUNTED_STEP ? step : LONGEST_COUNTED_STEP;
	}
}

/* Says "ready" and waits for a line, or for the end of its input. Gives true for a line. */
static inline int wait_at_gate(void)
{
	static const char ready[] = "ready\n";
	char byte;

	require(write(STDOUT_FILENO, ready, sizeof(ready) - 1) > 0, "write");
	return read(STDIN_FILENO, &byte, 1) == 1;
}

/* The process that waits again before it exits. Its children do not. */
static pid_t held_process;

/* A library that is only loaded must run no code, or a sample could land in it. */
#ifndef IS_LIBRARY
__attribute__((destructor)) static void wait_before_exit(void)
{
	if (held_process && held_process == getpid())
		wait_at_gate();
}
#endif

/* Takes WORKLOAD_COMM as its name. With WORKLOAD_GATE it waits at a gate, so that a test can act at
 * a known point. The end of its input lets it run to its exit. An empty line lets it do its work
 * and then wait at a second gate, where a recorder can still read its files however late it is. */
static inline void begin(void)
{
	const char *comm = getenv("WORKLOAD_COMM");

	if (comm)
		prctl(PR_SET_NAME, comm);
	if (getenv("WORKLOAD_GATE") && wait_at_gate())
		held_process = getpid();
}
