/* What -e names. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct event_spec {
	const char *name; /* borrowed */
	uint32_t type;
	uint64_t config;
	uint64_t config1;
	uint64_t config2;
	const struct probe *probe; /* borrowed; NULL for other events */
	bool pins_file;            /* probe the file at the probe's path before anything maps it */
	bool is_every_hit;         /* its period is 1, whatever the rate of the others */
	bool name_has_modifiers;
	bool is_trace; /* a branch engine delivers it */
	bool exclude_user;
	bool exclude_kernel;
};

/* `text` must outlive the spec. */
int event_spec_parse(const char *text, struct event_spec *ret, struct error *err);
/* The same with sys/ and proc/ below the directory `root`. */
int event_spec_parse_at(int root, const char *text, struct event_spec *ret, struct error *err);
/* Whether the sampler opens it. Probes and traces have their own ways. */
static inline bool event_spec_is_plain(const struct event_spec *spec)
{
	return !spec->probe && !spec->is_trace;
}

bool event_spec_is_cycles(const struct event_spec *spec);
/* Its period is in nanoseconds. */
bool event_spec_is_clock(const struct event_spec *spec);
/* Turns cycles into the timer that stands in for it, and keeps the modifiers. */
void event_spec_use_clock(struct event_spec *spec);
