/* The two kinds of record in call frame information: an FDE describes a range of code, and a CIE
 * holds what several FDEs share. For the cfi files only. */
#pragma once

#include "elf_mini.h"
#include "unwind/cfi_section.h"
#include "unwind/state.h"

/* DW_EH_PE_*: a pointer's format in the low half, and what it is relative to in the high half. */
enum pointer_encoding {
	POINTER_WORD = 0x00,
	POINTER_ULEB = 0x01,
	POINTER_U16 = 0x02,
	POINTER_U32 = 0x03,
	POINTER_U64 = 0x04,
	POINTER_SLEB = 0x09,
	POINTER_S16 = 0x0a,
	POINTER_S32 = 0x0b,
	POINTER_S64 = 0x0c,
	POINTER_FORMAT_MASK = 0x0f,
	POINTER_FROM_HERE = 0x10,
	POINTER_FROM_SECTION = 0x30,
};

struct cie {
	bool is_valid;
	bool has_augmentation_data;
	bool is_signal_frame;
	uint8_t pointer_encoding;
	uint64_t offset;
	uint64_t code_factor;
	int64_t data_factor;
	uint64_t return_register;
	struct cursor instructions;
};

struct fde {
	struct cie cie;
	struct vaddr_range range;
	struct cursor instructions;
};

/* `cur` must lie in the section. */
static inline uint64_t cfi_offset_of(const struct cfi_section *section, const struct cursor *cur)
{
	return (uint64_t)(cur->at - section->bytes.bytes);
}

uint64_t cfi_read_pointer(const struct cfi_section *section, struct cursor *cur, uint8_t encoding);
/* Steps over one record. False at the terminator, the end, or a damaged length. */
bool cfi_skip_record(struct cursor *records);
/* False for a CIE and for damage. Zero `fde` before its first use in a section: it keeps the last
 * CIE, which most FDEs share. */
bool cfi_read_fde(const struct cfi_section *section, uint64_t offset, struct fde *fde);
/* Runs the instructions up to `vaddr`, and adds their number to `steps`. */
bool cfi_interpret(const struct cfi_section *section, size_t section_number, const struct fde *fde,
                   uint64_t vaddr, uint32_t *steps, struct unwind_rule *ret);
