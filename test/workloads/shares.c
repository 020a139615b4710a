/* Takes the given number of page faults in each of three functions. Unlike time, that does not
 * depend on the machine's load. */
#include <sys/mman.h>

#include "workload.h"

static volatile char *page;

/* Each stores another value, so that the compiler cannot merge them. */
#define SHARE(name, value)                                                                         \
	NAMED void name(const char *count)                                                         \
	{                                                                                          \
		for (long i = strtol(count, NULL, 10); i > 0; i--) {                               \
			*page = value;                                                             \
			madvise((void *)page, 1, MADV_DONTNEED);                                   \
		}                                                                                  \
	}

SHARE(first, 1)
SHARE(second, 2)
SHARE(third, 3)

int main(int argc, char **argv)
{
	require(argc == 4, "usage: shares COUNT COUNT COUNT");
	page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(page != MAP_FAILED, "mmap");
	begin();
	first(argv[1]);
	second(argv[2]);
	third(argv[3]);
	return 0;
}
