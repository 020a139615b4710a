/* The lines of `perf script`. A sample starts with a header, and its frames follow, innermost
 * first:
 *
 *   Web Content 4711/4712 [003] 81.500000:     250000 cpu-clock:u: TRACE
 *                    4011d6 parse(char const*)+0x16 (/usr/bin/app)
 *
 * Without callers, the one frame ends the header's line. -F can leave out any field, and names may
 * hold blanks, so a header is read outwards from its time, or else from its event. */
#pragma once

#include "base/cursor.h"

struct script_header {
	struct cursor comm;
	struct cursor event;
	struct cursor trace;
	struct cursor frame;
	uint64_t time;
	uint64_t period;
	uint32_t pid;
	uint32_t tid;
	uint32_t cpu;
	bool has_time;
	bool has_period;
};

struct script_frame {
	uint64_t address;
	uint64_t offset; /* in its function */
	struct cursor name;
	struct cursor object;
	bool has_offset;
	bool is_inlined;
};

/* Both return whether the line is one. A frame's name can look like an event, so without a time, a
 * line is a header only if `needs_time` is false. */
bool script_header_parse(struct cursor line, bool needs_time, struct script_header *ret);
bool script_frame_parse(struct cursor line, struct script_frame *ret);
/* What -F +insn and the like print after a stack. */
bool script_line_is_other_field(struct cursor line);
