/* The inside of Go's table, for the go_*.c files: a header, a sorted index of functions, a record
 * for each, and pc-value tables, which give a number (frame size, file, line) for each address. */
#pragma once

#include "lang/go/go_layout.h"
#include "unwind/cfi.h"

#define GO_HEADER_START_BYTES 8
#define GO_NO_INLINE_TREE UINT32_MAX

enum go_function_flag {
	GO_TOP_FRAME = 1 << 0,
	GO_WRITES_SP = 1 << 1,
};

struct go_record {
	uint32_t index;
	struct vaddr_range range; /* up to the next function, padding included */
	const char *name;
	/* Each locates a pc-value table; 0 if there is none. */
	uint32_t frame_sizes;
	uint32_t files;
	uint32_t lines;
	uint32_t inline_indexes;  /* always 0 before Go 1.16 */
	uint32_t inline_tree_off; /* or GO_NO_INLINE_TREE, as always before Go 1.18 */
	uint32_t first_file;      /* where its unit's files start in the list of all units' files */
	uint8_t flags;            /* always 0 before Go 1.17 */
	uint64_t end_off;         /* where the fields that were read end in the table */
};

/* A walk through a pc-value table. After each step, `value` holds throughout `range`. */
struct go_values {
	struct cursor pairs;
	struct vaddr_range range;
	uint64_t limit_vaddr;
	int32_t value;
	uint8_t pc_quantum;
	bool has_started;
};

/* Takes GO_HEADER_START_BYTES, and sets the format, the pc quantum and the word size. */
bool go_read_header_start(struct go_table *table, struct cursor *header);
/* Reads the header from table->bytes. */
bool go_read_header(struct go_table *table);
/* The index after the last function's gives that function's end. */
uint64_t go_entry_vaddr(const struct go_table *table, uint32_t index);
bool go_record_at(const struct go_table *table, uint32_t index, struct go_record *ret);
bool go_find_record(const struct go_table *table, uint64_t vaddr, struct go_record *ret);
/* Both give "" if there is none. The number is a value of the record's table of files. */
const char *go_file_name(const struct go_table *table, const struct go_record *record,
                         uint32_t number);
const char *go_function_name(const struct go_table *table, uint32_t name_off);

struct go_values go_values_of(const struct go_table *table, const struct go_record *record,
                              uint32_t position);
/* False at the end, and at damage. */
bool go_values_next(struct go_values *values);
/* Steps to the value that holds at the address. */
bool go_values_seek(struct go_values *values, uint64_t vaddr);

/* Fills in frame_pointer_saved_at, from the code. */
void go_read_prologues(struct go_table *table, const struct elf *elf);
