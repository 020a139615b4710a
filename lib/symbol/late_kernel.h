/* Names for kernel frames that were recorded while the kernel hid its symbols' addresses. */
#pragma once

#include "symbol/late_names.h"

/* A frame that gets a name becomes what an unrestricted recording would hold. The others keep
 * their run-time address. Adds a note for each boot that says what was used, or why nothing was. */
void late_kernel_apply(struct profile *profile, const struct late_options *options);
