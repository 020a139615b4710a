/* Whether the code that a runtime makes keeps frame pointers. Such code has no tables that could
 * say so, but the runtime is known by the files that its process maps. */
#pragma once

#include "process/maps.h"
#include "unwind/walk.h"

#define RUNTIME_SLOTS 64

/* A cache of the answers, by the history of a process's maps. A zeroed one is empty. */
struct runtimes {
	struct runtime_slot {
		uint64_t maps_history;
		enum framing framing;
	} slots[RUNTIME_SLOTS];
};

/* For code without an unwind rule, in a file that `maps` holds. */
enum framing runtimes_framing(struct runtimes *runtimes, const struct maps *maps,
                              const struct mapped_file *file);
