#include "kernel/running_kernel.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/hash.h"
#include "base/number.h"
#include "elf_mini.h"

#define MAX_NOTES_BYTES MIB
#define MAX_LIST_BYTES (4 * MIB)
#define NOTE_ALIGN 4

struct listed_module {
	struct cursor name;
	struct cursor state;
	uint64_t start_pc; /* 0 if hidden */
};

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

static struct listed_module next_module(struct cursor *list)
{
	struct cursor line = cur_until(list, '\n');
	struct listed_module module = { .name = cur_word(&line) };

	cur_word(&line); /* its size, which can span other modules */
	cur_word(&line); /* its use count */
	cur_word(&line); /* its users */
	module.state = cur_word(&line);
	cur_skip_blanks(&line);
	if (cur_accept(&line, "0x"))
		module.start_pc = cur_number(&line, 16);
	return module;
}

uint64_t modules_read_list(struct buffer *ret)
{
	uint64_t digest = 0;

	read_file_at(AT_FDCWD, "/proc/modules", MAX_LIST_BYTES, ret);
	for (struct cursor list = buffer_cursor(ret); list.left;) {
		struct listed_module module = next_module(&list);

		digest = hash_mix(digest, hash_bytes(module.name.at, module.name.left));
		digest = hash_mix(hash_mix(digest, cur_peek(&module.state) + module.state.left),
		                  module.start_pc);
	}
	return digest;
}

void modules_identify(struct kallsyms *kallsyms, struct cursor list)
{
	while (list.left) {
		struct listed_module listed = next_module(&list);
		auto_free char *name = cur_dup(listed.name);
		auto_free char *label = xasprintf("[%s]", name);
		auto_free char *notes = xasprintf("/sys/module/%s/notes/.note.gnu.build-id", name);

		vec_each(module, &kallsyms->modules) {
			if (strcmp(module->name, label) != 0)
				continue;
			module->build_id = build_id_in_notes_file(notes);
			if (listed.start_pc)
				module->start_pc = listed.start_pc;
		}
	}
}
