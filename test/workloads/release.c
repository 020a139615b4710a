/* Burns the given milliseconds in two functions, in small turns. It then sleeps until the
 * given seconds have passed since its start, as a service under a steady load would. */
#include "workload.h"

#define TURNS 10

NAMED void checksum(uint64_t duration)
{
	burn(duration);
}

NAMED void validate(uint64_t duration)
{
	burn(duration + 1); /* or the compiler may merge the two */
}

int main(int argc, char **argv)
{
	struct timespec end;

	require(argc == 4, "usage: release CHECKSUM_MS VALIDATE_MS LEAST_SECONDS");
	clock_gettime(CLOCK_MONOTONIC, &end);
	for (int turn = 0; turn < TURNS; turn++) {
		checksum(milliseconds(argv[1]) / TURNS);
		validate(milliseconds(argv[2]) / TURNS);
	}
	end.tv_sec += strtol(argv[3], NULL, 10);
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL);
	return 0;
}
