/* The BTS engine, and which of the kernel's two ways to BTS works here. */
#pragma once

#include "branch/engine.h"

struct bts_choice {
	bool has_aux; /* the intel_bts PMU; else the older event */
	uint32_t pmu_type;
};

/* Tries each on an event of our own. The error gives the reason and offers --step. */
int bts_choose(struct bts_choice *ret, struct error *err);

extern const struct branch_engine bts_engine;
