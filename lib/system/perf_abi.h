/* The kernel's header for perf events, and what prof uses that its 5.15 edition lacks. */
#pragma once

#include <linux/perf_event.h>

#define READ_FORMAT_LOST (1U << 4)
#define BRANCH_SAMPLE_COUNTERS (1U << 19)
#define RECORD_CALLCHAIN_DEFERRED 22
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
