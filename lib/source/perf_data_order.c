#include "source/perf_data_order.h"

#include "base/alloc.h"
#include "base/number.h"

/* Only the pages that a round touches take memory. A longer round is cut in two. */
#ifndef ROUND_BYTES
#define ROUND_BYTES (128 * MIB)
#endif
#define ALIGNMENT _Alignof(struct perf_record)

void perf_rounds_add(struct perf_rounds *rounds, const struct perf_record *record)
{
	size_t len = record->bytes.left;
	size_t size = sizeof(*record) + (len + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;

	if (rounds->used + size > ROUND_BYTES)
		perf_rounds_end(rounds);
	if (!rounds->current)
		rounds->current = xmalloc(ROUND_BYTES);

	struct perf_record *copy = (void *)(rounds->current + rounds->used);

	*copy = *record;
	copy->bytes.at = memcpy(copy + 1, record->bytes.at, len);
	if (copy->source)
		event_parse(&copy->source->layout, copy->bytes, &copy->event);
	rounds->used += size;
	rounds->newest_time = max_u64(rounds->newest_time, copy->event.time);
	order_push(&rounds->waiting, copy->event.time, copy);
}

void perf_rounds_end(struct perf_rounds *rounds)
{
	uint8_t *emptied = rounds->former;
	struct perf_record *record;

	while ((record = order_pop(&rounds->waiting, rounds->settled_time)))
		rounds->sink(rounds->context, record);
	rounds->settled_time = rounds->newest_time;
	rounds->former = rounds->current;
	rounds->current = emptied;
	rounds->used = 0;
}

void perf_rounds_finish(struct perf_rounds *rounds)
{
	rounds->settled_time = UINT64_MAX;
	perf_rounds_end(rounds);
	order_deinit(&rounds->waiting);
	free(rounds->current);
	free(rounds->former);
}
