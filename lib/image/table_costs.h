/* How much memory it takes at the most to read each kind of table from a file, as far as its
 * section headers tell. They must have been read. */
#pragma once

#include "elf_mini.h"

/* Call frame information, and Go's table. */
uint64_t cost_of_rules(const struct elf *elf);
uint64_t cost_of_names(const struct elf *elf);
uint64_t cost_of_lines(const struct elf *elf);
