/* chains MS [CHAIN]: burns that long at the end of each known call chain, or of one. While it is
 * there, the thread has the chain's name as its comm, so that a test knows the true stack of a
 * sample without looking at the stack. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>

#include "workload.h"

#define DEPTH 100
#define INLINED __attribute__((always_inline)) static inline

/* Keeps a local array in its frame up to this point. */
#define KEEP(array) __asm__ volatile("" : : "r"(array) : "memory")

static uint64_t duration;
static const char *chain;

#define WHILE_NAMED(work)                                                                          \
	do {                                                                                       \
		prctl(PR_SET_NAME, chain);                                                         \
		for (uint64_t end = thread_time() + duration; thread_time() < end;)                \
			work;                                                                      \
		prctl(PR_SET_NAME, "between");                                                     \
	} while (0)

/* Calls nothing, so compilers give it no frame even where they keep frame pointers. */
NAMED void spin(void)
{
	for (int i = 0; i < SPINS_BETWEEN_CLOCK_READS; i++)
		__asm__ volatile("");
}

NAMED void work(void)
{
	WHILE_NAMED(spin());
}

/* A frame whose size is known only at run time. */
NAMED void middle(void)
{
	char room[strlen(chain) * 16];

	KEEP(room);
	work();
	KEEP(room);
}

NAMED void outer(void)
{
	middle();
}

NAMED int compare(const void *left, const void *right)
{
	work();
	return *(const int *)left - *(const int *)right;
}

NAMED void sort_pair(void)
{
	int pair[] = { 2, 1 };

	qsort(pair, 2, sizeof(pair[0]), compare);
}

static volatile sig_atomic_t handled;

NAMED void handler(int number)
{
	work();
	handled = number;
}

/* The signal comes at an instruction that is no call. */
NAMED void interrupted(void)
{
	while (!handled)
		continue;
}

NAMED void await_signal(void)
{
	timer_t timer;
	struct itimerspec soon = { .it_value.tv_nsec = 20 * MILLISECOND };

	require(sigaction(SIGALRM, &(struct sigaction){ .sa_handler = handler }, NULL) == 0,
	        "sigaction");
	require(timer_create(CLOCK_THREAD_CPUTIME_ID, NULL, &timer) == 0, "timer_create");
	require(timer_settime(timer, 0, &soon, NULL) == 0, "timer_settime");
	interrupted();
}

NAMED void *in_thread(void *unused)
{
	outer();
	return unused;
}

NAMED void run_thread(void)
{
	pthread_t thread;

	require(pthread_create(&thread, NULL, in_thread, NULL) == 0, "pthread_create");
	pthread_join(thread, NULL);
}

NAMED void read_zeros(void)
{
	static char zeros[1 << 20];
	int file = open("/dev/zero", O_RDONLY);

	WHILE_NAMED(require(read(file, zeros, sizeof(zeros)) > 0, "/dev/zero"));
}

INLINED void read_clock_often(void)
{
	struct timespec now;

	for (int i = 0; i < 10000; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

NAMED void ask_time(void)
{
	WHILE_NAMED(read_clock_often());
}

#define RECURSION(name, bytes)                                                                     \
	NAMED void name(int levels)                                                                \
	{                                                                                          \
		char room[bytes];                                                                  \
                                                                                                   \
		KEEP(room);                                                                        \
		if (levels > 1)                                                                    \
			name(levels - 1);                                                          \
		else                                                                               \
			work();                                                                    \
		KEEP(room);                                                                        \
	}

/* With a return address and saved registers, 100 of these fill nearly 24 KiB. */
RECURSION(descend, 208)
RECURSION(descend_far, 1024)

NAMED _Noreturn void never_returns(void)
{
	work();
	exit(0);
}

/* Its call is its last instruction, so the return address lies outside it. */
NAMED _Noreturn void ends_in_call(void)
{
	never_returns();
}

static int starts(const char *name, const char *only)
{
	chain = name;
	return !only || strcmp(name, only) == 0;
}

int main(int argc, char **argv)
{
	require(argc >= 2, "usage: chains MS [CHAIN]");
	duration = milliseconds(argv[1]);
	const char *only = argv[2];

	begin();
	if (starts("plain", only))
		outer();
	if (starts("qsort", only))
		sort_pair();
	if (starts("signal", only))
		await_signal();
	if (starts("thread", only))
		run_thread();
	if (starts("syscall", only))
		read_zeros();
	if (starts("vdso", only))
		ask_time();
	if (starts("deep", only))
		descend(DEPTH);
	if (starts("far", only))
		descend_far(DEPTH);
	if (starts("noreturn", only))
		ends_in_call();
	return 0;
}
