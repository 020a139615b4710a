/* Writes what prof unpacks to the standard output.
 * usage: unpack --xz FILE MAX_BYTES | --section FILE NAME */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fd.h"
#include "codec/xz.h"
#include "elf_mini.h"

static int unpack_section(struct elf *elf, const char *name, struct buffer *ret, struct error *err)
{
	if (elf_init(elf, elf->source, err) < 0 || elf_read_sections(elf, err) < 0)
		return -1;

	const struct elf_section *section = elf_find_section(elf, name);

	return section ? elf_read_section(elf, section, ret, err) : err_set(err, 0, "no section");
}

static int unpack_xz(const struct elf *file, size_t max_len, struct buffer *ret, struct error *err)
{
	auto_buffer struct buffer packed = { 0 };

	if (elf_read_range(file, 0, file->source.size, &packed, err) < 0)
		return -1;
	return xz_decode(buffer_cursor(&packed), max_len, ret, err);
}

int main(int argc, char **argv)
{
	if (argc != 4)
		return 2;

	auto_close int fd = open(argv[2], O_RDONLY | O_CLOEXEC);
	auto_buffer struct buffer content = { 0 };
	struct elf file = { .source = elf_source_of_fd(fd, (uint64_t)lseek(fd, 0, SEEK_END)) };
	struct error err;
	int status = strcmp(argv[1], "--xz") == 0
	                     ? unpack_xz(&file, strtoull(argv[3], NULL, 10), &content, &err)
	                     : unpack_section(&file, argv[3], &content, &err);

	elf_deinit(&file);
	if (status < 0) {
		fprintf(stderr, "%s\n", err.text);
		return 1;
	}
	return write_all(STDOUT_FILENO, content.bytes, content.len) < 0;
}
