/* Threads that a snapshot must find and not harm. It says "ready" once they are under way, and at
 * the end of its input prints what each has noticed.
 *
 *   stuck deadlock   two threads take two locks in opposite orders, beside three idle ones
 *   stuck deep       a thread sleeps under 300 KiB of frames
 *   stuck spin       a thread computes, and another counts the signals that it sends itself
 *   stuck calls      threads sleep in calls that a stop would end, under a frame of unknown size
 *   stuck vfork      a thread sleeps uninterruptibly */
#include <alloca.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

#include "workload.h"

#define IDLE_THREADS 3
#define DEEP_FRAMES 300
#define WRITTEN_BYTES (1 << 20)

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_hold_one;
static _Atomic long disturbed, sent, received;
static _Atomic int is_over;
static volatile size_t unknown_size = 64;

static pthread_t start(void *(*run)(void *))
{
	pthread_t thread;

	require(pthread_create(&thread, NULL, run, NULL) == 0, "pthread_create");
	return thread;
}

NAMED static void take_both(pthread_mutex_t *first, pthread_mutex_t *second)
{
	pthread_mutex_lock(first);
	pthread_barrier_wait(&both_hold_one);
	pthread_mutex_lock(second);
}

NAMED static void *transfer(void *unused)
{
	prctl(PR_SET_NAME, "bad\033[2Jname");
	take_both(&accounts, &ledger);
	return unused;
}

NAMED static void *audit(void *unused)
{
	take_both(&ledger, &accounts);
	return unused;
}

NAMED static void *idle(void *unused)
{
	pause();
	return unused;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
NAMED static void descend(int depth)
{
	volatile char room[1024];

	room[0] = 0;
	if (depth)
		descend(depth - 1);
	else
		pause();
	room[1] = room[0];
}

NAMED static void *dive(void *unused)
{
	descend(DEEP_FRAMES);
	return unused;
}

static void count_signal(int number)
{
	(void)number;
	received++;
}

NAMED static void *compute(void *unused)
{
	for (;;)
		__asm__ volatile("");
	return unused;
}

NAMED static void *send_signals(void *unused)
{
	long tid = syscall(SYS_gettid);

	start(compute);
	while (!is_over)
		sent += syscall(SYS_tkill, tid, SIGRTMIN) == 0;
	return unused;
}

/* The C library's `syscall` saves no register, so the frame pointer is nowhere on the stack. */
NAMED static void call_from_odd_frame(long number, long a, const void *b, long c, long d)
{
	volatile char *room = alloca(unknown_size);

	room[0] = 0;
	syscall(number, a, b, c, d, 0, 0);
	disturbed++;
}

NAMED static void *poll_for_ever(void *unused)
{
	struct epoll_event event;

	call_from_odd_frame(SYS_epoll_pwait, epoll_create1(0), &event, 1, -1);
	return unused;
}

NAMED static void *fill_pipe(void *unused)
{
	static char bytes[WRITTEN_BYTES];
	int ends[2];

	require(pipe(ends) == 0, "pipe");
	call_from_odd_frame(SYS_write, ends[1], bytes, sizeof(bytes), 0);
	return unused;
}

NAMED static void *await_child(void *unused)
{
	/* NOLINTBEGIN(clang-analyzer-*) */
	if (vfork() == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
		_exit(0);
	}
	/* NOLINTEND(clang-analyzer-*) */
	return unused;
}

static void start_threads(const char *mode)
{
	if (strcmp(mode, "deadlock") == 0) {
		pthread_barrier_init(&both_hold_one, NULL, 2);
		start(transfer);
		start(audit);
		for (int i = 0; i < IDLE_THREADS; i++)
			start(idle);
	} else if (strcmp(mode, "calls") == 0) {
		start(poll_for_ever);
		start(fill_pipe);
	} else {
		start(strcmp(mode, "deep") == 0 ? dive : await_child);
	}
}

int main(int argc, char **argv)
{
	require(argc == 2, "usage");
	signal(SIGRTMIN, count_signal);
	if (strcmp(argv[1], "spin") != 0) {
		start_threads(argv[1]);
		wait_at_gate();
		printf("{\"disturbed\": %ld}\n", disturbed);
		return 0;
	}

	pthread_t sender = start(send_signals);

	while (!sent)
		sched_yield();
	wait_at_gate();
	is_over = 1;
	pthread_join(sender, NULL);
	printf("{\"sent\": %ld, \"received\": %ld}\n", sent, received);
	return 0;
}
