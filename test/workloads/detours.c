/* Leaves functions in every way but a plain return, then loops as often as its argument says. */
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>

#include "workload.h"

#define KEPT __attribute__((noipa))

static jmp_buf escape;
static volatile int counter;

static KEPT void leaf(void)
{
	counter++;
}

static KEPT void ends_in_leaf(void)
{
	counter++;
	leaf();
}

static KEPT void jumps_out(void)
{
	longjmp(escape, 1);
}

static KEPT void handler(int number)
{
	leaf();
	counter += number;
}

static KEPT void loop(long turns)
{
	for (long turn = 0; turn < turns; turn++) {
		if (turn % 3 == 0)
			leaf();
		counter++;
	}
}

static KEPT void detours(long turns)
{
	ends_in_leaf();
	if (!setjmp(escape))
		jumps_out();
	raise(SIGUSR1);
	loop(turns);
	counter++;
}

int main(int argc, char **argv)
{
	signal(SIGUSR1, handler);
	begin();
	detours(argc > 1 ? strtol(argv[1], NULL, 10) : 0);
	return 0;
}
