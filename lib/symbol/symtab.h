/* Function names by address. Once built it is only read, from any thread. A zeroed table is empty.
 */
#pragma once

#include "elf_mini.h"

struct symbol {
	uint64_t start; /* a link-time address for a file, a run-time one for the kernel */
	uint32_t size;
	uint32_t name_at;
};

/* Each is 1 + the index of a symbol. */
struct nesting {
	uint32_t inner;
	uint32_t outer; /* the last that covers the start of the inner one */
};

struct symtab {
	VEC(struct symbol) symbols; /* by start; one that encloses another comes first */
	VEC(struct nesting) nested; /* by inner; few tables have any */
	struct buffer names;
	bool is_full; /* from a full table, not only from exported functions */
};

/* The function that is known to cover the address, or NULL: never just the nearest one. */
const struct symbol *symtab_find(const struct symtab *table, uint64_t address);
const char *symtab_name(const struct symtab *table, const struct symbol *symbol);
/* Searches for all of the names in one pass. Returns the symbol of the first name that has one, and
 * that name's index, or else NULL. */
const struct symbol *symtab_find_named(const struct symtab *table, const char *const *names,
                                       size_t count, size_t *ret_which);
/* Of a bounded sample of the names. Never 0. */
uint32_t symtab_checksum(const struct symtab *table);
size_t symtab_bytes(const struct symtab *table);
void symtab_deinit(struct symtab *table);

/* Which alias wins, best first. Ties go to fewer leading underscores, then the longer name. From
 * SYMBOL_GLOBAL on this is perf's order, and the kernel's symbols have only those ranks. */
enum symbol_rank {
	SYMBOL_PUBLIC, /* what a program calls: exported, and without a leading underscore */
	SYMBOL_PUBLIC_WEAK,
	SYMBOL_VARIANT, /* a public name such as open64 */
	SYMBOL_GLOBAL,
	SYMBOL_OLD_VERSION, /* kept for programs that were linked long ago, as cfree is */
	SYMBOL_LOCAL,
	SYMBOL_WEAK,
	SYMBOL_MARKER,
};

struct symbol_candidate {
	uint64_t start;
	uint64_t size;
	enum symbol_rank rank;
	bool is_open_ended; /* it stops at the next candidate, and `size` is only a limit */
	bool is_resolver;   /* of an indirect function */
	bool is_label;      /* it has no type, so it can name data among the code */
};

struct symtab_entry {
	struct symbol symbol;
	uint8_t rank;
	bool is_open_ended;
	bool is_resolver;
	bool is_label;
};

struct wanted_address {
	uint64_t address;
	uint64_t skipped_end; /* of the last symbol skipped between the address before and this */
};

typedef VEC(struct wanted_address) wanted_list;

/* Collects names in any order, from any number of sources. A zeroed builder is empty. */
struct symtab_builder {
	VEC(struct symtab_entry) entries;
	wanted_list *wanted;  /* sorted; if set, the table need be right only at these addresses */
	size_t settled_count; /* entries that symtab_settle has sorted */
	struct buffer names;
	uint64_t name_bytes; /* a shared name counts each time, since each use of it takes time */
	bool is_full;
	bool has_overflowed;
};

/* Copies the name. A candidate of size 0 or without a name only ends an open-ended one. */
void symtab_add(struct symtab_builder *builder, struct symbol_candidate candidate,
                struct cursor name);
/* Makes room at once for about that much more. What stays unused costs no memory. */
void symtab_expect(struct symtab_builder *builder, uint64_t entries, size_t name_bytes);
/* Spares copying a file's names: if it returns true, the builder owns the string table, which
 * buffer_text must have ended. It stays in place while only names from inside it are added. */
bool symtab_take_strings(struct symtab_builder *builder, const struct buffer *strings);
/* Whether a candidate can be left out unread, because it covers no wanted address. */
bool symtab_skip(struct symtab_builder *builder, struct symbol_candidate candidate);
/* From now on, symtab_is_settled knows the extents added so far. It lets a source that mostly
 * repeats an earlier one skip its names unread. */
void symtab_settle(struct symtab_builder *builder);
bool symtab_is_settled(const struct symtab_builder *builder, uint64_t start, uint64_t size);
/* Reads .symtab or else .gnu_debugdata, then .dynsym and the PLT stubs. A file and its debug file
 * can go into one builder. */
int symtab_add_elf(struct symtab_builder *builder, struct elf *elf, struct error *err);
/* Empties the builder. Fails, with an empty table, if it was given more than any program has. */
int symtab_finish(struct symtab_builder *builder, struct symtab *ret, struct error *err);
void symtab_builder_deinit(struct symtab_builder *builder);

#define auto_symtab_builder __attribute__((cleanup(symtab_builder_deinit)))
