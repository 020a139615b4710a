#include "unwind/frame_record.h"

#define WORD sizeof(uint64_t)
/* Below its record, HotSpot's interpreter keeps its caller's stack pointer, and then its own as it
 * was at the call that it is making. Its fixed slots take at least this much. */
#define SENDER_SP_BELOW WORD
#define LAST_SP_BELOW (2 * WORD)
#define INTERPRETER_SLOTS_BYTES (8 * WORD)
/* Only a method's local variables lie between its record and its caller's stack pointer. */
#define MAX_JAVA_LOCALS_BYTES (65536 * WORD)

/* 0 outside the copy. */
static uint64_t word_at(const struct walk_input *input, uint64_t address)
{
	uint64_t word;

	return stack_read(&input->stack, address, &word) ? word : 0;
}

static bool holds_code_address(const struct walk_input *input, uint64_t address)
{
	return input->is_code(input->context, word_at(input, address) & ~input->signature_bits);
}

/* A frame whose floor lies below the copy came from another stack, and cannot be searched. */
static bool is_copied(const struct walk_input *input, const struct frame_extent *frame)
{
	return frame->floor >= input->stack.start;
}

/* A function that has made a record and no call since has its return address in both places. */
static bool link_register_differs(const struct walk_input *input, const struct frame_extent *frame)
{
	uint64_t link;

	return frame->interrupted &&
	       register_get(frame->interrupted, input->arch->saved[SLOT_RETURN], &link) &&
	       ((link ^ word_at(input, frame->record + WORD)) & ~input->signature_bits);
}

bool frame_may_hide_call(const struct walk_input *input, const struct frame_extent *frame)
{
	if (!is_copied(input, frame) || link_register_differs(input, frame))
		return true;
	for (uint64_t at = frame->floor; at < frame->record; at += WORD) {
		if (holds_code_address(input, at))
			return true;
	}
	return false;
}

bool frame_may_be_unbuilt(const struct walk_input *input, const struct frame_extent *frame)
{
	return frame->interrupted && frame->floor < frame->record &&
	       holds_code_address(input, frame->floor);
}

bool frame_is_half_built(const struct walk_input *input, const struct frame_extent *frame)
{
	return frame->interrupted && word_at(input, frame->floor) == frame->record &&
	       holds_code_address(input, frame->floor + WORD);
}

bool frame_has_saved_record(const struct walk_input *input, const struct frame_extent *frame)
{
	for (uint64_t at = frame->floor; is_copied(input, frame) && at < frame->record;
	     at += WORD) {
		/* HotSpot's adapters move the return address, and leave the old one behind. */
		if (word_at(input, at) == frame->record && holds_code_address(input, at + WORD) &&
		    (word_at(input, at + WORD) & ~input->signature_bits) != frame->pc)
			return true;
	}
	return false;
}

bool frame_is_interpreted_java(const struct walk_input *input, const struct frame_extent *frame)
{
	uint64_t sender_sp = word_at(input, frame->record - SENDER_SP_BELOW);
	uint64_t last_sp = word_at(input, frame->record - LAST_SP_BELOW);

	/* Newer releases count it in words from the record, which makes it negative. */
	if ((int64_t)last_sp < 0)
		last_sp = frame->record + last_sp * WORD;
	return sender_sp - frame->record <= MAX_JAVA_LOCALS_BYTES && last_sp > frame->floor &&
	       last_sp <= frame->record - INTERPRETER_SLOTS_BYTES;
}
