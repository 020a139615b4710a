/* What -e names. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct event_spec {
	const char *name; /* static, without modifiers */
	uint32_t type;
	uint64_t config;
	bool exclude_user;
	bool exclude_kernel;
};

int event_spec_parse(const char *text, struct event_spec *ret, struct error *err);
bool event_spec_is_cycles(const struct event_spec *spec);
/* Its period is in nanoseconds. */
bool event_spec_is_clock(const struct event_spec *spec);
/* Turns cycles into the timer that stands in for it, and keeps the modifiers. */
void event_spec_use_clock(struct event_spec *spec);
