#include "symbol/running_kernel.h"

#include <fcntl.h>

#include "base/fd.h"
#include "base/number.h"
#include "elf_mini.h"

#define MAX_NOTES_BYTES MIB
#define NOTE_ALIGN 4

struct build_id build_id_in_notes_file(const char *path)
{
	auto_buffer struct buffer notes = { 0 };

	read_file_at(AT_FDCWD, path, MAX_NOTES_BYTES, &notes);
	return elf_build_id_in_notes(buffer_cursor(&notes), NOTE_ALIGN);
}

struct build_id kernel_build_id(void)
{
	return build_id_in_notes_file("/sys/kernel/notes");
}
