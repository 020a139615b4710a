/* The source of a branch trace: an engine's batches, beside the side-band of perf events. */
#pragma once

#include "branch/engine.h"
#include "source/perf/perf_source.h"

struct branch_source {
	struct source source;
	struct perf_source *perf;
	struct branch_trace *trace;
	struct order batches;   /* copies, until the side-band has caught up with them */
	struct event_sink sink; /* of the drain that is under way */
};

/* It borrows both. Once it has stopped, there is nothing to release. */
void branch_source_init(struct branch_source *branches, struct perf_source *perf,
                        struct branch_trace *trace);
