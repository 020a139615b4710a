/* Makes a sparse x86-64 ELF file of a terabyte. Zeros follow each piece of content, so a header can
 * claim gigabytes at no cost. Addresses equal offsets. */
#pragma once

#include "elf_mini.h"

#define MADE_MAX_HEADERS 80
#define MADE_CODE_VADDR (1ULL << 32)
#define MADE_CODE_BYTES 4096
#define MADE_TEXT_INDEX 2
#define MADE_BYTES(text) cur_make(text, sizeof(text) - 1)

struct made_elf {
	struct elf elf; /* after made_open */
	uint64_t bytes_read;
	int fd;
	uint64_t piece_count;
	struct buffer names;
	uint16_t segment_count;
	uint16_t section_count;
	Elf64_Phdr segments[MADE_MAX_HEADERS]; /* the first holds the code */
	Elf64_Shdr sections[MADE_MAX_HEADERS];
};

#define auto_made_elf __attribute__((cleanup(made_deinit)))

void made_init(struct made_elf *made);
void made_deinit(struct made_elf *made);
void made_write(const struct made_elf *made, uint64_t off, struct cursor bytes);
/* Returns the new piece's offset. */
uint64_t made_put(struct made_elf *made, struct cursor bytes);
Elf64_Phdr *made_segment(struct made_elf *made, uint32_t type, uint64_t off, uint64_t size);
Elf64_Shdr *made_section(struct made_elf *made, const char *name, uint32_t type,
                         struct cursor bytes);
/* Writes the headers as they are now, and reads them. bytes_read then starts from 0. */
struct elf *made_open(struct made_elf *made);

void put_copies(struct buffer *buffer, struct cursor bytes, size_t count);
/* Begins an entry of .debug_frame whose CIE is at offset 0. Its instructions must follow. */
void put_frame_entry(struct buffer *section, uint64_t vaddr, uint64_t code_bytes,
                     size_t instruction_bytes);
