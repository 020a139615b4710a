/* Huge-page loaders copy a program's text to anonymous memory and put that in its place. Such a
 * mapping keeps its file's names if its bytes are the file's. For the side-band thread. */
#pragma once

#include "source/procfs.h"

/* Turns each anonymous mapping that is proven to be a copy back into one of its file. */
void moved_text_restore(const struct ns_home *home, struct proc_snapshot *snapshot);
