/* Thousands of threads that cost little memory and no CPU. */
#pragma once

#include <pthread.h>

#include "workload.h"

#define STACK_BYTES (256UL * 1024)

static inline pthread_t start_small_thread(void *(*run)(void *), void *argument)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_BYTES);
	require(pthread_create(&thread, &small, run, argument) == 0, "pthread_create");
	return thread;
}

static inline void *sleep_for_ever(void *unused)
{
	pause();
	return unused;
}

static inline void start_sleepers(const char *count)
{
	for (long left = strtol(count, NULL, 10); left > 0; left--)
		start_small_thread(sleep_for_ever, NULL);
}
