/* Says at the start that a --container matches nothing, where a user would otherwise wait for an
 * empty recording. */
#pragma once

#include "container/groups.h"

/* For each glob that takes neither the host nor a container that runs now, it shows a note with the
 * nearest names. Without `show_note` it fails with that text, for a caller that waits for none. */
int containers_check(const struct groups *groups, const glob_list *globs,
                     void (*show_note)(const char *text), struct error *err);
