/* What PT_DYNAMIC tells the dynamic linker: all that is left of a file without section headers. */
#pragma once

#include "elf_mini.h"

/* The value of a DT_ tag, or 0 if it is absent or unreadable. */
uint64_t dynamic_value(const struct elf *elf, uint64_t tag);
/* Its count is 0 if there is no table, or no hash table that gives its length. */
struct elf_symbols_place dynamic_find_symbols(const struct elf *elf);
