/* spin MS: burns MS milliseconds in main > outer > middle > hot. -DHOT=NAME renames the last. */
#include "workload.h"

#ifndef HOT
#define HOT hot
#endif

NAMED void HOT(uint64_t duration)
{
	burn(duration);
}

NAMED static void middle(uint64_t duration)
{
	HOT(duration);
}

NAMED static void outer(uint64_t duration)
{
	middle(duration);
}

int main(int argc, char **argv)
{
	require(argc == 2, "usage: spin MS");
	begin();
	outer(milliseconds(argv[1]));
	return 0;
}
