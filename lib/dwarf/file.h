/* From an ELF file to its DWARF sections, and to the shared file that it refers to. */
#pragma once

#include "dwarf/value.h"
#include "elf_mini.h"

#define SPLIT_SUFFIX ".dwo"

/* Reads the sections whose names end in `suffix`, which is "" or SPLIT_SUFFIX, and grants the
 * program the steps to parse them. On failure the file has none. Call elf_read_sections first. */
int dwarf_file_read(struct dwarf_file *file, const struct elf *elf, const char *suffix,
                    struct error *err);
/* The memory that this takes, and a line table once more for its rows. */
uint64_t dwarf_file_cost(const struct elf *elf, const char *suffix);
size_t dwarf_file_bytes(const struct dwarf_file *file);
void dwarf_file_deinit(struct dwarf_file *file);

/* A zeroed one leads nowhere. */
struct shared_link {
	char *path;
	struct build_id id;
};

/* From .gnu_debugaltlink, or DWARF 5's .debug_sup. */
void shared_link_read(const struct elf *elf, struct shared_link *ret);
bool shared_link_leads_to(const struct shared_link *link, const struct elf *elf);
void shared_link_deinit(struct shared_link *link);
