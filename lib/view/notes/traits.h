/* What was in force in the runs of a profile. Nothing is advised that all of them had. An old
 * recording or a perf.data file tells of nothing. */
#pragma once

#include "model/profile.h"

/* Bits of enum run_trait. */
struct traits {
	uint64_t of_all;
	uint64_t of_any;
};

static inline struct traits traits_of(const struct profile *profile)
{
	struct traits traits = { .of_all = UINT64_MAX };

	for (row_id host = 1; host < profile_count(profile, TABLE_HOST); host++) {
		traits.of_all &= profile_host(profile, host)->traits;
		traits.of_any |= profile_host(profile, host)->traits;
	}
	traits.of_all &= traits.of_any;
	return traits;
}
