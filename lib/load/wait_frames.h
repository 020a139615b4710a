/* What a sleeping thread's stack says about the reason for its wait. */
#pragma once

#include "model/profile.h"

struct wait_cause {
	uint8_t reason; /* enum wait_reason */
	bool is_idle;
};

struct wait_frames {
	const struct profile *profile;
	uint8_t *of_function; /* the rule that names it, plus one; 0 before it was looked up */
	struct wait_cause *of_stack; /* REASON_NONE before it was asked for */
};

/* Names must still be mangled, and runtimes' own frames not yet hidden. */
void wait_frames_init(struct wait_frames *frames, const struct profile *profile);
struct wait_cause wait_frames_cause(struct wait_frames *frames, row_id stack);
void wait_frames_deinit(struct wait_frames *frames);
