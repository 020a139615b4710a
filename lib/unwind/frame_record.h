/* A frame record is a saved frame pointer and a return address. Code that makes none leaves the
 * frame pointer at an outer frame's record, and a step by it then skips callers without a sign.
 * But their return addresses are still on the stack, below that record. These functions look. */
#pragma once

#include "unwind/walk_input.h"

/* What a step by frame pointer would take for one frame. All of it lies in the copy. */
struct frame_extent {
	uint64_t pc;
	uint64_t floor; /* the stack pointer, or the least that it can be */
	uint64_t record;
	const struct registers *interrupted; /* NULL if the frame is making a call */
};

/* False proves that the step skips nothing. True proves nothing, since a slot that the frame has
 * not written yet may hold the return address of an earlier call. */
bool frame_may_hide_call(const struct walk_input *input, const struct frame_extent *frame);
/* Whether it looks like code that was called and has made no frame, as in a prologue or a stub. */
bool frame_may_be_unbuilt(const struct walk_input *input, const struct frame_extent *frame);
/* Whether it has pushed the frame pointer and not yet set it. */
bool frame_is_half_built(const struct walk_input *input, const struct frame_extent *frame);
/* Whether it holds what a callee of the record's owner saves: the record's address, and a return
 * address other than `pc`. That too may be left from an earlier call, unless the owner writes all
 * its slots. */
bool frame_has_saved_record(const struct walk_input *input, const struct frame_extent *frame);
/* Whether the record is that of a method in HotSpot's interpreter, which is making a call. */
bool frame_is_interpreted_java(const struct walk_input *input, const struct frame_extent *frame);
