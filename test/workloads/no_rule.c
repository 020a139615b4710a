/* Spends its time below a function whose frame cannot be worked out from its instructions, since
 * the way from its start to its call, and from there to its return, are both computed jumps. */
#include "workload.h"

NAMED static void work(uint64_t duration)
{
	burn(duration);
}

NAMED static void dispatch(uint64_t duration)
{
	void *volatile steps[] = { &&call, &&leave };

	goto *steps[0];
call:
	work(duration);
	goto *steps[1];
leave:
	steps[0] = NULL;
}

int main(int argc, char **argv)
{
	require(argc == 2, "arguments");
	dispatch(milliseconds(argv[1]));
	return 0;
}
