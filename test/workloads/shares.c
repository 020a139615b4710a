/* Spends the given milliseconds in each of three functions. */
#include "workload.h"

/* Each differs from the others, so that the compiler cannot merge them. */
#define SHARE(name)                                                                                \
	NAMED void name(const char *duration)                                                      \
	{                                                                                          \
		burn(milliseconds(duration));                                                      \
		__asm__ volatile("" : : "r"(#name));                                               \
	}

SHARE(first)
SHARE(second)
SHARE(third)

int main(int argc, char **argv)
{
	require(argc == 4, "usage: shares MS MS MS");
	begin();
	first(argv[1]);
	second(argv[2]);
	third(argv[3]);
	return 0;
}
