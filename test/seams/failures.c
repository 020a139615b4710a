/* Fails one call of an allocator or of the system, told by the address that it returns to.
 *
 * FAILURE_LOG names a file that gets "FUNCTION ADDRESS" for each call, or only for the failed one
 * if FAILURE is set. FAILURE is "ADDRESS N": the Nth call from there fails, counting from 0.
 * The Makefile reads the functions to wrap from the list at the end. */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
/* Every wrapped function takes at most six integers or pointers, and returns one. */
#define PARAMETERS long a, long b, long c, long d, long e, long f
#define ARGUMENTS a, b, c, d, e, f
#define CALLER ((unsigned long)__builtin_return_address(0))

#define LOG_BYTES (1 << 28)

/* Mapped, because helpers of prof close their descriptors, and share the count. */
struct log {
	atomic_long calls_to_pass;
	atomic_long len;
	char text[];
};

long __real_open(PARAMETERS);
long __real_ftruncate(PARAMETERS);
long __real_mmap(PARAMETERS);

static struct log *call_log;
static unsigned long failing_site;
static _Thread_local bool is_out_of_memory;

__attribute__((constructor)) static void read_settings(void)
{
	char *failure = getenv("FAILURE");
	long fd = (int)__real_open((long)getenv("FAILURE_LOG"), O_RDWR | O_CREAT | O_TRUNC, 0600, 0,
	                           0, 0);

	__real_ftruncate(fd, LOG_BYTES, 0, 0, 0, 0);
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	call_log = (void *)__real_mmap(0, LOG_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close((int)fd);
	if (!failure)
		return;
	failing_site = strtoul(failure, &failure, 16);
	call_log->calls_to_pass = strtol(failure, NULL, 10);
}

static bool fails(const char *function, unsigned long site)
{
	int saved = errno;
	char line[64];

	if (failing_site && (site != failing_site || call_log->calls_to_pass-- != 0))
		return false;

	int len = snprintf(line, sizeof(line), "%s %lx\n", function, site);

	memcpy(call_log->text + atomic_fetch_add(&call_log->len, len), line, (size_t)len);
	errno = saved;
	return failing_site != 0;
}

/* The other requests of ptrace fail only for a thread that is gone. */
static bool can_fail(long number, long request)
{
	return number != SYS_ptrace || request == PTRACE_SEIZE || request == PTRACE_PEEKTEXT ||
	       request == PTRACE_GETREGSET || request == PTRACE_SETREGSET ||
	       request == PTRACE_POKEUSER;
}

#define WRAP(function, has_failed, result, errnum)                                                 \
	long __real_##function(PARAMETERS);                                                        \
	long __wrap_##function(PARAMETERS);                                                        \
	long __wrap_##function(PARAMETERS)                                                         \
	{                                                                                          \
		if (!(has_failed))                                                                 \
			return __real_##function(ARGUMENTS);                                       \
		errno = errnum;                                                                    \
		return result;                                                                     \
	}

#define RETURNS(function, result, errnum) WRAP(function, fails(#function, CALLER), result, errnum)
#define CALL(function, errnum) RETURNS(function, -1, errnum)
#define ALLOCATOR(function) WRAP(function, is_out_of_memory || fails(#function, CALLER), 0, ENOMEM)
/* Our own allocators run, and find that the C library has nothing left. */
#define USES_ALLOCATOR(function)                                                                   \
	WRAP(function, (is_out_of_memory |= fails(#function, CALLER), false), 0, 0)

/* clang-format off */
ALLOCATOR(malloc)
ALLOCATOR(calloc)
ALLOCATOR(realloc)
USES_ALLOCATOR(xmalloc)
USES_ALLOCATOR(xcalloc)
USES_ALLOCATOR(xreallocarray)
USES_ALLOCATOR(xmemdup)
USES_ALLOCATOR(xstrdup)
USES_ALLOCATOR(xstrndup)
RETURNS(fdopendir, 0, ENOMEM)
RETURNS(fopen, 0, EMFILE)
RETURNS(getcwd, 0, ENOMEM)
RETURNS(open_memstream, 0, ENOMEM)
RETURNS(pthread_create, EAGAIN, EAGAIN)
RETURNS(readdir, 0, EIO)
RETURNS(realpath, 0, ENOMEM)
WRAP(syscall, can_fail(a, b) && fails("syscall", CALLER), -1, ENOMEM)
CALL(eventfd, EMFILE)
CALL(execvp, ENOMEM)
CALL(fcntl, EMFILE)
CALL(flock, ENOLCK)
CALL(fork, EAGAIN)
CALL(fstat, EIO)
CALL(fstatat, EIO)
CALL(fstatfs, EIO)
CALL(ftruncate, EIO)
CALL(getrlimit, EPERM)
CALL(ioctl, ENOMEM)
CALL(lseek, EIO)
CALL(lstat, EIO)
CALL(madvise, ENOMEM)
CALL(memfd_create, EMFILE)
CALL(mkdir, ENOSPC)
CALL(mkostemp, ENOSPC)
CALL(mmap, ENOMEM)
CALL(open, EMFILE)
CALL(openat, EMFILE)
CALL(perf_syscall, EMFILE)
CALL(pipe2, EMFILE)
CALL(poll, ENOMEM)
CALL(prctl, EPERM)
CALL(pread, EIO)
CALL(read, EIO)
CALL(readlink, EIO)
CALL(readlinkat, EIO)
CALL(recv, ENOMEM)
CALL(rename, EIO)
CALL(sched_getaffinity, EPERM)
CALL(send, ENOBUFS)
CALL(setpriority, EPERM)
CALL(setrlimit, EPERM)
CALL(signalfd, EMFILE)
CALL(socketpair, EMFILE)
CALL(stat, EIO)
CALL(uname, EPERM)
CALL(unlinkat, EIO)
CALL(waitpid, EINTR)
CALL(write, ENOSPC)
/* Many sites share these, and each handles the failure in its own way. */
CALL(list_directory_at, EMFILE)
CALL(perf_open, EMFILE)
CALL(pread_all, EIO)
CALL(read_file_at, EMFILE)
CALL(read_number_at, EMFILE)
CALL(read_to_end, EIO)
CALL(write_all, ENOSPC)
/* clang-format on */
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
