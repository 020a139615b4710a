#include "view/walks.h"

const char *const stack_kind_fields[STACK_KIND_COUNT] = {
	[STACKS_WHOLE] = "whole",
	[STACKS_COPY_EXHAUSTED] = "copy_exhausted",
	[STACKS_NO_RULE] = "no_rule",
	[STACKS_IMAGE_MISSING] = "image_missing",
	[STACKS_NO_PROGRESS] = "no_progress",
	[STACKS_NO_COPY] = "no_copy",
	[STACKS_TOO_DEEP] = "too_deep",
	[STACKS_TOO_SLOW] = "too_slow",
	[STACKS_FRAME_POINTERS] = "frame_pointers",
	[STACKS_NOT_TRIED] = "not_tried",
	[STACKS_OUT_OF_REACH] = "out_of_reach",
	[STACKS_UNPROVEN] = "unproven",
};

enum stack_kind stack_kind_of(const struct sample *sample)
{
	switch (sample->walk_end) {
	case WALK_COMPLETE:
	case WALK_SPLICED:
		return STACKS_WHOLE;
	case WALK_COPY_EXHAUSTED:
		return STACKS_COPY_EXHAUSTED;
	case WALK_NO_RULE:
	case WALK_JVM_UNFRAMED:
		return STACKS_NO_RULE;
	case WALK_IMAGE_MISSING:
		return STACKS_IMAGE_MISSING;
	case WALK_NO_PROGRESS:
		return STACKS_NO_PROGRESS;
	case WALK_NO_COPY:
	case WALK_NEEDS_STOP:
		return STACKS_NO_COPY;
	case WALK_TOO_DEEP:
		return STACKS_TOO_DEEP;
	case WALK_TOO_SLOW:
		return STACKS_TOO_SLOW;
	case WALK_FRAME_POINTERS:
		return STACKS_FRAME_POINTERS;
	case WALK_OUT_OF_REACH:
		return STACKS_OUT_OF_REACH;
	case WALK_UNPROVEN:
	case WALK_GO_UNFRAMED:
		return STACKS_UNPROVEN;
	default:
		return STACKS_NOT_TRIED;
	}
}

bool stack_is_cut(const struct sample *sample)
{
	enum stack_kind kind = stack_kind_of(sample);

	return kind != STACKS_WHOLE && kind != STACKS_FRAME_POINTERS && kind != STACKS_NOT_TRIED &&
	       kind != STACKS_UNPROVEN;
}
