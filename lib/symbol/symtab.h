/* Function names by address. Once built it is only read, from any thread. A zeroed table is empty.
 */
#pragma once

#include "elf_mini.h"

struct symbol {
	uint64_t start; /* a link-time address for a file, a run-time one for the kernel */
	uint32_t size;
	uint32_t name_at;
};

struct symtab {
	VEC(struct symbol) symbols;
	struct buffer names;
	bool is_full; /* from a full table, not only from exported functions */
};

/* Reads .symtab, .dynsym and the PLT stubs. On failure the table is empty. */
int symtab_read_elf(struct symtab *table, struct elf *elf, struct error *err);
/* The function that is known to cover the address, or NULL: never just the nearest one. */
const struct symbol *symtab_find(const struct symtab *table, uint64_t address);
const char *symtab_name(const struct symtab *table, const struct symbol *symbol);
size_t symtab_bytes(const struct symtab *table);
void symtab_deinit(struct symtab *table);
