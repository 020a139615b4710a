/* crowd THREADS MS: burns MS milliseconds in in_last_thread, which starts after THREADS threads
 * that only sleep. All of them exist before the gate. */
#include "sleepers.h"

static pthread_barrier_t gate;

NAMED static void *in_last_thread(void *duration)
{
	pthread_barrier_wait(&gate);
	burn(milliseconds(duration));
	return NULL;
}

int main(int argc, char **argv)
{
	require(argc == 3, "usage: crowd THREADS MS");
	pthread_barrier_init(&gate, NULL, 2);
	start_sleepers(argv[1]);

	pthread_t thread = start_small_thread(in_last_thread, argv[2]);

	begin();
	pthread_barrier_wait(&gate);
	pthread_join(thread, NULL);
	return 0;
}
