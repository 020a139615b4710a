#include "base/fd.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/sort.h"

#define READ_STEP 4096

void close_fd(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(take_fd(fd));
	errno = saved;
}

int write_all(int fd, const void *bytes, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t got = write(fd, (const char *)bytes + done, len - done);

		if (got >= 0)
			done += (size_t)got;
		else if (errno == EAGAIN || errno == EINTR)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else
			return -1;
	}
	return 0;
}

int pread_all(int fd, void *bytes, size_t len, uint64_t offset)
{
	for (size_t done = 0; done < len;) {
		ssize_t got = pread(fd, (char *)bytes + done, len - done, (off_t)(offset + done));

		if (got == 0)
			return fail_with(EIO);
		if (got < 0 && errno != EINTR)
			return -1;
		if (got > 0)
			done += (size_t)got;
	}
	return 0;
}

static int append_to_end(int fd, size_t max_len, struct buffer *ret)
{
	while (ret->len <= max_len) {
		uint8_t *room = buffer_room(ret, READ_STEP);
		ssize_t got = read(fd, room, ret->cap - ret->len);

		if (got == 0)
			return 0;
		if (got < 0 && errno != EINTR)
			return -1;
		if (got > 0)
			ret->len += (size_t)got;
	}
	return fail_with(EFBIG);
}

int read_to_end(int fd, size_t max_len, struct buffer *ret)
{
	ret->len = 0;
	if (append_to_end(fd, max_len, ret) == 0)
		return 0;
	ret->len = 0;
	return -1;
}

int read_file_at(int dir, const char *path, size_t max_len, struct buffer *ret)
{
	auto_close int fd = openat(dir, path, O_RDONLY | O_CLOEXEC);

	ret->len = 0;
	return fd < 0 ? -1 : read_to_end(fd, max_len, ret);
}

struct cursor read_text_at(int dir, const char *path, size_t max_len, struct buffer *storage)
{
	read_file_at(dir, path, max_len, storage);
	return buffer_cursor(storage);
}

struct cursor reread_text(int fd, char *storage, size_t size)
{
	errno = 0;

	ssize_t len = pread(fd, storage, size, 0);

	return cur_make(storage, len > 0 ? (size_t)len : 0);
}

bool is_directory(const char *path)
{
	struct stat st;

	return stat(path, &st) == 0 && S_ISDIR(st.st_mode);
}

char *read_link_at(int dir, const char *path)
{
	char target[PATH_MAX];
	ssize_t len = readlinkat(dir, path, target, sizeof(target));

	return cur_dup(cur_make(target, len < 0 ? 0 : (size_t)len));
}

const char *base_name(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

int read_number_at(int dir, const char *path, int64_t *ret)
{
	auto_buffer struct buffer text = { 0 };

	if (read_file_at(dir, path, READ_STEP, &text) < 0)
		return -1;

	struct cursor cur = cur_make(text.bytes, text.len);
	bool is_negative = cur_accept(&cur, "-");
	uint64_t magnitude = cur_number(&cur, 10);

	if (cur.failed || magnitude > INT64_MAX)
		return fail_with(EINVAL);
	*ret = is_negative ? -(int64_t)magnitude : (int64_t)magnitude;
	return 0;
}

int list_directory_at(int dir, const char *path, size_t max_names, name_list *ret)
{
	auto_close int fd = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	DIR *stream = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	if (!stream)
		return -1;
	take_fd(&fd);
	for (entry = readdir(stream); entry && ret->len < max_names; entry = readdir(stream)) {
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			vec_push(ret, xstrdup(entry->d_name));
	}

	bool has_more = entry != NULL;

	closedir(stream);
	return has_more ? fail_with(EFBIG) : 0;
}

static int by_name(const void *a, const void *b, void *context)
{
	(void)context;
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void name_list_sort(name_list *names)
{
	vec_sort(names, by_name, NULL);
}

void name_list_deinit(name_list *names)
{
	vec_each(name, names)
		free(*name);
	vec_free(names);
}
