#include "source/rings/ring_merge.h"

#include "source/rings/chain_records.h"

void ring_merge_add(struct ring_merge *merge, struct ring *ring)
{
	struct event event;

	chain_records_hold(ring);
	if (!ring_peek_sample_time(ring, &event.time)) {
		struct cursor record = ring_peek(ring);

		if (!record.left)
			return;
		merge->parser.parse(merge->parser.context, ring, record, &event, NULL);
	}
	order_push(&merge->ready, event.time, ring);
}

bool ring_merge_next(struct ring_merge *merge, struct ring_record *ret)
{
	if (merge->last)
		ring_merge_add(merge, merge->last);

	struct ring *ring = merge->last = order_pop(&merge->ready, UINT64_MAX);

	if (!ring)
		return false;
	if (merge->ready.heap.len)
		ring_prefetch(merge->ready.heap.items[0].item);

	struct cursor record = ring_peek(ring);

	merge->parser.parse(merge->parser.context, ring, record, &ret->event, &ret->registers);
	chain_records_join(ring, &ret->event);
	ret->space = ring_pass(ring, record);
	return true;
}

void ring_merge_deinit(struct ring_merge *merge)
{
	order_deinit(&merge->ready);
}
