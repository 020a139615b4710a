#include "view/time_slots.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "view/summary.h"

#define MAX_SLOTS 10000
#define USUAL_QUANTUM_NS (100 * NS_PER_MS)
#define NS_DIGITS 9

uint64_t time_slot_length(uint64_t ns, uint64_t least)
{
	/* 100 ms, 1 s, 10 s, a minute, ten minutes, an hour, a day, and ten times that from there.
	 */
	static const uint8_t steps[] = { 10, 10, 6, 10, 6, 24, 10 };
	uint64_t length = USUAL_QUANTUM_NS;

	for (size_t i = 0; length < least || ns / length >= MAX_SLOTS; i++)
		length *= steps[min_u64(i, COUNT_OF(steps) - 1)];
	return length;
}

int time_slots_choose(struct profile *profile, uint64_t quantum, struct error *err)
{
	uint64_t origin = summary_start_time(profile);
	uint64_t last = origin;
	bool lacks_times = summary_traits(profile).of_any & RUN_HAS_ONLY_SUMS;

	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		last = max_u64(last, it.sample.time);
		lacks_times |= !it.sample.time;
	}
	if (lacks_times)
		return err_set(
			err, 0,
			"an input has no time for each sample, like pprof and folded stacks; "
			"sort by another key");

	uint64_t ns = quantum ? quantum : time_slot_length(last - origin, 0);

	if ((last - origin) / ns >= UINT32_MAX)
		return err_usage(err, "--time-quantum makes too many slots; give a longer one");
	profile->slots = time_slots_up_to(origin, ns, last);
	return 0;
}

uint64_t time_slot_cut(const struct time_slots *slots, uint64_t time, uint64_t end)
{
	uint64_t next = time_slot_of(slots, time) + 1ULL;

	return next < slots->count ? min_u64(time_slot_start(slots, next), end) : end;
}

double *time_slots_recorded(const struct time_slots *slots, const struct profile *profile,
                            const struct filter *filter)
{
	double *seconds = xcalloc(slots->count, sizeof(*seconds));
	auto_vec time_range_list ranges = summary_recorded_ranges(
		profile, max_u64(filter->first_time, slots->origin), filter->last_time);

	vec_each(range, &ranges) {
		uint64_t end = min_u64(range->last, time_slot_start(slots, slots->count));

		for (uint64_t time = range->first, next; time < end; time = next) {
			next = time_slot_cut(slots, time, end);
			seconds[time_slot_of(slots, time)] += (double)(next - time) / NS_PER_S;
		}
	}
	return seconds;
}

/* At least `least` digits, and all that it has. */
static void put_fraction(struct buffer *out, uint64_t ns, int least)
{
	uint64_t fraction = ns % NS_PER_S;
	int digits = NS_DIGITS;

	for (; digits > least && fraction % 10 == 0; digits--)
		fraction /= 10;
	if (digits)
		buffer_printf(out, ".%0*" PRIu64, digits, fraction);
}

/* The recording starts at any nanosecond, so a slot's start is cut off where the rest no longer
 * matters beside its length. */
static void put_slot_fraction(struct buffer *out, const struct time_slots *slots, uint64_t start)
{
	if (slots->ns % NS_PER_MS)
		put_fraction(out, start - start % NS_PER_US, 6);
	else if (slots->ns < NS_PER_MINUTE && (slots->ns % NS_PER_S || slots->origin % NS_PER_S))
		put_fraction(out, start - start % NS_PER_MS, 3);
}

void name_slot(const struct profile *profile, row_id slot, struct buffer *out)
{
	const struct time_slots *slots = &profile->slots;
	uint64_t start = time_slot_start(slots, slot);
	bool is_in_one_day =
		slots->origin / NS_PER_DAY == time_slot_start(slots, slots->count - 1) / NS_PER_DAY;

	if (!time_has_date(start))
		buffer_printf(out, "%" PRIu64, (uint64_t)(start / NS_PER_S));
	else
		put_clock(out, start, is_in_one_day ? CLOCK_HOUR : CLOCK_YEAR, CLOCK_END);
	put_slot_fraction(out, slots, start);
}

void put_seconds(struct buffer *out, uint64_t ns)
{
	buffer_printf(out, "%" PRIu64, (uint64_t)(ns / NS_PER_S));
	put_fraction(out, ns, 0);
}

void put_duration(struct buffer *out, uint64_t ns)
{
	bool is_minutes = ns && ns % NS_PER_MINUTE == 0;
	bool is_hours = is_minutes && ns % NS_PER_HOUR == 0;

	put_seconds(out, ns / (is_hours ? 3600 : is_minutes ? 60 : 1));
	buffer_put_byte(out, is_hours ? 'h' : is_minutes ? 'm' : 's');
}
