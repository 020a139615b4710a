#include "container/host_files.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/number.h"

#define MAX_FILE_SIZE (16 * MIB)
#define MAX_DIRECTORY_NAMES 16384

struct cursor host_read(const struct runtime_query *query, struct buffer *storage,
                        const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list args;

	va_start(args, path_format);

	bool fits = (size_t)vsnprintf(path, sizeof(path), path_format, args) < sizeof(path);

	va_end(args);

	auto_close int fd = fits ? ns_open_file(query->home, query->host_root, path) : -1;

	if (fd < 0 || read_to_end(fd, MAX_FILE_SIZE, storage) < 0)
		storage->len = 0;
	return buffer_cursor(storage);
}

void host_list(const struct runtime_query *query, const char *path, name_list *ret)
{
	auto_close int dir = ns_open_directory(query->host_root, path);

	if (dir >= 0)
		list_directory_at(dir, ".", MAX_DIRECTORY_NAMES, ret);
}
