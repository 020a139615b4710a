#include "view/walks.h"

const struct stack_kind_text stack_kind_texts[STACK_KIND_COUNT] = {
	[STACKS_WHOLE] = { "whole", NULL },
	[STACKS_COPY_EXHAUSTED] = { "copy_exhausted", "are deeper than the copy taken of them: "
	                                              "record with --call-graph dwarf,65528" },
	[STACKS_NO_RULE] = { "no_rule", "end in code with no unwind rules: build it with "
	                                "-fasynchronous-unwind-tables or -fno-omit-frame-pointer" },
	[STACKS_IMAGE_MISSING] = { "image_missing", "end in a file that could not be read: prof "
	                                            "check says what hides files" },
	[STACKS_NO_PROGRESS] = { "no_progress",
	                         "end where an unwind rule led nowhere: if the code keeps frame "
	                         "pointers, record with --call-graph fp" },
	[STACKS_NO_COPY] = { "no_copy", "could not be copied by the kernel, as in an exec, an exit "
	                                "or a page fault: --call-graph fp needs no copy" },
	[STACKS_TOO_DEEP] = { "too_deep", "have more frames than the recorder keeps: -g callee "
	                                  "shows their inner ends" },
	[STACKS_TOO_SLOW] = { "too_slow", "have unwind tables that take too many steps to follow: "
	                                  "--call-graph fp needs no tables" },
	[STACKS_FRAME_POINTERS] = { "frame_pointers",
	                            "follow frame pointers alone, and may lack callers: "
	                            "--call-graph dwarf checks them in 64-bit programs" },
	[STACKS_NOT_TRIED] = { "not_tried", "were not recorded: record without --call-graph none" },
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
		return STACKS_NO_RULE;
	case WALK_IMAGE_MISSING:
		return STACKS_IMAGE_MISSING;
	case WALK_NO_PROGRESS:
		return STACKS_NO_PROGRESS;
	case WALK_NO_COPY:
		return STACKS_NO_COPY;
	case WALK_TOO_DEEP:
		return STACKS_TOO_DEEP;
	case WALK_TOO_SLOW:
		return STACKS_TOO_SLOW;
	case WALK_FRAME_POINTERS:
		return STACKS_FRAME_POINTERS;
	default:
		return STACKS_NOT_TRIED;
	}
}

bool stack_is_cut(const struct sample *sample)
{
	enum stack_kind kind = stack_kind_of(sample);

	return kind != STACKS_WHOLE && kind != STACKS_FRAME_POINTERS && kind != STACKS_NOT_TRIED;
}
