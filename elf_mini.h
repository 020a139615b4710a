/* ELF bytes to segments, notes, build-id, sections and symbols. It takes little-endian ELF32 and
 * ELF64 and trusts nothing in them. It copies what it reads: a mapped file that someone truncates
 * would raise SIGBUS. */
#pragma once

#include <elf.h>

#include "base/buffer.h"
#include "base/build_id.h"
#include "base/error.h"
#include "base/number.h"
#include "base/vec.h"

#define ELF_MAX_READ_BYTES (1024 * MIB)

/* The seam through which bytes arrive. read_at gives all `len` bytes and returns 0, or -1. */
struct elf_source {
	int (*read_at)(const struct elf_source *source, void *dst, size_t len, uint64_t offset);
	const void *memory;
	int fd;
	uint64_t size;
};

/* Both borrow their argument. */
struct elf_source elf_source_of_fd(int fd, uint64_t size);
struct elf_source elf_source_of_memory(const void *bytes, size_t len);

struct elf_segment {
	uint32_t type;
	uint32_t flags;
	uint64_t off;
	uint64_t vaddr;
	uint64_t file_size;
	uint64_t memory_size;
	uint64_t align;
};

struct elf_section {
	const char *name;
	uint32_t type;
	uint32_t link;
	uint32_t info;
	uint64_t flags;
	uint64_t vaddr;
	uint64_t off;
	uint64_t size;
	uint64_t align;
};

struct elf {
	struct elf_source source;
	bool is_64;
	uint16_t type;
	uint16_t machine;
	uint64_t entry_vaddr;
	struct build_id build_id;  /* the GNU one, which is all that the kernel and perf know */
	char go_id[GO_ID_LEN + 1]; /* Go's own, if there is no other; or "" */
	uint64_t sections_off;
	uint32_t section_count;
	uint32_t section_names_index;
	struct buffer section_names;
	VEC(struct elf_segment) segments;
	VEC(struct elf_section) sections; /* call elf_read_sections first */
};

struct elf_note {
	struct cursor owner; /* without its NUL */
	uint32_t type;
	struct cursor content;
};

/* One site of a USDT marker. The addresses are corrected for prelinking. */
struct elf_marker {
	const char *provider;
	const char *name;
	const char *operands;
	uint64_t vaddr;
	uint64_t semaphore_vaddr; /* 0: none */
};

struct elf_markers {
	VEC(struct elf_marker) sites; /* in the file's order; their strings lie in `notes` */
	struct buffer notes;
};

/* A table in the file, seen through a window, so that a large one is never in memory whole. */
struct elf_rows {
	const struct elf *elf;
	uint64_t off;
	uint64_t count;
	size_t row_size;
	const struct elf_section *compressed; /* if not NULL, the window has to hold all of it */
	uint64_t window_first;
	struct buffer window;
};

/* Where a symbol table and its strings lie in the file. */
struct elf_symbols_place {
	uint64_t off;
	uint64_t count;
	uint64_t names_off;
	uint64_t names_size;
	/* All NULL for a table that only the dynamic segment tells of. */
	const struct elf_section *section;
	const struct elf_section *names;
	const struct elf_section
		*wide_indexes; /* of type SHT_SYMTAB_SHNDX; most tables have none */
};

struct elf_symbols {
	struct elf_rows rows; /* rows.count is the number of symbols */
	struct elf_rows wide_indexes;
	struct elf_symbols_place place;
	bool is_lazy;       /* `names` holds only a part of the strings */
	uint32_t window_at; /* where that part begins */
	struct buffer names;
};

/* In a word of .gnu.version: the symbol is not the default version of its name. */
#define VERSION_HIDDEN 0x8000

struct elf_symbol {
	const char *name; /* lives as long as its elf_symbols; "" if it lies outside the strings */
	uint64_t vaddr;
	uint64_t size;
	uint32_t name_at; /* in the strings */
	uint32_t section; /* 0 if it is in none: undefined, absolute or common */
	uint8_t type;
	uint8_t binding;
};

static inline size_t elf_word_size(const struct elf *elf)
{
	return elf->is_64 ? sizeof(uint64_t) : sizeof(uint32_t);
}

/* An address, offset or size, as wide as the file's class makes it. */
static inline uint64_t elf_word(const struct elf *elf, struct cursor *cur)
{
	return elf->is_64 ? cur_u64(cur) : cur_u32(cur);
}

/* Reads the headers and the build-id with a few small reads. On failure there is nothing to
 * release. */
