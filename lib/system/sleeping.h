/* Where a thread that is off the CPU left its user code. */
#pragma once

#include "ns.h"
#include "source/event.h"

/* It does not disturb the thread, but needs the right to trace it. It can wait for the process's
 * exec, so it belongs in a job. A thread that runs, or could, has no place. */
struct user_place sleeper_find(const struct ns_home *home, uint32_t tid);
/* Takes the text of /proc/TID/syscall. */
struct user_place sleeper_parse(struct cursor line);
