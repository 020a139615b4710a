/* How the walks up the stacks ended, as the reader tells it. */
#pragma once

#include "model/profile.h"

/* Stands in for the missing callers of a cut stack. */
#define CUT_FRAME_NAME "[cut]"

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
	STACK_KIND_COUNT,
};

struct stack_kind_text {
	const char *field; /* in JSON */
	const char *cause; /* follows "N% of stacks", with the fix; NULL for whole ones */
};

extern const struct stack_kind_text stack_kind_texts[STACK_KIND_COUNT];

enum stack_kind stack_kind_of(const struct sample *sample);
/* Whether callers are known to be missing. A chain of frame pointers proves nothing either way. */
bool stack_is_cut(const struct sample *sample);