int elf_init(struct elf *elf, struct elf_source source, struct error *err);
void elf_deinit(struct elf *elf);
/* What the file and its debug file are looked up by: the GNU build-id, or else Go's. */
struct build_id elf_id(const struct elf *elf);
/* The same as readelf or `go tool buildid` prints it, or "". Returns `text`. */
const char *elf_id_text(const struct elf *elf, char text[BUILD_ID_TEXT_SIZE]);
/* A file without section headers is no error. A second call does nothing. */
int elf_read_sections(struct elf *elf, struct error *err);
/* NULL if there is none, or if it has no bytes in this file. .debug_X also finds .zdebug_X. */
const struct elf_section *elf_find_section(const struct elf *elf, const char *name);
/* Replaces the buffer's content by `size` bytes of the file. */
int elf_read_range(const struct elf *elf, uint64_t off, uint64_t size, struct buffer *ret,
                   struct error *err);
/* Likewise by a section's content, inflated if it is compressed. Any section may be that is not
 * loaded into memory. */
int elf_read_section_up_to(const struct elf *elf, const struct elf_section *section,
                           uint64_t max_bytes, struct buffer *ret, struct error *err);
int elf_read_section(const struct elf *elf, const struct elf_section *section, struct buffer *ret,
                     struct error *err);
/* Likewise by at most its first `len` bytes. */
bool elf_read_section_start(const struct elf *elf, const struct elf_section *section, size_t len,
                            struct buffer *ret);
bool elf_is_compressed(const struct elf_section *section);
/* Of its content. If the header of a compressed one is bad, of what is stored. */
uint64_t elf_section_size(const struct elf *elf, const struct elf_section *section);
/* The memory to read it, and to hold its content so many times. 0 if it cannot be read. */
uint64_t elf_section_cost(const struct elf *elf, const struct elf_section *section, unsigned times);
/* False for a debug file: it keeps the program's headers, but their offsets mean nothing in it. */
bool elf_holds_code(struct elf *elf);
/* False if no loaded segment has bytes of the file at that address. */
bool elf_off_of_vaddr(const struct elf *elf, uint64_t vaddr, uint64_t *ret_off);

/* Takes the next note. False at the end, and at damage. */
bool elf_next_note(struct cursor *notes, uint64_t align, struct elf_note *ret);
/* The GNU build-id in a bare run of notes, such as /sys/kernel/notes. */
struct build_id elf_build_id_in_notes(struct cursor notes, uint64_t align);

/* Reads .note.stapsdt; call elf_read_sections first. Release the markers after a failure too. */
int elf_read_markers(const struct elf *elf, struct elf_markers *ret, struct error *err);
void elf_markers_deinit(struct elf_markers *markers);

#define auto_elf_markers __attribute__((cleanup(elf_markers_deinit)))

/* Like elf_symbols, it borrows the elf. */
struct elf_rows elf_rows_at(const struct elf *elf, uint64_t off, uint64_t count, size_t row_size);
/* The row is valid until the next call. */
int elf_rows_get(struct elf_rows *rows, uint64_t index, struct cursor *ret, struct error *err);
void elf_rows_deinit(struct elf_rows *rows);

#define auto_elf_rows __attribute__((cleanup(elf_rows_deinit)))

/* The table of type SHT_SYMTAB or SHT_DYNSYM. Its count is 0 if no section holds one. */
struct elf_symbols_place elf_find_symbols(const struct elf *elf, uint32_t type);
/* Reads the strings. Release the symbols after a failure too. */
int elf_symbols_init(struct elf_symbols *symbols, const struct elf *elf,
                     struct elf_symbols_place place, struct error *err);
/* For a few look-ups in a large table. A name is valid only until the next, and "" past 4 KiB. */
void elf_symbols_init_lazily(struct elf_symbols *symbols, const struct elf *elf,
                             struct elf_symbols_place place);
/* Makes a lazy table one that has read all its strings. */
int elf_symbols_read_names(struct elf_symbols *symbols, struct error *err);
/* Fastest with rising indexes. */
int elf_symbols_get(struct elf_symbols *symbols, uint64_t index, struct elf_symbol *ret,
                    struct error *err);
/* The same with "" for the name, which spares a lazy table one read of the file. */
int elf_symbols_get_unnamed(struct elf_symbols *symbols, uint64_t index, struct elf_symbol *ret,
                            struct error *err);
void elf_symbols_deinit(struct elf_symbols *symbols);

#define auto_elf_symbols __attribute__((cleanup(elf_symbols_deinit)))
