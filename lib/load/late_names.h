/* Names and source lines for a loaded profile, from debug files and programs on this machine. */
#pragma once

#include "load/late_kernel.h"

/* Edits frames and images in place. */
void late_names_apply(struct profile *profile, const struct late_options *options);
