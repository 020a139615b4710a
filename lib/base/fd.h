/* Descriptors close by scope, because a leaked one pins someone else's file system.
 * Functions that return -1 leave the cause in errno. */
#pragma once

#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/vec.h"

static inline int fail_with(int errnum)
{
	errno = errnum;
	return -1;
}

static inline bool is_denial(int errnum)
{
	return errnum == EACCES || errnum == EPERM;
}

/* Closes *fd unless it is negative, and sets it to -1. Keeps errno. */
void close_fd(int *fd);

#define auto_close __attribute__((cleanup(close_fd)))

/* Hands a descriptor over to a new owner. */
static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

typedef VEC(struct pollfd) pollfd_list;

static inline void poll_for_input(pollfd_list *fds, int fd)
{
	vec_push(fds, (struct pollfd){ .fd = fd, .events = POLLIN });
}

/* Waits for room, since whoever shares a pipe with us may have made it non-blocking. */
int write_all(int fd, const void *bytes, size_t len);
/* Fails with EIO if the file ends first. */
int pread_all(int fd, void *bytes, size_t len, uint64_t offset);
/* Replaces the buffer's content by the rest of the file. Fails with EFBIG past max_len.
 * A failure leaves the buffer empty, since a line that is cut short says something else. */
int read_to_end(int fd, size_t max_len, struct buffer *ret);
/* The same by name. For the kernel's files and the operator's: a container's go through ns.h. */
int read_file_at(int dir, const char *path, size_t max_len, struct buffer *ret);
/* The same for a file whose lack is no error: its content, which lives in `storage`, or nothing. */
struct cursor read_text_at(int dir, const char *path, size_t max_len, struct buffer *storage);
/* The start of one of the kernel's files, as it is now, from a descriptor that is kept open. If
 * that is empty, errno is 0 or tells why. */
struct cursor reread_text(int fd, char *storage, size_t size);
bool is_directory(const char *path);
/* The target of a symbolic link, or "". The caller frees it. */
char *read_link_at(int dir, const char *path);
/* What follows a path's last slash, or all of it. */
const char *base_name(const char *path);
/* The decimal number, perhaps negative, at the start of a file. */
int read_number_at(int dir, const char *path, int64_t *ret);

typedef VEC(char *) name_list;

/* Appends the names in a directory, but for "." and "..". Fails with EFBIG past max_names. */
int list_directory_at(int dir, const char *path, size_t max_names, name_list *ret);
void name_list_sort(name_list *names);
void name_list_deinit(name_list *names);

#define auto_names __attribute__((cleanup(name_list_deinit)))
