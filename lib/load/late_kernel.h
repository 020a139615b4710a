/* Names for kernel frames that were recorded while the kernel hid its symbols' addresses, or
 * that come from a perf.data of another kernel. */
#pragma once

#include "model/profile.h"
#include "symbol/debug_files.h"

struct late_options {
	const struct debug_places *places;
	const char *vmlinux;  /* the user's choice, or NULL */
	const char *kallsyms; /* likewise */
	bool wants_lines;
	struct buffer *log; /* for where names came from, or what was tried; may be NULL */
};

/* A frame that gets a name becomes what an unrestricted recording would hold. The others keep
 * their run-time address. Adds a note for each boot that says what was used, or why nothing was. */
void late_kernel_apply(struct profile *profile, const struct late_options *options);
