/* Why a thread waited. The loader works it out, and leaves it in each sample of waiting: see
 * `reason`, `is_idle` and `whole_wait` in struct sample. */
#pragma once

#include "model/rows.h"

static inline const char *wait_reason_name(uint32_t reason)
{
	static const char names[REASON_COUNT][sizeof("throttled")] = {
		"-", "cpu", "throttled", "lock", "disk", "network", "timer", "poll", "other",
	};

	return names[reason < REASON_COUNT ? reason : REASON_NONE];
}
