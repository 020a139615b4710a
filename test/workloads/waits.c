/* waits ROUNDS BURN_MS: waits 30 ms and 10 ms in turn, then computes. Prints for each of the three
 * functions how many seconds it was off the CPU. */
#include "workload.h"

/* Grows only while the thread does not run. */
static double seconds_off_cpu(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec + (now.tv_nsec - (double)thread_time()) / 1e9;
}

NAMED void doze(long length)
{
	struct timespec time = { .tv_nsec = length };

	require(nanosleep(&time, NULL) == 0, "nanosleep");
}

NAMED double long_wait(void)
{
	double before = seconds_off_cpu();

	doze(30 * MILLISECOND);
	return seconds_off_cpu() - before;
}

NAMED double short_wait(void)
{
	double before = seconds_off_cpu();

	doze(10 * MILLISECOND);
	return seconds_off_cpu() - before;
}

NAMED double compute(uint64_t duration)
{
	double before = seconds_off_cpu();

	burn(duration);
	return seconds_off_cpu() - before;
}

int main(int argc, char **argv)
{
	double long_total = 0;
	double short_total = 0;

	require(argc == 3, "usage: waits ROUNDS BURN_MS");
	begin();
	for (int round = atoi(argv[1]); round > 0; round--) {
		long_total += long_wait();
		short_total += short_wait();
	}
	printf("{\"long_wait\": %f, \"short_wait\": %f, \"compute\": %f}\n", long_total,
	       short_total, compute(milliseconds(argv[2])));
	return 0;
}
