/* The files in /proc of a thread that is looked at many times a second. Opening one costs more than
 * reading it, so they stay open while there are descriptors to spare. For a job. */
#pragma once

#include "base/number.h"
#include "ns.h"

enum thread_file {
	THREAD_SCHEDSTAT,
	THREAD_STAT,
	THREAD_STATUS,
	THREAD_SCHED,
	THREAD_FILE_COUNT,
};

struct thread_files {
	uint32_t pid;
	uint32_t tid;
	int fds[THREAD_FILE_COUNT]; /* -1 if it is not open */
};

/* Only the status of a user with a thousand groups is longer. */
struct thread_text {
	char bytes[8 * KIB];
};

struct thread_files thread_files_of(uint32_t pid, uint32_t tid);
/* The text, which lives in `storage`. If that is empty, errno tells why. */
struct cursor thread_files_read(struct thread_files *files, const struct ns_home *home,
                                enum thread_file file, struct thread_text *storage);
/* Closes `first` and those after it. */
void thread_files_close(struct thread_files *files, enum thread_file first);
