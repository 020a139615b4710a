/* new_cgroup_ns COMMAND...: runs it in a cgroup namespace of its own. Busybox's unshare cannot. */
#include <sched.h>

#include "workload.h"

int main(int argc, char **argv)
{
	require(argc >= 2, "usage: new_cgroup_ns COMMAND...");
	require(unshare(CLONE_NEWCGROUP) == 0, "unshare");
	execvp(argv[1], argv + 1);
	require(0, argv[1]);
}
