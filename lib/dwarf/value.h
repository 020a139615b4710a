/* DWARF's sections, and the values in them. A value's form says how it is encoded; many forms only
 * point into another section, or index a table whose place the unit gives. */
#pragma once

#include "base/buffer.h"

enum dwarf_section {
	DEBUG_LINE,
	DEBUG_INFO,
	DEBUG_ABBREV,
	DEBUG_STR,
	DEBUG_LINE_STR,
	DEBUG_STR_OFFSETS,
	DEBUG_ADDR,
	DEBUG_RANGES,
	DEBUG_RNGLISTS,
	DEBUG_SECTION_COUNT,
};

/* The DWARF of a program may go on in other files: dwz moves what several programs have in common
 * to a shared file, and -gsplit-dwarf leaves each unit's entries in a split one. */
struct dwarf_file {
	struct buffer sections[DEBUG_SECTION_COUNT];
	struct dwarf_file *program; /* itself, unless it is such another file */
	/* The rest is set only in the program's. */
	const struct dwarf_file *shared; /* has no sections until it is found */
	uint64_t code_start_vaddr;
	uint64_t code_end_vaddr;
	/* Any number of units can point at one table, so the sections' sizes alone bound neither
	 * time nor memory. Each item read from such a table takes a step. */
	uint64_t steps_left;
};

/* What it takes to decode the values of one unit. */
struct dwarf_encoding {
	struct dwarf_file *file;
	uint64_t unit_off;
	uint64_t strings_base;
	uint64_t addresses_base;
	uint16_t version;
	uint8_t offset_size;
	uint8_t address_size;
};

enum dwarf_value_kind {
	VALUE_NONE, /* absent, or of no use here */
	VALUE_NUMBER,
	VALUE_ADDRESS,
	VALUE_ADDRESS_INDEX,
	VALUE_STRING,
	VALUE_STR_OFFSET,
	VALUE_LINE_STR_OFFSET,
	VALUE_SHARED_STR_OFFSET,
	VALUE_STRING_INDEX,
	VALUE_RANGES_INDEX,
	VALUE_UNIT_REFERENCE,   /* only while it is being read: it becomes a VALUE_REFERENCE */
	VALUE_REFERENCE,        /* an offset in .debug_info */
	VALUE_SHARED_REFERENCE, /* the same in the shared file */
};

struct dwarf_value {
	enum dwarf_value_kind kind;
	union {
		uint64_t number;
		const char *text; /* of a VALUE_STRING */
	};
};

#define DW_FORM_implicit_const 0x21

static inline struct cursor dwarf_section_from(const struct dwarf_file *file,
                                               enum dwarf_section section, uint64_t off)
{
	return cur_from(buffer_cursor(&file->sections[section]), off);
}

static inline bool dwarf_is_split(const struct dwarf_file *file)
{
	return file != file->program && file != file->program->shared;
}

/* Linkers leave the description of code that they discard, at address 0, 1, -1 or -2. */
static inline bool dwarf_is_code(const struct dwarf_file *file, uint64_t vaddr)
{
	return vaddr && vaddr >= file->program->code_start_vaddr &&
	       vaddr < file->program->code_end_vaddr;
}

/* Takes a step. False if the cursor has failed, which it does once no steps are left. */
bool dwarf_step(struct dwarf_file *file, struct cursor *cur);
/* Takes a length and the bytes that it covers. The length's own width sets offset_size. */
struct cursor dwarf_take_contribution(struct cursor *section, struct dwarf_encoding *encoding);
/* An unknown form fails the cursor, because its size is unknown too. */
struct dwarf_value dwarf_read_value(const struct dwarf_encoding *encoding, struct cursor *cur,
                                    uint64_t form);
/* An item of a table of numbers; UINT64_MAX if it is not there. */
uint64_t dwarf_table_item(struct cursor table, uint64_t index, size_t width);
/* "" if the value is no string, or lies in a file that is missing. */
const char *dwarf_string(const struct dwarf_encoding *encoding, struct dwarf_value value);
uint64_t dwarf_address_at(const struct dwarf_encoding *encoding, uint64_t index);
/* 0 if the value is no address. */
uint64_t dwarf_address(const struct dwarf_encoding *encoding, struct dwarf_value value);
