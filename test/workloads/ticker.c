/* ticker MS SLEEP_US SPINS: for so long by the wall clock, sleeps and works in turn, as a server
 * does between requests. Prints its turns and their CPU time in seconds to stderr. */
#include "workload.h"

/* A fixed amount, so that what a profiler adds shows as CPU time. */
NAMED void work(long spins)
{
	for (long i = 0; i < spins; i++)
		__asm__ volatile("");
}

/* With as much stack in use as a server in a framework has. */
NAMED long serve(uint64_t until, long sleep_us, long spins)
{
	volatile char frames[16384];
	long turns = 0;

	for (size_t i = 0; i < sizeof(frames); i++)
		frames[i] = 0;
	for (; wall_time() < until; turns++) {
		usleep(sleep_us);
		work(spins);
	}
	return turns;
}

int main(int argc, char **argv)
{
	require(argc == 4, "usage: ticker MS SLEEP_US SPINS");
	begin();

	uint64_t before = thread_time();
	long turns = serve(wall_time() + milliseconds(argv[1]), atol(argv[2]), atol(argv[3]));

	fprintf(stderr, "%ld %f\n", turns, (thread_time() - before) / 1e9);
	return 0;
}
