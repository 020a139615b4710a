/* Waits for a target to get busy. It samples slowly and only counts, which opens no file of the
 * target's and selects exactly as the recording will. */
#pragma once

#include "track/ending.h"

struct watch_options {
	const struct sampler_options *target;
	const glob_list *containers;
	const struct host_view *host;
	size_t max_held_fds;
	double cores;
};

/* Fails if a signal comes first, or the target ends. */
int watch_until_busy(const struct watch_options *options, struct stop_signals *signals,
                     struct error *err);
