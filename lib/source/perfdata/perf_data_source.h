/* The source that reads a perf.data file. It needs no start and has no descriptors: its first drain
 * sends the whole file, and `stop` says whether that failed. */
#pragma once

#include <sys/utsname.h>

#include "source/perfdata/deferred_chains.h"
#include "source/perfdata/perf_data.h"
#include "source/source.h"

struct perf_data_source {
	struct source source;
	struct source_info info;
	struct perf_data data;
	struct deferred_chains deferred;
	struct stream *stream;
	struct event_sink sink;
	int status;
	struct error error;
	uint64_t wall_offset;   /* as last told */
	uint64_t lost;          /* by the rings */
	uint64_t lost_by_count; /* perf's closing count of the same losses */
	struct map counts;      /* the last of each counter that samples read */
	struct buffer lbr_chain;
	struct utsname system; /* ours */
};

/* `name` is for messages. */
void perf_data_source_init(struct perf_data_source *file, struct stream *stream, const char *name);
/* Whether its registers are another architecture's. */
bool perf_data_source_is_foreign(const struct perf_data_source *file);
void perf_data_source_deinit(struct perf_data_source *file);
