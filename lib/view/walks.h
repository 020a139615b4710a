/* How the walks up the stacks ended, as the reader tells it. */
#pragma once

#include "model/profile.h"

enum stack_kind {
	STACKS_WHOLE,
	STACKS_COPY_EXHAUSTED,
	STACKS_NO_RULE,
	STACKS_IMAGE_MISSING,
	STACKS_NO_PROGRESS,
	STACKS_NO_COPY,
	STACKS_TOO_DEEP,
	STACKS_TOO_SLOW,
	STACKS_FRAME_POINTERS,
	STACKS_NOT_TRIED,
	STACKS_OUT_OF_REACH,
	STACKS_UNPROVEN,
	STACK_KIND_COUNT,
};

/* The names of the kinds in JSON. */
extern const char *const stack_kind_fields[STACK_KIND_COUNT];

enum stack_kind stack_kind_of(const struct sample *sample);
/* Whether its outer callers are known to be missing. Frame pointers prove nothing either way. */
bool stack_is_cut(const struct sample *sample);
