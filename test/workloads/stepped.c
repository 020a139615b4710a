/* stepped MODE [ARGUMENT]: short programs that call `counted` a known number of times. */
#include <dlfcn.h>
#include <poll.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "workload.h"

#define THREADS 3
#define CALLS 50
#define BALLAST_BYTES (64 << 20)

static int total;
static jmp_buf escape;

NAMED static void counted(void)
{
	__atomic_fetch_add(&total, 1, __ATOMIC_SEQ_CST);
}

NAMED static void *work(void *unused)
{
	for (int i = 0; i < CALLS; i++)
		counted();
	return unused;
}

NAMED static int fibonacci(int n) /* NOLINT(misc-no-recursion) */
{
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

NAMED static int compare(const void *left, const void *right)
{
	return *(const int *)left - *(const int *)right;
}

static void sort(void)
{
	int numbers[CALLS];

	for (int i = 0; i < CALLS; i++)
		numbers[i] = fibonacci(i * 5 % 8);
	qsort(numbers, CALLS, sizeof(*numbers), compare);
	work(NULL);
}

static void in_threads(void *(*function)(void *))
{
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++)
		require(pthread_create(&threads[i], NULL, function, NULL) == 0, "pthread_create");
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

static void *exec_work(void *program)
{
	execl(program, program, "work", NULL);
	exit(1);
}

/* The child works, and then one of its later threads becomes a program that does. */
static void fork_and_exec(char *program)
{
	pthread_t thread;
	int status;

	if (fork() == 0) {
		work(NULL);
		pthread_create(&thread, NULL, exec_work, program);
		pause();
	}
	require(wait(&status) > 0 && status == 0, "the child");
}

static void handle(int number)
{
	(void)number;
	counted();
}

static void take_signals(void)
{
	struct sigaction action = { .sa_handler = handle };

	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGTRAP, &action, NULL);
	for (int i = 0; i < CALLS / 2; i++) {
		raise(SIGUSR1);
		raise(SIGTRAP);
		raise(SIGWINCH);
	}
	require(total == CALLS, "the handlers");
}

NAMED static void jump_out(void)
{
	counted();
	longjmp(escape, 1);
}

/* Until its input ends. */
static void *serve(void *unused)
{
	struct pollfd input = { .events = POLLIN };

	while (poll(&input, 1, 1) <= 0) {
		work(NULL);
#ifdef __x86_64__
		__asm__ volatile("pushf; popf");
#endif
	}
	return unused;
}

/* It is nearly always within fork, since much memory makes that slow. */
static void keep_forking(void)
{
	struct pollfd input = { .events = POLLIN };
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;

	prctl(PR_SET_THP_DISABLE, 1UL, 0UL, 0UL, 0UL);
	require(mmap(NULL, BALLAST_BYTES, PROT_WRITE, flags, -1, 0) != MAP_FAILED, "mmap");
	signal(SIGCHLD, SIG_IGN);
	require(write(STDOUT_FILENO, "ready\n", 6) == 6, "write");
	while (poll(&input, 1, 0) <= 0) {
		if (fork() == 0)
			_exit(0);
	}
}

static void load(const char *library)
{
	void (*run)(uint64_t) = (void (*)(uint64_t))dlsym(dlopen(library, RTLD_NOW), "plugin_run");

	require(run != NULL, library);
	run(0);
	run(0);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	if (strcmp(mode, "sort") == 0) {
		sort();
	} else if (strcmp(mode, "threads") == 0) {
		in_threads(work);
		require(total == THREADS * CALLS, "the sum");
	} else if (strcmp(mode, "exec") == 0) {
		fork_and_exec(argv[2]);
	} else if (strcmp(mode, "signals") == 0) {
		take_signals();
	} else if (strcmp(mode, "serve") == 0) {
		require(write(STDOUT_FILENO, "ready\n", 6) == 6, "write");
		in_threads(serve);
	} else if (strcmp(mode, "forks") == 0) {
		keep_forking();
	} else if (strcmp(mode, "load") == 0) {
		load(argv[2]);
	} else if (strcmp(mode, "closed") == 0) {
		prctl(PR_SET_DUMPABLE, 0UL);
		work(NULL);
	} else if (strcmp(mode, "jump") == 0) {
		if (!setjmp(escape))
			jump_out();
		work(NULL);
	} else {
		work(NULL);
	}
	return 0;
}
