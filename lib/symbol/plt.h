/* Names for the stubs of the procedure linkage table, which have no symbols of their own. */
#pragma once

#include "symbol/symtab.h"

/* Adds `name@plt` for each stub. The builder must hold the file's symbols already, since a stub of
 * an indirect function is named after its resolver. */
int plt_add_stubs(struct symtab_builder *builder, const struct elf *elf,
                  struct elf_symbols *dynamic_symbols, struct error *err);
