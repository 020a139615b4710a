/* What Go's table needs from the rest of its file. */
#pragma once

#include "elf_mini.h"
#include "lang/go/go_layout.h"

struct go_module {
	uint64_t text_vaddr;
	/* What the offsets of the inline trees count from. Check it: a release may move this field
	 * and keep the table's format. */
	uint64_t function_data_vaddr;
};

/* Whether Go's linker left one of its marks. It takes a few small reads. */
bool go_file_is_marked(const struct elf *elf);
/* How to give a build-id to a file that has none, in Go or not. */
const char *go_file_advise_on_id(const struct elf *elf);
/* Bytes as they would be once loaded at their link-time address: some linkers leave a pointer zero
 * and put its value only in the relocation. */
bool go_file_read(const struct elf *elf, uint64_t vaddr, uint64_t size, struct buffer *ret);
/* The runtime's own description of the module; zeroed if it is not found. */
struct go_module go_file_find_module(const struct elf *elf, const struct go_table *table);
