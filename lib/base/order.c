#include "base/order.h"

#include <stdbool.h>

static bool is_before(const struct order_entry *a, const struct order_entry *b)
{
	return a->time != b->time ? a->time < b->time : a->arrival < b->arrival;
}

void order_push(struct order *order, uint64_t time, void *item)
{
	struct order_entry entry = { time, order->arrivals++, item };
	size_t at = order->heap.len;

	vec_push(&order->heap, entry);

	struct order_entry *heap = order->heap.items;

	for (; at > 0 && is_before(&entry, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = entry;
}

void *order_pop(struct order *order, uint64_t until)
{
	struct order_entry *heap = order->heap.items;

	if (!order->heap.len || heap[0].time > until)
		return NULL;

	void *item = heap[0].item;
	size_t len = --order->heap.len;
	size_t at = 0;

	for (size_t child = 1; child < len; child = 2 * at + 1) {
		if (child + 1 < len && is_before(&heap[child + 1], &heap[child]))
			child++;
		if (!is_before(&heap[child], &heap[len]))
			break;
		heap[at] = heap[child];
		at = child;
	}
	heap[at] = heap[len];
	return item;
}

void order_deinit(struct order *order)
{
	vec_free(&order->heap);
}
