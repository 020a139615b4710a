/* A unit of .debug_info is a tree of entries, written parents first. Each entry starts with the
 * code of an abbreviation, which lists its attributes and their forms. */
#pragma once

#include "base/map.h"
#include "dwarf/spans.h"
#include "dwarf/value.h"

#define DW_TAG_inlined_subroutine 0x1d
#define DW_TAG_subprogram 0x2e

/* The attributes that are kept. */
enum dwarf_attribute {
	ATTR_OTHER,
	ATTR_NAME,
	ATTR_LINKAGE_NAME,
	ATTR_ORIGIN, /* the abstract origin, or the specification */
	ATTR_LOW_PC,
	ATTR_HIGH_PC,
	ATTR_RANGES,
	ATTR_CALL_FILE,
	ATTR_CALL_LINE,
	ATTR_LINE_PROGRAM,
	ATTR_DIRECTORY,
	ATTR_STRINGS_BASE,
	ATTR_ADDRESSES_BASE,
	ATTR_RANGES_BASE,
	ATTR_SPLIT_NAME,
	ATTR_SPLIT_ID,
	ATTR_COUNT,
};

struct dwarf_entry {
	uint64_t tag; /* 0 ends a run of siblings */
	bool has_children;
	struct dwarf_value values[ATTR_COUNT];
};

struct dwarf_unit {
	struct dwarf_encoding encoding;
	struct cursor entries;
	uint64_t end_off;
	uint64_t base_vaddr;
	const struct dwarf_file *ranges_file;
	uint64_t ranges_start; /* what the offset of a list counts from */
	uint64_t ranges_base;  /* the table that the index of a list is for */
	uint64_t split_id;     /* the same in a split unit and in the skeleton that stands for it */
	uint64_t line_program_off; /* UINT64_MAX if it has none, or can have no code */
	struct dwarf_value directory;
	uint64_t abbreviations_off;
	struct cursor unread_abbreviations;
	struct map abbreviations; /* from a code to the bytes that follow it */
};

/* Takes the next unit from .debug_info, and reads only its header and root. False if it is of no
 * use; the section's cursor has then failed if no more can follow. Nothing is allocated yet.
 * The offset of its abbreviations counts from `abbreviations_start`, which is 0 outside packages.
 */
bool dwarf_unit_init(struct dwarf_unit *unit, struct dwarf_file *file, struct cursor *info,
                     uint64_t abbreviations_start, struct dwarf_entry *ret_root);
void dwarf_unit_deinit(struct dwarf_unit *unit);
/* Takes the next entry. False at the end, and at damage. */
bool dwarf_read_entry(struct dwarf_unit *unit, struct cursor *entries, struct dwarf_entry *ret);
/* Adds the addresses of the entry's code, except what the linker discarded. */
void dwarf_add_ranges(const struct dwarf_unit *unit, const struct dwarf_entry *entry, size_t owner,
                      span_list *spans);
