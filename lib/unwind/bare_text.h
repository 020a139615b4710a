/* A copy of the code that has no unwind entries, called bare here, with a mark wherever a
 * function may start. Once loaded it is only read. A zeroed one is empty. */
#pragma once

#include "unwind/cfi.h"

enum start_mark {
	START_POSSIBLE = 1, /* its address is taken, or code with entries ends here */
	START_CALLED = 2,
};

#define MARKS_PER_BYTE 4

struct bare_piece {
	struct vaddr_range range;
	size_t position; /* of its first byte in bare_code.bytes */
};

struct bare_code {
	const struct instruction_set *instruction_set;
	VEC(struct bare_piece) pieces; /* in order of address */
	struct buffer bytes;
	struct buffer marks; /* two bits for each byte: enum start_mark */
	struct vaddr_range entry_code;
	bool is_partial; /* some bare code was left out */
};

/* Copies the executable bytes that `cfi` does not cover, up to a limit. */
void bare_code_load(struct bare_code *code, struct elf *elf, const struct cfi *cfi);
size_t bare_code_bytes(const struct bare_code *code);
void bare_code_deinit(struct bare_code *code);

/* The bytes from the address to the end of its piece; empty if it was not copied. */
struct cursor bare_text_at(const struct bare_code *code, uint64_t vaddr);

/* The marks of the first byte of a result of bare_text_at. */
static inline unsigned bare_text_marks(const struct bare_code *code, struct cursor text)
{
	if (!text.left)
		return 0;

	size_t position = text.at - code->bytes.bytes;

	return code->marks.bytes[position / MARKS_PER_BYTE] >> position % MARKS_PER_BYTE * 2 & 3;
}
