/* The source that reads a sampler's rings. */
#pragma once

#include "source/perf/perf_meter.h"
#include "source/perf/side_band.h"
#include "source/rings/ring_reader.h"

struct perf_source {
	struct source source;
	struct sampler *sampler;
	struct perf_meter meter;
	struct ring_reader reader;
	uint64_t start_time; /* earlier samples are dropped */
	struct side_band side_band;
	uint64_t newest_time;
	uint64_t reported_losses; /* by the rings, and not yet set against a count */
	bool has_told_clock;
};

/* For a sampler that is attached. */
void perf_source_init(struct perf_source *perf, struct sampler *sampler);
/* Only for one that is not stopped. A zeroed one may be released too. */
void perf_source_deinit(struct perf_source *perf);
/* A loss at the very end has no later record to be reported with. So after the stop this takes the
 * kernel's own count of some events' losses, and sends what the rings have not told. */
void perf_source_count_losses(struct perf_source *perf, uint64_t count, struct event_sink sink);
