/* Where a thread that is off the CPU left its user code. */
#pragma once

#include "base/cursor.h"
#include "ns.h"

/* Both are 0 if it is not known. */
struct sleep_place {
	uint64_t sp;
	uint64_t pc;
};

/* It does not disturb the thread, but needs the right to trace it. It can wait for the process's
 * exec, so it belongs in a job. A thread that runs, or could, has no place. */
struct sleep_place sleep_place_read(const struct ns_home *home, uint32_t tid);
/* Takes the text of /proc/TID/syscall. */
struct sleep_place sleep_place_parse(struct cursor line);
