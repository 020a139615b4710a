/* The source that reads a sampler's rings. */
#pragma once

#include "base/order.h"
#include "source/perf/sampler.h"

struct perf_source {
	struct source source;
	struct sampler *sampler;
	struct order ready_rings; /* by the time of their next record */
	uint64_t start_time;      /* earlier samples are dropped */
	uint64_t newest_time;
	uint64_t reported_losses; /* by the rings, and not yet set against a count */
	bool has_told_clock;
};

/* For a sampler that is attached. Once it has stopped, there is nothing to release. */
void perf_source_init(struct perf_source *perf, struct sampler *sampler);
/* A loss at the very end has no later record to be reported with. So after the stop this takes the
 * kernel's own count of some events' losses, and sends what the rings have not told. */
void perf_source_count_losses(struct perf_source *perf, uint64_t count, struct event_sink sink);
