/* Samples in order of arrival, which is only roughly the order of time. Each is kept as its
 * differences from the one before, because ten million plain structs would take over a gigabyte.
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
	row_id stored_stacks;    /* the length of the next */
	row_id *new_stacks;      /* for each stored stack, the one that it reads as; or NULL */
};

/* for (struct sample_iter it = sample_log_iter(log); sample_next(&it);) use(&it.sample);
 * Appending to the log invalidates it. */
struct sample_iter {
	const uint8_t *at;
	size_t left;
	struct sample sample;
	row_id stored_stack;
	const row_id *new_stacks;
};

void sample_log_append(struct sample_log *log, const struct sample *sample);
struct sample_iter sample_log_iter(const struct sample_log *log);
/* Starts at a byte of the log. `before` is the sample that was appended last before it. */
struct sample_iter sample_log_iter_from(const struct sample_log *log, size_t offset,
                                        const struct sample *before);
bool sample_next(struct sample_iter *iter);
/* `new_ids` has an entry for each of `count` stacks. The entries stay as they are, since a day has
 * far more samples than stacks, so nothing may be appended afterwards. */
void sample_log_renumber_stacks(struct sample_log *log, const row_id *new_ids, row_id count);
/* Leaves an empty log. */
void sample_log_deinit(struct sample_log *log);
