/* bare_steps PROGRAM...: single-steps a program and does nothing else. Prints the steps. */
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "workload.h"

int main(int argc, char **argv)
{
	unsigned long steps = 0;
	int status;
	pid_t child = fork();

	require(argc > 1 && child >= 0, "bare_steps");
	if (child == 0) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		execv(argv[1], argv + 1);
		_exit(1);
	}
	for (; waitpid(child, &status, 0) > 0 && WIFSTOPPED(status); steps++)
		ptrace(PTRACE_SINGLESTEP, child, NULL, NULL);
	printf("%lu\n", steps);
	return 0;
}
