/* Finds the processes that have been born, where no event tells of them. */
#pragma once

#include "base/map.h"
#include "system/procfs.h"

struct birth {
	uint32_t pid;
	uint32_t parent_pid;
};

struct births {
	uint32_t last_id;        /* that the kernel had given out, at the last search */
	struct map listed;       /* the pids that are not new */
	VEC(struct birth) found; /* by the last search */
};

/* For a zeroed one: the processes that there are now are not new. */
void births_begin(struct births *births, const struct ns_home *home);
/* Takes a descriptor of /proc/loadavg. It gives 0 under gVisor. */
uint32_t births_read_last_id(int loadavg);
/* For a job. `is_thorough`: also find those that were only half born at an earlier search. */
void births_search(struct births *births, const struct ns_home *home, uint32_t last_id,
                   bool is_thorough);
void births_deinit(struct births *births);
