/* crowd THREADS MS: burns MS milliseconds in in_last_thread, which starts after THREADS threads
 * that only sleep. All of them exist before the gate. */
#include <pthread.h>

#include "workload.h"

#define STACK_BYTES (256UL * 1024)

static pthread_barrier_t gate;

static void *sleep_for_ever(void *unused)
{
	pause();
	return unused;
}

NAMED static void *in_last_thread(void *duration)
{
	pthread_barrier_wait(&gate);
	burn(milliseconds(duration));
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_attr_t small;
	pthread_t thread;

	require(argc == 3, "usage: crowd THREADS MS");
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_BYTES);
	pthread_barrier_init(&gate, NULL, 2);
	for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
		require(pthread_create(&thread, &small, sleep_for_ever, NULL) == 0, "a sleeper");
	require(pthread_create(&thread, &small, in_last_thread, argv[2]) == 0, "the last thread");
	begin();
	pthread_barrier_wait(&gate);
	pthread_join(thread, NULL);
	return 0;
}
