#include "base/remote.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"
#include "base/number.h"

#define PATIENCE_MS 1000
#define PROMPT_NS (50 * NS_PER_MS)
/* Slow answers of one mount may take a tenth of the time, after a first second. */
#define REST_FACTOR 10
#define MAX_OWED_NS (10 * NS_PER_S)
#define MAX_SLOW_MOUNTS 32

#define STATX_WITHOUT_SYNC 0x4000
#define STATX_ONLY_TYPE 1

/* The kernel's struct statx, which older C libraries lack. */
struct cached_status {
	uint32_t before_mode[7];
	uint16_t mode;
	uint32_t before_device[26];
	uint32_t major;
	uint32_t minor;
	uint64_t rest[14];
};

/* In a scout. */
enum {
	TARGET_FD,
	PROC_FD,
	DONE_FD,
	KEPT_FDS,
};

struct slow_mount {
	uint32_t minor;
	pid_t scout; /* that has not come back, or 0 */
	uint64_t rested_at;
};

static struct slow_mount slow_mounts[MAX_SLOW_MOUNTS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static _Thread_local bool is_in_haste;
static _Thread_local bool has_skipped;

static bool read_cached_status(int fd, struct cached_status *ret)
{
	return syscall(SYS_statx, fd, "", AT_EMPTY_PATH | STATX_WITHOUT_SYNC, STATX_ONLY_TYPE,
	               ret) == 0;
}

mode_t remote_file_type(int fd)
{
	struct cached_status status;
	struct stat st;

	if (read_cached_status(fd, &status))
		return status.mode & S_IFMT;
	return fstat(fd, &st) == 0 ? st.st_mode & S_IFMT : 0;
}

/* statfs would ask the server. Of the file systems without a block device, only FUSE and NFS list
 * their device number here (the kernel's ABI/testing/sysfs-class-bdi). 0 for any other. */
static uint32_t remote_minor(int fd)
{
	struct cached_status status;
	char path[48];

	if (!read_cached_status(fd, &status) || status.major)
		return 0;
	snprintf(path, sizeof(path), "/sys/class/bdi/0:%u", status.minor);
	return access(path, F_OK) == 0 ? status.minor : 0;
}

bool remote_holds(int fd)
{
	return remote_minor(fd) != 0;
}

static void keep_only(int fds[KEPT_FDS])
{
	for (int i = 0; i < KEPT_FDS; i++)
		fds[i] = fcntl(fds[i], F_DUPFD, KEPT_FDS);
	for (int i = 0; i < KEPT_FDS; i++) {
		close(i);
		dup2(fds[i], i);
	}
	/* Closing a silent server's file hangs, and a range is released only at its end. Pipes and
	 * events have low numbers. */
	for (int fd = KEPT_FDS; fd < FD_SETSIZE; fd++)
		close(fd);
	if (syscall(SYS_close_range, KEPT_FDS, ~0U, 0) == 0)
		return;
	for (int fd = getdtablesize(); fd >= KEPT_FDS; fd--)
		close(fd);
}

/* It makes each kind of request that its parent is about to make. Only system calls are safe
 * here, because another thread may have held a lock at the fork. */
static void scout(const char *name)
{
	struct statfs fs;
	struct stat st;
	char byte;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (name) {
		close(openat(TARGET_FD, name, O_PATH | O_NOFOLLOW));
		return;
	}
	fstatfs(TARGET_FD, &fs);
	readlinkat(TARGET_FD, "", &byte, 1);
	if (fstat(TARGET_FD, &st) < 0 || !S_ISREG(st.st_mode))
		return;

	int fd = openat(PROC_FD, "self/fd/0", O_RDONLY | O_NONBLOCK);

	pread_all(fd, &byte, 1, 0);
	close(fd);
}

/* Returns 0 if the scout came back, its pid if it did not, and -1 if none could be sent. */
static pid_t send_scout(int target, int proc, const char *name)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return -1;

	auto_close int done = ends[0];
	/* Without flags, its end sends no SIGCHLD, and a wait for the COMMAND does not see it. */
	pid_t pid = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);

	if (pid == 0) {
		keep_only((int[]){ target, proc, ends[1] });
		scout(name);
		_exit(0);
	}
	close(ends[1]);
	if (pid < 0 || poll(&(struct pollfd){ .fd = done, .events = POLLIN }, 1, PATIENCE_MS) <= 0)
		return pid;
	waitpid(pid, NULL, __WALL);
	return 0;
}

/* With the lock held. The mount's entry, else a free one, else NULL. */
static struct slow_mount *find_entry(uint32_t minor, uint64_t now)
{
	struct slow_mount *unused = NULL;

	for (struct slow_mount *entry = slow_mounts; entry < slow_mounts + MAX_SLOW_MOUNTS;
	     entry++) {
		if (entry->scout && waitpid(entry->scout, NULL, WNOHANG | __WALL) != 0)
			entry->scout = 0;
		if (entry->minor == minor)
			return entry;
		if (!entry->scout && entry->rested_at <= now)
			unused = entry;
	}
	return unused;
}

static bool is_worth_asking(uint32_t minor, uint64_t now)
{
	pthread_mutex_lock(&lock);

	const struct slow_mount *entry = find_entry(minor, now);
	bool is_worth = entry && !entry->scout && entry->rested_at < now + MAX_OWED_NS;

	pthread_mutex_unlock(&lock);
	return is_worth;
}

static void charge(uint32_t minor, pid_t missing_scout, uint64_t asked_at, uint64_t waited_ns)
{
	pthread_mutex_lock(&lock);

	struct slow_mount *entry = find_entry(minor, asked_at);

	if (entry) {
		entry->minor = minor;
		entry->scout = entry->scout ? entry->scout : missing_scout;
		entry->rested_at = max_u64(entry->rested_at, asked_at) + REST_FACTOR * waited_ns;
	}
	pthread_mutex_unlock(&lock);
}

static int try_mount(int target, int proc, const char *name)
{
	uint32_t minor = remote_minor(target);
	uint64_t asked_at = monotonic_ns();

	if (!minor)
		return 0;
	has_skipped = true;
	if (is_in_haste || !is_worth_asking(minor, asked_at))
		return fail_with(ETIMEDOUT);

	pid_t missing_scout = send_scout(target, proc, name);
	uint64_t waited_ns = monotonic_ns() - asked_at;

	if (missing_scout < 0)
		return -1;
	if (missing_scout || waited_ns > PROMPT_NS)
		charge(minor, missing_scout, asked_at, waited_ns);
	return missing_scout ? fail_with(ETIMEDOUT) : 0;
}

int remote_try_look_up(int dir, const char *name)
{
	return try_mount(dir, -1, name);
}

int remote_try_read(int ref, int proc)
{
	return try_mount(ref, proc, NULL);
}

void remote_begin_haste(void)
{
	is_in_haste = true;
	has_skipped = false;
}

bool remote_end_haste(void)
{
	is_in_haste = false;
	return has_skipped;
}
