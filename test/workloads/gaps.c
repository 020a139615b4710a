/* gaps THREADS MS: beside so many sleeping threads, looks at the clock for MS milliseconds, with
 * 16 KiB of stack in use. It prints the seconds that it was kept from running to stderr. */
#include "sleepers.h"

#define LONGEST_OWN_STEP_NS 5000

NAMED static uint64_t sum_gaps(uint64_t duration)
{
	volatile char frames[16384];
	uint64_t away = 0;

	for (size_t i = 0; i < sizeof(frames); i++)
		frames[i] = 0;
	for (uint64_t before = wall_time(), end = before + duration; before < end;) {
		uint64_t step = wall_time() - before;

		away += step > LONGEST_OWN_STEP_NS ? step : 0;
		before += step;
	}
	return away;
}

int main(int argc, char **argv)
{
	require(argc == 3, "usage: gaps THREADS MS");
	start_sleepers(argv[1]);
	begin();
	fprintf(stderr, "%f\n", sum_gaps(milliseconds(argv[2])) / 1e9);
	return 0;
}
