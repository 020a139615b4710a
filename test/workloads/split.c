/* split MS: spends 60, 30 and 10% of MS milliseconds in three functions. They take turns, so that
 * a disturbance falls on all of them. */
#include "workload.h"

#define ROUNDS 10

NAMED void sixty(uint64_t round)
{
	burn(round * 60 / 100);
}

NAMED void thirty(uint64_t round)
{
	burn(round * 30 / 100);
}

NAMED void ten(uint64_t round)
{
	burn(round * 10 / 100);
}

int main(int argc, char **argv)
{
	require(argc == 2, "usage: split MS");
	uint64_t round = milliseconds(argv[1]) / ROUNDS;

	begin();
	for (int i = 0; i < ROUNDS; i++) {
		sixty(round);
		thirty(round);
		ten(round);
	}
	return 0;
}
