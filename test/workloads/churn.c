/* churn execs|threads|flips COUNT: does that so many times, and prints the CPU time that it took,
 * with its children's, in seconds. Each step makes the kernel write side-band records. */
#include <pthread.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "workload.h"

#define PAGE_BYTES 4096

static void run_program(void)
{
	char *argv[] = { "/bin/true", NULL };
	pid_t child;

	require(posix_spawn(&child, argv[0], NULL, NULL, argv, environ) == 0, argv[0]);
	wait(NULL);
}

static void *do_nothing(void *argument)
{
	return argument;
}

static void run_thread(void)
{
	pthread_t thread;

	require(pthread_create(&thread, NULL, do_nothing, NULL) == 0, "pthread_create");
	pthread_join(thread, NULL);
}

/* As a JIT does whose code is never writable and executable at once. */
static void flip_page(void)
{
	static char *page;

	if (!page)
		page = mmap(NULL, PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	require(mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE) == 0, "mprotect");
	++*page;
	require(mprotect(page, PAGE_BYTES, PROT_READ | PROT_EXEC) == 0, "mprotect");
}

static double cpu_seconds(int whose)
{
	struct rusage used;

	getrusage(whose, &used);
	return (double)(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
	       (double)(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
}

int main(int argc, char **argv)
{
	require(argc == 3, "usage: churn execs|threads|flips COUNT");

	void (*step)(void) = strcmp(argv[1], "execs") == 0     ? run_program
	                     : strcmp(argv[1], "threads") == 0 ? run_thread
	                                                       : flip_page;

	begin();

	double before = cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN);

	for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
		step();
	printf("%.6f\n", cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN) - before);
	return 0;
}
