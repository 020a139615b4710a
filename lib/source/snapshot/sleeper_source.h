/* Gives --off-cpu the threads that were asleep before it began. A wait is sampled as it starts, so
 * the kernel has nothing to say of those. This wraps the source that has the waits, and sends a
 * sample for each of them, as if it had left its CPU at the start. It stops no thread. */
#pragma once

#include "source/snapshot/census.h"

/* It must not move. */
struct sleeper_source {
	struct source source;
	struct source *inner;
	struct census census;
	struct map runnable; /* by tid: the sample that would begin its wait */
	struct event_sink sink;
	uint64_t started_at;
	size_t unread;
	bool was_denied;
	bool had_loss;
};

/* All three are borrowed. Release it with census_deinit. */
void sleeper_source_init(struct sleeper_source *sleepers, struct source *inner,
                         struct samples *samples, const struct sampler_options *options);
/* After the stop. A zeroed source has none. */
void sleeper_source_add_notes(const struct sleeper_source *sleepers, name_list *notes);
