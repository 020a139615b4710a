/* DWARF call frame information, from .eh_frame and .debug_frame, for x86-64 and arm64. Once loaded
 * it is only read. A zeroed one is empty. Addresses are link-time ones. */
#pragma once

#include "elf_mini.h"
#include "unwind/cfi_section.h"
#include "unwind/state.h"

/* A file's two sections, and the same again for its debug file. */
#define CFI_MAX_SECTIONS 4

/* The code that one FDE describes, and where that FDE is. */
struct cfi_entry {
	uint64_t start;
	uint32_t size;
	int32_t position;
};

struct cfi {
	struct cfi_section sections[CFI_MAX_SECTIONS];
	size_t section_count;
	VEC(struct cfi_entry) entries; /* sorted; none overlaps another */
};

/* Adds what the file has; a second call can add a debug file's .debug_frame. What is damaged is
 * left out. */
void cfi_add_elf(struct cfi *cfi, struct elf *elf);
/* The bounds of the entry that covers the address. */
bool cfi_find_range(const struct cfi *cfi, uint64_t vaddr, struct vaddr_range *ret);
/* Whether an entry begins at the address, other than that of a signal's trampoline. */
bool cfi_starts_function(const struct cfi *cfi, uint64_t vaddr);
/* Adds the instructions that it ran to `steps`, whether or not they gave a rule. */
bool cfi_find_rule(const struct cfi *cfi, uint64_t vaddr, uint32_t *steps, struct unwind_rule *ret);
/* Appends, in order, the parts of `code` that no entry covers, other than the padding between
 * functions. */
void cfi_list_gaps(const struct cfi *cfi, struct vaddr_range code, range_list *ret);
/* The expression that a rule's value locates. */
struct cursor cfi_expression(const struct cfi *cfi, int32_t position);
size_t cfi_bytes(const struct cfi *cfi);
void cfi_deinit(struct cfi *cfi);
