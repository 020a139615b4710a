/* leak KIB: every 10 ms it touches that much new memory, until it is ended. */
#include <string.h>
#include <sys/mman.h>

#include "workload.h"

#define STEP_NS (10 * MILLISECOND)

static NAMED void remember(size_t bytes)
{
	void *memory =
		mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(memory != MAP_FAILED, "mmap");
	memset(memory, 1, bytes);
}

int main(int argc, char **argv)
{
	struct timespec next;

	require(argc == 2, "usage: leak KIB");
	begin();
	clock_gettime(CLOCK_MONOTONIC, &next);
	for (;;) {
		remember(strtoull(argv[1], NULL, 10) * 1024);
		next.tv_nsec += (long)STEP_NS;
		next.tv_sec += next.tv_nsec / 1000000000;
		next.tv_nsec %= 1000000000;
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
	}
}
