/* The log is nearly in order of time, and too large to sort as a whole. A first pass notes, for
 * each block of it, the earliest time that is still to come. The second holds a sample back only
 * until no later block has an earlier one. */
#include "view/time_order.h"

#include "base/alloc.h"
#include "base/number.h"
#include "base/sort.h"
#include "base/vec.h"

#define BLOCK_SAMPLES 4096

typedef VEC(struct sample) sample_list;

/* For each block, the earliest time from its start to the end of the log. */
static uint64_t *earliest_times(const struct sample_log *log)
{
	size_t count = log->len / BLOCK_SAMPLES + 1;
	uint64_t *times = xcalloc(count, sizeof(*times));
	size_t at = 0;

	for (size_t block = 0; block < count; block++)
		times[block] = UINT64_MAX;
	for (struct sample_iter it = sample_log_iter(log); sample_next(&it); at++)
		times[at / BLOCK_SAMPLES] = min_u64(times[at / BLOCK_SAMPLES], it.sample.time);
	for (size_t block = count - 1; block > 0; block--)
		times[block - 1] = min_u64(times[block - 1], times[block]);
	return times;
}

static int compare_times(const void *a, const void *b, void *context)
{
	(void)context;
	return compare_u64(((const struct sample *)a)->time, ((const struct sample *)b)->time);
}

static bool release(sample_list *held, uint64_t last_time, sample_fn visit, void *context)
{
	size_t count = 0;

	vec_sort(held, compare_times, NULL);
	for (; count < held->len && held->items[count].time <= last_time; count++) {
		if (!visit(&held->items[count], context))
			return false;
	}
	if (count)
		vec_splice(held, 0, count, 0);
	return true;
}

void time_order_each(const struct sample_log *log, sample_fn visit, void *context)
{
	auto_free uint64_t *earliest = earliest_times(log);
	sample_list held = { 0 };
	size_t left_over = 0;
	size_t taken = 0;
	bool goes_on = true;

	for (struct sample_iter it = sample_log_iter(log); goes_on && sample_next(&it);) {
		vec_push(&held, it.sample);
		/* Waiting for twice as many keeps the repeated sorting cheap. */
		if (++taken % BLOCK_SAMPLES || held.len < 2 * left_over)
			continue;
		goes_on = release(&held, earliest[taken / BLOCK_SAMPLES], visit, context);
		left_over = held.len;
	}
	if (goes_on)
		release(&held, UINT64_MAX, visit, context);
	vec_free(&held);
}
