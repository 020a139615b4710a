/* What the sources that read threads from outside, without perf events, tell the pipeline alike. */
#pragma once

#include "source/perf/sampler.h"

/* Fills in the targets of -p and -t, and the chain taker. It fails for a task that is not there. */
int outside_info_init(struct source_info *info, const struct sampler_options *options,
                      const struct ns_home *home, struct error *err);
