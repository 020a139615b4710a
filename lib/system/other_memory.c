/* process_vm_readv is the fast way. But Docker's default seccomp profile refuses it while it allows
 * ptrace, and gVisor lacks it. /proc/PID/mem asks for the same right, and works in both. */
#include "system/other_memory.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/fd.h"

/* The file shows the memory that its process had when it was opened, also after an exec. So it is
 * kept for only one burst of reads. */
#define FILE_LIFE_NS NS_PER_MS

struct memory_file {
	uint32_t pid;
	int fd;
	uint64_t opened_at;
};

static int open_memory(const struct ns_home *home, uint32_t pid)
{
	static _Thread_local struct memory_file file = { .fd = -1 };
	uint64_t now = monotonic_ns();

	if (file.fd >= 0 && file.pid == pid && now - file.opened_at < FILE_LIFE_NS)
		return file.fd;
	close_fd(&file.fd);

	auto_close int process = ns_open_process(home, pid);

	if (process < 0)
		return home->proc < 0 ? fail_with(EPERM) : -1;
	file = (struct memory_file){ pid, openat(process, "mem", O_RDONLY | O_CLOEXEC), now };
	return file.fd;
}

size_t other_memory_read(const struct ns_home *home, uint32_t pid, uint64_t address, void *ret,
                         size_t len)
{
	struct iovec ours = { ret, len };
	struct iovec theirs = { (void *)address, len };
	ssize_t got = process_vm_readv((pid_t)pid, &ours, 1, &theirs, 1, 0);

	if (got < 0 && (errno == EPERM || errno == ENOSYS)) {
		int fd = open_memory(home, pid);

		got = fd < 0 ? -1 : pread(fd, ret, len, (off_t)address);
	}
	return got > 0 ? (size_t)got : 0;
}
