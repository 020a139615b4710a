/* ELF bytes to segments, notes, build-id, sections and symbols. It takes little-endian ELF32 and
 * ELF64 and trusts nothing in them. It copies what it reads: a mapped file that someone truncates
 * would raise SIGBUS. */
#pragma once

#include "base/buffer.h"
#include "base/build_id.h"
#include "base/error.h"
#include "base/vec.h"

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
	uint64_t entry_size;
};

struct elf {
	struct elf_source source;
	bool is_64;
	uint16_t type;
	uint16_t machine;
	uint64_t entry_vaddr;
	struct build_id build_id;
	VEC(struct elf_segment) segments;
	VEC(struct elf_section) sections; /* empty before elf_read_sections */
};

/* Reads the headers and the build-id with a few small reads. On failure there is nothing to
 * release. */
int elf_init(struct elf *elf, struct elf_source source, struct error *err);
void elf_deinit(struct elf *elf);
/* A file without section headers is no error. A second call does nothing. */
int elf_read_sections(struct elf *elf, struct error *err);
/* NULL if there is none, or if it has no bytes in this file. */
const struct elf_section *elf_find_section(const struct elf *elf, const char *name);
/* Replaces the buffer's content by `size` bytes of the file. */
int elf_read_range(const struct elf *elf, uint64_t off, uint64_t size, struct buffer *ret,
                   struct error *err);
int elf_read_section(const struct elf *elf, const struct elf_section *section, struct buffer *ret,
                     struct error *err);
/* The GNU build-id in a bare run of notes, such as /sys/kernel/notes. */
struct build_id elf_build_id_in_notes(struct cursor notes, uint64_t align);
