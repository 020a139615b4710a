/* Shows a stack of Python, Ruby or PHP as that language's programmer thinks of it. */
#pragma once

#include "model/profile.h"

/* Drops the interpreter's own frames below the outermost frame of its language, so that their time
 * goes to the function that they served. Its garbage collector becomes one frame. Other libraries
 * and the kernel stay, unless their caller is not known. It renumbers stacks. */
void interpreter_frames_hide(struct profile *profile);
