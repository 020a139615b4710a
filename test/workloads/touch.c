/* touch FAULTS THREADS: takes FAULTS page faults in its first thread, beside THREADS that sleep. */
#include <pthread.h>
#include <sys/mman.h>

#include "workload.h"

#define STACK_BYTES (256UL * 1024)

static void *sleep_for_ever(void *unused)
{
	pause();
	return unused;
}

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
	pthread_attr_t small;
	pthread_t thread;

	require(argc == 3, "usage: touch FAULTS THREADS");
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, STACK_BYTES);
	for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
		require(pthread_create(&thread, &small, sleep_for_ever, NULL) == 0, "a sleeper");
	begin();
	touch(strtol(argv[1], NULL, 10));
	return 0;
}
