/* naps MODE COUNT: makes COUNT rounds of calls, and prints how many nanoseconds each round took.
 * sleep: nap sleeps 5 ms. recurse: descend is 4 calls deep. jump: the innermost leaves by longjmp
 * to the outermost, which returns. tail: ping is entered 3 times, by way of tail calls. */
#include <setjmp.h>
#include <string.h>

#include "workload.h"

#define DEPTH 3

static jmp_buf outermost;

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000 * MILLISECOND + time.tv_nsec;
}

NAMED void nap(void)
{
	nanosleep(&(struct timespec){ .tv_nsec = 5 * MILLISECOND }, NULL);
}

/* Calls through these cannot be turned into loops. */
static void (*volatile deeper)(int, int);
static void (*volatile again)(int);

NAMED void descend(int depth, int jumps)
{
	if (depth == DEPTH) {
		if (setjmp(outermost))
			return;
	}
	if (depth)
		deeper(depth - 1, jumps);
	else if (jumps)
		longjmp(outermost, 1);
	__asm__ volatile("");
}

NAMED void ping(int left)
{
	if (left)
		again(left - 1);
}

int main(int argc, char **argv)
{
	require(argc == 3, "usage: naps MODE COUNT");
	deeper = descend;
	again = ping;
	begin();
	for (long left = strtol(argv[2], NULL, 10); left > 0; left--) {
		uint64_t start = now();

		if (strcmp(argv[1], "sleep") == 0)
			nap();
		else if (strcmp(argv[1], "tail") == 0)
			again(2);
		else
			deeper(DEPTH, strcmp(argv[1], "jump") == 0);
		fprintf(stderr, "took %llu\n", (unsigned long long)(now() - start));
	}
	return 0;
}
