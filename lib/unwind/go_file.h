/* What Go's table needs from the rest of its file. */
#pragma once

#include "unwind/go_table.h"

/* Whether Go's linker left one of its marks. It takes a few small reads. */
bool go_file_is_marked(const struct elf *elf);
/* Bytes as they would be once loaded at their link-time address: some linkers leave a pointer zero
 * and put its value only in the relocation. */
bool go_file_read(const struct elf *elf, uint64_t vaddr, uint64_t size, struct buffer *ret);
/* The start of Go's code according to the runtime's own description of the module, or 0. Call it
 * while table->text_vaddr is 0. */
uint64_t go_file_find_text(const struct elf *elf, const struct go_table *table,
                           uint64_t table_vaddr);
