/* storm COUNT PROGRAM [ARG...]: runs a program COUNT times, four at once. */
#include <spawn.h>
#include <sys/wait.h>

#include "workload.h"

#define AT_ONCE 4

int main(int argc, char **argv)
{
	require(argc >= 3, "usage: storm COUNT PROGRAM [ARG...]");
	long count = strtol(argv[1], NULL, 10);

	begin();
	for (long started = 0; started < count; started++) {
		pid_t child;

		if (started >= AT_ONCE)
			wait(NULL);
		require(posix_spawn(&child, argv[2], NULL, NULL, argv + 2, environ) == 0, argv[2]);
	}
	while (wait(NULL) > 0)
		continue;
	return 0;
}
