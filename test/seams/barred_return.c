/* The first two setns calls by which a thread wants to leave a container fail, as they can when
 * memory is short. It prints a line for each. The kernel is the real one. */
#include <errno.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

static ino_t home;
static _Thread_local bool is_away;
static _Thread_local unsigned failures;

__attribute__((constructor)) static void note_home(void)
{
	struct stat st;

	home = stat("/proc/self/ns/mnt", &st) == 0 ? st.st_ino : 0;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
long __real_syscall(long number, long a, long b, long c, long d, long e, long f);
long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f);

long __wrap_syscall(long number, long a, long b, long c, long d, long e, long f)
{
	struct stat st;

	if (number != SYS_setns || b != CLONE_NEWNS || fstat((int)a, &st) < 0)
		return __real_syscall(number, a, b, c, d, e, f);
	if (is_away && st.st_ino == home && failures++ < 2) {
		puts("barred");
		fflush(stdout);
		errno = ENOMEM;
		return -1;
	}
	is_away = st.st_ino != home;
	return __real_syscall(number, a, b, c, d, e, f);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
