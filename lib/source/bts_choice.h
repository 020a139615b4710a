/* Which of the kernel's two ways to BTS works here, or why neither does. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "event/abi.h"

struct bts_choice {
	bool has_aux; /* the intel_bts PMU; else the older event */
	uint32_t pmu_type;
};

/* Tries each on an event of our own. The error gives the reason and offers --step. */
int bts_choose(struct bts_choice *ret, struct error *err);
/* A disabled event for one thread. `features` are those of features_probe. */
struct perf_event_attr bts_chosen_attr(const struct bts_choice *choice, unsigned features);
/* Says why the event did not open, and returns -1. */
int bts_explain(int errnum, struct error *err);
