/* Prints how many bytes prof keeps of a /proc/modules that is played here.
 * usage: module_list BYTES */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernel/running_kernel.h"

static off_t list_bytes;

int openat(int dir, const char *path, int flags, ...);

/* It takes the place of the C library's. */
int openat(int dir, const char *path, int flags, ...)
{
	int fd = memfd_create(path, MFD_CLOEXEC);

	(void)dir;
	(void)flags;
	if (ftruncate(fd, list_bytes) < 0)
		abort();
	return fd;
}

int main(int argc, char **argv)
{
	auto_buffer struct buffer list = { 0 };

	if (argc != 2)
		return 2;
	list_bytes = strtol(argv[1], NULL, 10);
	modules_read_list(&list);
	printf("%zu\n", list.len);
	return 0;
}
