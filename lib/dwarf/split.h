/* The split units in a .dwo file, or in a package of such files (.dwp). */
#pragma once

#include "dwarf/unit.h"
#include "elf_mini.h"

struct split_reader {
	struct dwarf_file *file;
	struct cursor info;    /* the units still to come, in a .dwo file */
	struct buffer index;   /* of a package; else empty */
	struct cursor columns; /* the section that each column of the index is for */
	struct cursor rows;    /* those still to come, one for each unit */
	uint64_t taken_bytes;  /* of units; crafted rows could all lead to one large unit */
};

/* Reads the sections into `file`. One that cannot be read has no units. */
void split_reader_init(struct split_reader *reader, struct dwarf_file *file, const struct elf *elf);
/* False at the end. */
bool split_reader_next(struct split_reader *reader, struct dwarf_unit *ret);
void split_reader_deinit(struct split_reader *reader);
/* Gives a split unit the addresses, which the linker has to set and so are in the program. */
void split_unit_join(struct dwarf_unit *split, const struct dwarf_unit *skeleton);
