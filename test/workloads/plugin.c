/* A library for reload.c. -DHOT=NAME names its one busy function. */
#define IS_LIBRARY
#include "workload.h"

#ifndef HOT
#define HOT hot
#endif

NAMED static void HOT(uint64_t duration)
{
	burn(duration);
}

void plugin_run(uint64_t duration)
{
	HOT(duration);
}
