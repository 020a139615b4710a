/* grow KIND COUNT: makes COUNT of one thing that a profiler must keep track of. Each causes page
 * faults, so that `-e page-faults -c 1` sees the same on every run. */
#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "workload.h"

#define USUAL_STACKS 1000
#define FORKS_IN_A_STACK 17
#define FAULTS_IN_A_PROCESS 20
#define SECOND (1000 * MILLISECOND)

NAMED static void fault(void)
{
	static volatile char *page;

	if (!page)
		page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	*page = 1;
	madvise((void *)page, 1, MADV_DONTNEED);
}

static void descend(long path, int depth);

/* NOLINTBEGIN(misc-no-recursion): each path is another stack */
NAMED static void left(long path, int depth)
{
	descend(path, depth);
}

NAMED static void right(long path, int depth)
{
	descend(path, depth);
}

__attribute__((always_inline)) inline static void descend(long path, int depth)
{
	if (!depth)
		fault();
	else if (path % 2)
		left(path / 2, depth - 1);
	else
		right(path / 2, depth - 1);
}
/* NOLINTEND(misc-no-recursion) */

static void make_samples(long count, long stacks)
{
	for (long i = 0; i < count; i++)
		descend(i % stacks, FORKS_IN_A_STACK);
}

/* The children exist before the gate, and wake one by one. */
static void make_processes(long count)
{
	int turns[2];
	char turn = 0;

	require(pipe(turns) == 0, "pipe");
	for (long i = 0; i < count; i++) {
		if (fork() != 0)
			continue;
		close(turns[1]);
		if (read(turns[0], &turn, 1) == 1)
			make_samples(FAULTS_IN_A_PROCESS, 1);
		_exit(0);
	}
	begin();
	for (long i = 0; i < count; i++)
		require(write(turns[1], &turn, 1) == 1 && wait(NULL) > 0, "a child");
}

NAMED static void in_copy(void)
{
	__asm__ volatile("");
}

/* Maps this program again and again, and calls a function in each copy. */
static void make_mappings(long count)
{
	size_t offset = (uintptr_t)in_copy - (getauxval(AT_PHDR) - sizeof(ElfW(Ehdr)));
	int fd = open("/proc/self/exe", O_RDONLY);

	for (long i = 0; i < count; i++) {
		char *copy = mmap(NULL, offset + 64, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

		require(copy != MAP_FAILED, "mmap");
		((void (*)(void))(copy + offset))();
		usleep(20);
	}
}

/* Spread over one second, if the machine is fast enough. */
static void make_execs(long count, const char *self)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	for (long i = 0; i < count; i++) {
		uint64_t due = now.tv_sec * SECOND + now.tv_nsec + i * SECOND / count;
		struct timespec until = { (time_t)(due / SECOND), (long)(due % SECOND) };

		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
		if (fork() == 0)
			_exit(execl(self, self, "samples", "1", NULL));
		wait(NULL);
	}
}

int main(int argc, char **argv)
{
	require(argc == 3, "usage: grow samples|stacks|processes|mappings|execs COUNT");

	const char *kind = argv[1];
	long count = strtol(argv[2], NULL, 10);

	if (strcmp(kind, "processes") == 0) {
		make_processes(count);
		return 0;
	}
	begin();
	if (strcmp(kind, "mappings") == 0)
		make_mappings(count);
	else if (strcmp(kind, "execs") == 0)
		make_execs(count, argv[0]);
	else
		make_samples(count, strcmp(kind, "stacks") == 0 ? count : USUAL_STACKS);
	return 0;
}
