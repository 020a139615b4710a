/* tasks MODE MS [PROGRAM ARG...]: forks, starts threads or execs. Each in_* function that the mode
 * reaches burns MS milliseconds. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/wait.h>

#include "workload.h"

static uint64_t duration;
static pthread_barrier_t gate;

NAMED void in_main(void)
{
	burn(duration);
}

NAMED void in_child(void)
{
	burn(duration);
}

NAMED void *in_early_thread(void *unused)
{
	pthread_barrier_wait(&gate);
	burn(duration);
	return unused;
}

NAMED void *in_late_thread(void *unused)
{
	burn(duration);
	return unused;
}

NAMED void *in_survivor(void *leader)
{
	pthread_join(*(pthread_t *)leader, NULL);
	begin();
	burn(duration);
	return NULL;
}

static pthread_t start_thread(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	require(pthread_create(&thread, NULL, function, argument) == 0, "pthread_create");
	return thread;
}

static void run_fork(void)
{
	begin();
	pid_t child = fork();

	require(child >= 0, "fork");
	if (child == 0) {
		in_child();
		return;
	}
	in_main();
	waitpid(child, NULL, 0);
}

/* One thread exists before the gate, and one starts after it. */
static void run_threads(void)
{
	pthread_barrier_init(&gate, NULL, 2);
	pthread_t early = start_thread(in_early_thread, NULL);

	pthread_setname_np(early, "early");
	begin();
	pthread_barrier_wait(&gate);
	pthread_t late = start_thread(in_late_thread, NULL);

	in_main();
	pthread_join(early, NULL);
	pthread_join(late, NULL);
}

/* The first thread alone has `file` open, if there is one, so its exit has to close it. */
static void run_leaderless(const char *file)
{
	static pthread_t leader;

	leader = pthread_self();
	start_thread(in_survivor, &leader);
	if (file)
		require(unshare(CLONE_FILES) == 0 && open(file, O_RDONLY) >= 0, file);
	pthread_exit(NULL);
}

static void run_exec(char **argv)
{
	in_main();
	execv(argv[0], argv);
	require(0, argv[0]);
}

static void run_memfd(char **argv)
{
	int file = open(argv[0], O_RDONLY | O_CLOEXEC);
	int copy = memfd_create("copy", MFD_CLOEXEC);

	require(file >= 0 && copy >= 0, argv[0]);
	while (sendfile(copy, file, NULL, 1 << 20) > 0)
		continue;
	fexecve(copy, argv, environ);
	require(0, "fexecve");
}

int main(int argc, char **argv)
{
	require(argc >= 3, "usage: tasks MODE MS [PROGRAM ARG...]");
	duration = milliseconds(argv[2]);
	if (strcmp(argv[1], "fork") == 0)
		run_fork();
	else if (strcmp(argv[1], "threads") == 0)
		run_threads();
	else if (strcmp(argv[1], "leaderless") == 0)
		run_leaderless(argv[3]);
	else if (strcmp(argv[1], "exec") == 0 && argc > 3)
		run_exec(argv + 3);
	else if (strcmp(argv[1], "memfd") == 0 && argc > 3)
		run_memfd(argv + 3);
	else
		require(0, "unknown mode");
	return 0;
}
