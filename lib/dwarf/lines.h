/* Source lines and inlined calls by link-time address, from DWARF 2 to 5. It keeps its own copy of
 * the sections, and parses a unit when an address first falls into it. For one thread at a time. */
#pragma once

#include "elf_mini.h"

/* Its strings are never NULL, and are valid until the next look-up. */
struct source_place {
	const char *function; /* mangled, if the linkage name is known */
	const char *file;
	uint32_t line;
};

/* Innermost first: the inlined functions, then the real one. */
typedef VEC(struct source_place) place_list;

struct dwarf_lines;

/* *ret is NULL if the file has no line tables, which is no failure. */
int dwarf_lines_load(struct elf *elf, struct dwarf_lines **ret, struct error *err);
/* Replaces the list's content; it is empty if the address has no line. */
void dwarf_lines_find(struct dwarf_lines *lines, uint64_t vaddr, place_list *ret);
/* The 16 bytes of a source file's MD5, as the unit with that address lists them; or NULL. */
const uint8_t *dwarf_lines_md5(struct dwarf_lines *lines, uint64_t vaddr, const char *path);
size_t dwarf_lines_bytes(const struct dwarf_lines *lines);
/* Takes NULL. */
void dwarf_lines_destroy(struct dwarf_lines *lines);

/* The rest is about the other files that the DWARF may go on in. Add them before the first look-up.
 * Without them there are still lines, but inlined calls are missing or have no names. */

/* Whether its sections hint at such files. It reads nothing; call elf_read_sections first. */
bool dwarf_may_go_on_elsewhere(const struct elf *elf);
/* The path of dwz's shared file and its id, if there is one still to be added; else NULL. */
const char *dwarf_lines_lacking_shared(const struct dwarf_lines *lines, struct build_id *ret_id);
/* False unless the file has that id, and can be read. */
bool dwarf_lines_add_shared(struct dwarf_lines *lines, struct elf *elf);

size_t dwarf_lines_unit_count(const struct dwarf_lines *lines);
/* The number of the unit with that address, or the count if there is none. */
size_t dwarf_lines_unit_at(const struct dwarf_lines *lines, uint64_t vaddr);
/* The path of the unit's .dwo file, if there is one still to be added; else NULL. The caller frees
 * it. */
char *dwarf_lines_lacking_split(const struct dwarf_lines *lines, size_t unit);
/* Takes from a .dwo file or a package of them the units whose ids are lacking. False if none. */
bool dwarf_lines_add_split(struct dwarf_lines *lines, struct elf *elf);
