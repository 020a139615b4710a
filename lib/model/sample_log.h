/* Samples in order of arrival, which is only roughly the order of time. Each is kept as its
 * differences from the one before, because ten million plain structs would take 560 MB.
 * A zeroed log is empty. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "model/rows.h"

struct time_range {
	uint64_t first;
	uint64_t last;
};

struct sample_log {
	struct buffer encoded;
	struct sample last;
	uint64_t len;
	uint64_t count;          /* of the samples that those entries stand for */
	struct time_range times; /* of the samples that were appended since it was last zeroed */
};

/* for (struct sample_iter it = sample_log_iter(log); sample_next(&it);) use(&it.sample);
 * Appending to the log invalidates it. */
struct sample_iter {
	const uint8_t *at;
	size_t left;
	struct sample sample;
};

void sample_log_append(struct sample_log *log, const struct sample *sample);
struct sample_iter sample_log_iter(const struct sample_log *log);
bool sample_next(struct sample_iter *iter);
/* Leaves an empty log. */
void sample_log_deinit(struct sample_log *log);
