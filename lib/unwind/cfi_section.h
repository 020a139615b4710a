/* A copy of one .eh_frame or .debug_frame. A file may have several, so a place in any of them is
 * given as a position: the section's number in the high bits, and an offset in the low ones. */
#pragma once

#include "base/buffer.h"

#define CFI_OFFSET_BITS 28
#define CFI_MAX_SECTION_BYTES (1U << CFI_OFFSET_BITS)

struct cfi_section {
	struct buffer bytes;
	uint64_t vaddr;
	uint16_t machine;
	bool is_debug_frame;
};

static inline int32_t cfi_position(size_t section_number, uint64_t offset)
{
	return (int32_t)(section_number << CFI_OFFSET_BITS | offset);
}

static inline size_t cfi_position_section(int32_t position)
{
	return (uint32_t)position >> CFI_OFFSET_BITS;
}

static inline uint64_t cfi_position_offset(int32_t position)
{
	return (uint32_t)position % CFI_MAX_SECTION_BYTES;
}
