/* What is read from one executable file: first its identity, which is quick, and at its first
 * sample its tables. Both can hang on the file's file system, so they belong in a job. */
#pragma once

#include "dwarf/lines.h"
#include "elf/fingerprint.h"
#include "lang/chain/interpreter.h"
#include "lang/go/go_table.h"
#include "model/profile.h"
#include "symbol/symtab.h"
#include "unwind/bare_code.h"
#include "unwind/walk.h"

struct file_identity {
	uint64_t device;
	uint64_t inode;
	uint64_t size;
	uint64_t modified_ns;
	uint64_t changed_ns;
	bool is_on_overlay;
	bool has_plain_device; /* the same that the kernel gives for a mapping of it */
	struct build_id build_id;
	/* Tells the debug file that its container has for it, or 0. Containers that share a program
	 * share its names only if they share that file too. It may tell the container instead: see
	 * image_debug_stamp. */
	uint64_t debug_stamp;
};

/* Sets errno on failure. A file that is not ELF is no failure. */
int image_identify(int fd, struct file_identity *ret);

/* What a recording keeps of a file, so that readers can find it again and say what it lacks. */
struct image_marks {
	char go_id[GO_ID_LEN + 1];
	struct fingerprint fingerprint;
	uint32_t names_sum;
	enum line_source line_source; /* the best of the file and its debug files */
};

/* Our own copy of what naming and unwinding need. Once loaded it is only read. A zeroed one is
 * empty. */
struct image_tables {
	VEC(struct elf_segment) code; /* the executable segments */
	struct buffer code_bytes; /* if asked for: the file from the first of those to the last */
	uint16_t machine;
	struct symtab symbols;
	struct cfi cfi;
	struct go_table go;
	struct bare_code bare;
	struct interpreter interpreter;
	uint64_t fiber_start_vaddr; /* where makecontext's fibers return to; or 0 */
	struct dwarf_lines *lines;  /* may be NULL; it changes as it is used */
	char *lines_path;           /* if they came from a file that a search found */
	char *missing_dwarf; /* the first of the files that they go on in and lack; or NULL */
	uint32_t missing_dwarf_count;
	size_t lines_bytes;      /* when they were loaded */
	uint64_t reserved_bytes; /* of BUDGET_TABLES */
	bool has_lines;          /* they were asked for */
	enum image_gap gap;
	char *origin; /* of the names, if that is not the file's own table; or NULL */
	char *debuglink;
	uint32_t debuglink_crc;
	struct image_marks marks;
	char *refused; /* as in struct debug_query; or NULL */
};

/* Takes room for what is about to be read from BUDGET_TABLES, if that has it. */
bool image_reserve(struct image_tables *tables, uint64_t bytes);
/* Sets fiber_start_vaddr, once the symbols and rules are there. */
void image_find_fiber_start(struct image_tables *tables, const struct elf *elf);
/* Whether lines were asked for, and the budget had room for those that its files hold. */
bool image_took_lines(const struct image_tables *tables);
/* False if the offset is in no executable segment. */
bool image_vaddr_of(const struct image_tables *tables, uint64_t off, uint64_t *ret_vaddr);
/* For a return address, `off` is already stepped back into the call. */
struct code_info image_find_code(const struct image_tables *tables, uint64_t off, bool is_return);
/* Whether a return address, stepped back likewise, is where a fiber's stack begins. */
bool image_starts_stack(const struct image_tables *tables, uint64_t off);
/* The code from that offset on; empty if it was not kept. */
struct cursor image_code_at(const struct image_tables *tables, uint64_t off);
size_t image_tables_bytes(const struct image_tables *tables);
void image_tables_deinit(struct image_tables *tables);

/* The rest turn the tables' entries into a profile's function and line rows. */

/* `bias` leads from the frames' offsets to the table's addresses. A NULL symbol gives 0. */
row_id symbol_row(struct profile *profile, row_id image, const struct symtab *table,
                  const struct symbol *symbol, uint64_t bias);
/* Code without a name is still grouped, by the bounds of its unwind entry. Else 0. */
row_id image_function_row(struct profile *profile, row_id image, const struct image_tables *tables,
                          uint64_t vaddr, uint64_t bias);
/* 0 for an empty list. */
row_id places_row(struct profile *profile, const place_list *places);
/* 0 if the tables have no line for the address. */
row_id image_line_row(struct profile *profile, const struct image_tables *tables, uint64_t vaddr);
