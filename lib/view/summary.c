#include "view/summary.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/sort.h"

struct traits summary_traits(const struct profile *profile)
{
	struct traits traits = { .of_all = UINT64_MAX };

	for (row_id host = 1; host < profile_count(profile, TABLE_HOST); host++) {
		traits.of_all &= profile_host(profile, host)->traits;
		traits.of_any |= profile_host(profile, host)->traits;
	}
	traits.of_all &= traits.of_any;
	return traits;
}

uint64_t summary_start_time(const struct profile *profile)
{
	uint64_t start = UINT64_MAX;

	for (row_id span = 1; span < profile_count(profile, TABLE_SPAN); span++)
		start = min_u64(start, profile_span(profile, span)->begin_time);
	if (start != UINT64_MAX)
		return start;
	start = 0;
	for (row_id host = 1; host < profile_count(profile, TABLE_HOST); host++) {
		uint64_t time = profile_host(profile, host)->start_time;

		start = host == 1 ? time : min_u64(start, time);
	}
	return start;
}

static int earliest_first(const void *a, const void *b, void *context)
{
	const struct time_range *first = a;
	const struct time_range *second = b;

	(void)context;
	return compare_u64(first->first, second->first);
}

static void add_range(time_range_list *ranges, struct time_range next)
{
	struct time_range *latest = ranges->len ? &ranges->items[ranges->len - 1] : NULL;

	if (latest && latest->first <= next.first && next.first <= latest->last)
		latest->last = max_u64(latest->last, next.last);
	else if (next.first < next.last)
		vec_push(ranges, next);
}

/* Merged recordings may overlap, or lie days apart. Most spans follow the one before, and joining
 * those at once leaves little to sort. */
time_range_list summary_recorded_ranges(const struct profile *profile, uint64_t first,
                                        uint64_t last)
{
	auto_vec time_range_list unsorted = { 0 };
	time_range_list ranges = { 0 };

	for (row_id id = 1; id < profile_count(profile, TABLE_SPAN); id++) {
		const struct span_row *span = profile_span(profile, id);

		add_range(&unsorted, (struct time_range){ max_u64(span->begin_time, first),
		                                          min_u64(span->end_time, last) });
	}
	vec_sort(&unsorted, earliest_first, NULL);
	vec_each(range, &unsorted)
		add_range(&ranges, *range);
	return ranges;
}

double summary_seconds_between(const struct profile *profile, uint64_t first, uint64_t last)
{
	auto_vec time_range_list ranges = summary_recorded_ranges(profile, first, last);
	uint64_t covered = 0;

	vec_each(range, &ranges)
		covered += range->last - range->first;
	return (double)covered / NS_PER_S;
}

struct time_range summary_held_time(const struct profile *profile)
{
	auto_vec time_range_list ranges = summary_recorded_ranges(profile, 0, UINT64_MAX);

	if (!ranges.len)
		return (struct time_range){ 0 };
	return (struct time_range){ ranges.items[0].first, ranges.items[ranges.len - 1].last };
}

void summary_put_held_time(struct buffer *out, struct time_range held)
{
	if (!held.last) {
		buffer_put_text(out, "no times");
		return;
	}
	name_date(held.first, out);
	buffer_put_text(out, " to ");
	name_date(held.last, out);
	if (held.last - held.first < NS_PER_HOUR)
		buffer_printf(out, " (%.1f s)", (double)(held.last - held.first) / NS_PER_S);
}

static uint64_t count_cpus(const struct profile *profile)
{
	struct row_set machines;
	uint64_t cpus = 0;

	row_set_init(&machines, sizeof(struct host_row));
	for (row_id host = 1; host < profile_count(profile, TABLE_HOST); host++) {
		const struct host_row *run = profile_host(profile, host);
		/* Containers on one machine differ in host name, but not in boot id. */
		struct host_row machine = { .boot_id = run->boot_id,
			                    .name = run->boot_id ? 0 : run->name,
			                    .cpus = run->cpus };
		size_t known = machines.len;

		if (row_set_add(&machines, &machine) == known)
			cpus += run->cpus;
	}
	row_set_deinit(&machines);
	return cpus;
}

struct summary summary_of(const struct profile *profile)
{
	struct summary summary = {
		.start_time = summary_start_time(profile),
		.seconds = summary_seconds_between(profile, 0, UINT64_MAX),
		.cpus = count_cpus(profile),
	};

	for (row_id id = 1; id < profile_count(profile, TABLE_SPAN); id++) {
		const struct span_row *span = profile_span(profile, id);

		summary.lost_samples += span->lost_samples;
		summary.skipped_samples += span->skipped_samples;
		summary.lost_records += span->lost_records;
		summary.throttles += span->throttles;
		summary.dropped_branches += span->dropped_branches;
		summary.branch_gaps += span->branch_gaps;
	}
	return summary;
}

uint64_t summary_count_samples(const struct profile *profile, bool off_cpu)
{
	bool has_waits = false;
	uint64_t waits = 0;

	for (row_id event = 1; event < profile_count(profile, TABLE_EVENT); event++)
		has_waits |= event_is_off_cpu(profile, event);
	for (struct sample_iter it = sample_log_iter(&profile->samples);
	     has_waits && sample_next(&it);)
		waits += event_is_off_cpu(profile, it.sample.event) ? sample_count(&it.sample) : 0;
	return off_cpu ? waits : profile->samples.count - waits;
}

/* A NULL `is_listed` lists every row. */
static size_t list_names(const struct profile *profile, enum table table, const bool *is_listed,
                         name_fn name, struct buffer *out)
{
	auto_buffer struct buffer text = { 0 };
	struct string_set seen;
	size_t count = 0;

	string_set_init(&seen);
	for (row_id id = 1; id < profile_count(profile, table); id++) {
		if (is_listed && !is_listed[id])
			continue;
		text.len = 0;
		name(profile, id, &text);
		if (string_set_add(&seen, buffer_text(&text)) > count)
			buffer_printf(out, "%s%s", count++ ? "," : "", buffer_text(&text));
	}
	string_set_deinit(&seen);
	return count;
}

size_t summary_list_names(const struct profile *profile, enum table table, name_fn name,
                          struct buffer *out)
{
	return list_names(profile, table, NULL, name, out);
}

size_t summary_list_hosts(const struct profile *profile, struct buffer *out)
{
	for (row_id host = 1; host < profile_count(profile, TABLE_HOST); host++) {
		if (profile_host(profile, host)->name)
			return summary_list_names(profile, TABLE_HOST, name_host, out);
	}
	return 0;
}

size_t summary_list_events(const struct profile *profile, bool off_cpu, name_fn name,
                           struct buffer *out)
{
	row_id count = profile_count(profile, TABLE_EVENT);
	auto_free bool *is_listed = xcalloc(count, sizeof(bool));

	for (row_id event = 0; event < count; event++)
		is_listed[event] = event_is_off_cpu(profile, event) == off_cpu;
	return list_names(profile, TABLE_EVENT, is_listed, name, out);
}
