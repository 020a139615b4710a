#include "source/ptrace/thread_files.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/fd.h"

struct thread_files thread_files_of(uint32_t pid, uint32_t tid)
{
	return (struct thread_files){ pid, tid, { -1, -1, -1, -1 } };
}

struct cursor thread_files_read(struct thread_files *files, const struct ns_home *home,
                                enum thread_file file, struct thread_text *storage)
{
	static const char *const names[] = { "schedstat", "stat", "status", "sched" };
	int *fd = &files->fds[file];
	char path[48];

	/* Through task/, since /proc/TID/stat adds up all threads of the process. */
	if (*fd < 0) {
		snprintf(path, sizeof(path), "%u/task/%u/%s", files->pid, files->tid, names[file]);
		*fd = openat(home->proc, path, O_RDONLY | O_CLOEXEC);
	}

	return *fd < 0 ? cur_make(NULL, 0)
	               : reread_text(*fd, storage->bytes, sizeof(storage->bytes));
}

void thread_files_close(struct thread_files *files, enum thread_file first)
{
	for (enum thread_file file = first; file < THREAD_FILE_COUNT; file++)
		close_fd(&files->fds[file]);
}
