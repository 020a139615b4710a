#include "view/flame/flame_slots.h"

#include "base/clock.h"
#include "base/number.h"
#include "base/sort.h"
#include "view/summary.h"

#define MAX_SLOTS 150
#define SHORTEST_SLOT_NS (NS_PER_S / 50)

static uint64_t since_start(const struct flame_slots *slots, uint64_t time)
{
	return max_u64(time, slots->start_time) - slots->start_time;
}

/* Both ends count from the start. */
static void add_recorded(struct flame_slots *slots, uint64_t begin, uint64_t end)
{
	for (size_t slot = 0; slot < slots->recorded_ns.len; slot++) {
		uint64_t slot_begin = (slots->first + slot) * slots->length_ns;
		uint64_t from = max_u64(begin, slot_begin);
		uint64_t to = min_u64(end, slot_begin + slots->length_ns);

		slots->recorded_ns.items[slot] += max_u64(from, to) - from;
	}
}

static int by_begin_time(const void *a, const void *b, void *context)
{
	(void)context;
	return compare_u64(((const struct span_row *)a)->begin_time,
	                   ((const struct span_row *)b)->begin_time);
}

/* The files of a directory may overlap, or leave gaps, in which the machine was not idle. */
static void add_spans(struct flame_slots *slots, const struct profile *profile,
                      const struct filter *filter)
{
	VEC(struct span_row) spans = { 0 };
	uint64_t reached = filter->first_time;

	for (row_id span = 1; span < profile_count(profile, TABLE_SPAN); span++)
		vec_push(&spans, *profile_span(profile, span));
	vec_sort(&spans, by_begin_time, NULL);
	vec_each(span, &spans) {
		uint64_t begin = max_u64(reached, span->begin_time);

		reached = max_u64(begin, min_u64(span->end_time, filter->last_time));
		add_recorded(slots, since_start(slots, begin), since_start(slots, reached));
	}
	vec_free(&spans);
}

void flame_slots_init(struct flame_slots *slots, const struct profile *profile,
                      const struct filter *filter)
{
	uint64_t first = UINT64_MAX;
	uint64_t last = 0;

	*slots = (struct flame_slots){ 0 };
	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		if (!filter_passes(filter, &it.sample))
			continue;
		first = min_u64(first, it.sample.time);
		last = max_u64(last, it.sample.time);
	}
	if (!first || first > last || summary_traits(profile).of_any & RUN_HAS_ONLY_SUMS)
		return;
	slots->start_time = summary_start_time(profile);
	slots->length_ns = SHORTEST_SLOT_NS;
	/* Round lengths: 20, 50, 100, 200, 500 ms... */
	for (unsigned step = 0; (last - first) / slots->length_ns >= MAX_SLOTS; step++)
		slots->length_ns = slots->length_ns / 2 * (step % 3 ? 4 : 5);
	slots->first = since_start(slots, first) / slots->length_ns;
	while (slots->first + slots->recorded_ns.len <= since_start(slots, last) / slots->length_ns)
		vec_push(&slots->recorded_ns, 0);
	add_spans(slots, profile, filter);
}

void flame_slots_deinit(struct flame_slots *slots)
{
	vec_free(&slots->recorded_ns);
}

uint32_t flame_slot_of(const struct flame_slots *slots, const struct sample *sample)
{
	if (!slots->length_ns)
		return 0;
	return (uint32_t)(since_start(slots, sample->time) / slots->length_ns - slots->first);
}
