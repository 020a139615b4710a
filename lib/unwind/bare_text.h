/* Reading what bare_code_load has copied and marked. */
#pragma once

#include "unwind/bare_code.h"
#include "unwind/instruction.h"

enum start_mark {
	START_POSSIBLE = 1, /* its address is taken, or code with entries ends here */
	START_CALLED = 2,
};

#define MARKS_PER_BYTE 4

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
