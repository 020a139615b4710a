/* Shows a stack of an interpreter or a VM as that language's programmer thinks of it. */
#pragma once

#include "model/profile.h"

/* Drops the interpreter's own frames below the outermost frame of its language, so that their time
 * goes to the function that they served. Its garbage collector becomes one frame. Other libraries
 * and the kernel stay, unless their caller is not known. It renumbers stacks. */
void interpreter_frames_hide(struct profile *profile);
/* For each stack, the innermost frame that hiding would leave. The caller frees the result. */
row_id *interpreter_frames_innermost_shown(struct profile *profile);
/* Whether `other` ran the interpreter whose language's frames `profile` has, but has none. */
bool interpreter_frames_are_one_sided(const struct profile *profile, const struct profile *other);
