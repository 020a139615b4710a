/* Names and source lines for a loaded profile, from debug files and programs on this machine. */
#pragma once

#include "model/profile.h"
#include "symbol/debug_files.h"

struct late_options {
	const struct debug_places *places;
	const char *vmlinux;  /* the user's choice, or NULL */
	const char *kallsyms; /* likewise */
	bool wants_lines;
	struct buffer
		*log; /* where each object's names came from, or what was tried; may be NULL */
};

/* Changes frames and images in place, so it must come after the last recording is read. */
void late_names_apply(struct profile *profile, const struct late_options *options);
