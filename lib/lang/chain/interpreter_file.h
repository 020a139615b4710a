/* The questions that tell one build of an interpreter from another, asked of its ELF file. */
#pragma once

#include "elf_mini.h"

struct interpreter_file {
	struct elf *elf;
	struct elf_symbols exported;
	struct elf_symbols all; /* empty if it is stripped */
	struct buffer bytes;    /* of the last answer */
};

/* Call elf_read_sections first. What cannot be read counts as absent. */
void interpreter_file_init(struct interpreter_file *file, struct elf *elf);
void interpreter_file_deinit(struct interpreter_file *file);
/* The address of a symbol that the file defines, or 0. */
uint64_t interpreter_file_symbol(struct interpreter_file *file, const char *name);
/* Takes the next exported variable of 32 bits, from *index on. It reads no other symbol's name. */
bool interpreter_file_next_int(struct interpreter_file *file, uint64_t *index,
                               struct elf_symbol *ret);
/* Its initial content, or an empty cursor. */
struct cursor interpreter_file_read(struct interpreter_file *file, uint64_t vaddr, size_t len);
/* What follows the first place in its constants that holds `text`, or an empty cursor. */
struct cursor interpreter_file_find(struct interpreter_file *file, const char *text);
bool interpreter_file_is_glibc(struct interpreter_file *file);
/* Takes "3.11" and returns 311, or 0. */
unsigned version_parse(struct cursor text);
