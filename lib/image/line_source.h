/* What an ELF file offers for source lines, and if nothing, why. */
#pragma once

#include "elf_mini.h"
#include "model/rows.h"

/* It takes a few small reads, and does not try the DWARF. */
enum line_source line_source_of(struct elf *elf);
