/* touch FAULTS THREADS: takes FAULTS page faults in its first thread, beside THREADS that sleep. */
#include <sys/mman.h>

#include "sleepers.h"

NAMED static void touch(long faults)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(page != MAP_FAILED, "mmap");
	for (; faults > 0; faults--) {
		*(volatile char *)page = 1;
		madvise(page, 1, MADV_DONTNEED);
	}
}

int main(int argc, char **argv)
{
	require(argc == 3, "usage: touch FAULTS THREADS");
	start_sleepers(argv[2]);
	begin();
	touch(strtol(argv[1], NULL, 10));
	return 0;
}
