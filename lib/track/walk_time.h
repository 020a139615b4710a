/* Each container's account of the time spent in walking its stacks. Rules can be made to be slow,
 * and one thread walks everyone's stacks. A zeroed set is empty. Capture thread only. */
#pragma once

#include <stdbool.h>

#include "base/map.h"

struct walk_times {
	struct map by_tenant;
};

/* Times one walk. A zeroed one charges no one and never runs out. */
struct walk_meter {
	struct walk_account *account;
	uint64_t started_at;
	uint64_t cpu_since; /* 0 until the thread's CPU clock is read */
	bool has_run_out;
};

struct walk_meter walk_meter_start(struct walk_times *times, uint32_t tenant);
/* Updates has_run_out. */
void walk_meter_check(struct walk_meter *meter);
void walk_meter_stop(struct walk_meter *meter);
/* Forgets the accounts that have not been used for a minute. */
void walk_times_trim(struct walk_times *times);
void walk_times_deinit(struct walk_times *times);
