/* A day may have thousands of containers, most of them brief, and the one that made the spike is
 * often not among the busiest. So only the slots in which a container ran are listed, and
 * everything else is summed from that list. */
#include "view/containers/cpu_history.h"

#include <math.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "view/summary.h"

/* Accounts and spans are written once a second. */
#define SHORTEST_SLOT_NS NS_PER_S
/* At a recording's ends, a shorter sliver has too few samples to tell a figure by. */
#define MIN_RECORDED_SECONDS 0.5
#define MIN_SLOTS 2
/* Inputs that lie further apart are on different clocks, as when only some have dates. */
#define MAX_HISTORY_NS (3650 * NS_PER_DAY)

/* Slots start at round clock times, so that short options choose them exactly. */
static struct time_slots lay_slots(uint64_t first, uint64_t end)
{
	uint64_t ns = time_slot_length(end - first, SHORTEST_SLOT_NS);

	return time_slots_up_to(time_has_date(first) ? first - first % ns : first, ns, end - 1);
}

void cpu_history_init(struct cpu_history *history, const struct profile *profile,
                      const struct filter *filter, const struct event_row *event, uint64_t least_ns)
{
	auto_vec time_range_list recorded =
		summary_recorded_ranges(profile, filter->first_time, filter->last_time);

	*history = (struct cpu_history){ .start_time = summary_start_time(profile) };
	if (!recorded.len || !event_is_time(event) ||
	    summary_traits(profile).of_any & RUN_HAS_ONLY_SUMS)
		return;

	uint64_t first = recorded.items[0].first;
	uint64_t end = recorded.items[recorded.len - 1].last;

	if (end - first < max_u64(least_ns, MIN_SLOTS * SHORTEST_SLOT_NS) ||
	    end - first > MAX_HISTORY_NS)
		return;
	history->slots = lay_slots(first, end);
	history->recorded = time_slots_recorded(&history->slots, profile, filter);
	history->seconds = summary_seconds_between(profile, filter->first_time, filter->last_time);
	/* A slot has parts of accounts, and the samples of one mode do not divide them evenly. */
	if (event_has_one_mode(event) && profile->accounts.rows.len)
		history->total.doubted_seconds = INFINITY;
}

void cpu_history_add(struct cpu_history *history, uint32_t use, uint64_t time, struct cpu_time used)
{
	uint32_t slot =
		(uint32_t)min_u64(time_slot_of(&history->slots, time), history->slots.count - 1);

	while (history->latest.len <= use)
		vec_push(&history->latest, 0);

	size_t *latest = &history->latest.items[use];

	if (!*latest || history->parts.items[*latest - 1].slot != slot) {
		vec_push(&history->parts, (struct slot_use){ use, slot, 0 });
		*latest = history->parts.len;
	}
	history->parts.items[*latest - 1].seconds += used.seconds;
	cpu_time_add(&history->total, used);
}

void cpu_history_spread(struct cpu_history *history, uint32_t use, uint64_t begin, uint64_t end,
                        struct cpu_time used)
{
	for (uint64_t time = begin, next; time < end; time = next) {
		next = time_slot_cut(&history->slots, time, end);

		double share = (double)(next - time) / (double)(end - begin);

		cpu_history_add(history, use, time,
		                (struct cpu_time){ used.seconds * share,
		                                   used.doubted_seconds * share, used.doubts });
	}
}

double *cpu_history_cores(const struct cpu_history *history, uint32_t use)
{
	double *cores = xcalloc(history->slots.count, sizeof(*cores));

	vec_each(part, &history->parts) {
		if (use == ALL_CONTAINERS || use == part->use)
			cores[part->slot] += part->seconds;
	}
	for (uint32_t slot = 0; slot < history->slots.count; slot++)
		cores[slot] = history->recorded[slot] < MIN_RECORDED_SECONDS
		                      ? NOT_RECORDED
		                      : cores[slot] / history->recorded[slot];
	return cores;
}

/* The run of slots with most CPU time above a level halfway from the average to the peak. That
 * takes in a whole spike with its brief dips, and leaves out the usual load around it. */
static void find_busiest_slots(struct cpu_history *history)
{
	auto_free double *cores = cpu_history_cores(history, ALL_CONTAINERS);
	double peak = 0;
	double excess = 0;
	double most = NOT_RECORDED;
	uint32_t first = 0;

	for (uint32_t slot = 0; slot < history->slots.count; slot++)
		peak = cores[slot] > peak ? cores[slot] : peak;

	double level = peak > history->average_cores ? (peak + history->average_cores) / 2 : peak;

	for (uint32_t slot = 0; slot < history->slots.count; slot++) {
		excess += cores[slot] - level;
		if (cores[slot] == NOT_RECORDED || excess < 0) {
			excess = 0;
			first = slot + 1;
		} else if (excess > most) {
			most = excess;
			history->busiest = (struct busiest_span){ .first = first, .end = slot + 1 };
		}
	}
}

static void weigh_busiest_span(struct cpu_history *history)
{
	struct busiest_span *span = &history->busiest;
	auto_free double *rises = xcalloc(history->latest.len, sizeof(*rises));
	double seconds = 0;

	for (uint32_t slot = span->first; slot < span->end; slot++)
		seconds += history->recorded[slot];
	vec_each(part, &history->parts) {
		double cores = part->slot >= span->first && part->slot < span->end
		                       ? part->seconds / seconds
		                       : 0;

		span->cores += cores;
		rises[part->use] += cores - part->seconds / history->seconds;
	}
	span->riser = history->parts.items[0].use;
	vec_each(part, &history->parts) {
		if (rises[part->use] > rises[span->riser])
			span->riser = part->use;
	}
}

void cpu_history_finish(struct cpu_history *history)
{
	if (cpu_time_is_known(history->total)) {
		history->average_cores = history->total.seconds / history->seconds;
		find_busiest_slots(history);
	}
	if (history->busiest.end)
		weigh_busiest_span(history);
	else
		history->slots.count = 0;
}

void cpu_history_deinit(struct cpu_history *history)
{
	free(history->recorded);
	vec_free(&history->parts);
	vec_free(&history->latest);
}

/* With its date, it chooses the same time on a later day. With a T, it needs no quotes. */
static void put_bound(struct buffer *out, const char *option, uint64_t time)
{
	buffer_put_text(out, option);
	put_clock(out, time, CLOCK_YEAR, CLOCK_HOUR - 1);
	buffer_put_byte(out, 'T');
	put_clock(out, time, CLOCK_HOUR, CLOCK_END);
}

void cpu_history_put_options(const struct cpu_history *history, struct buffer *out)
{
	uint64_t begin = time_slot_start(&history->slots, history->busiest.first);
	uint64_t end = time_slot_start(&history->slots, history->busiest.end);

	if (time_has_date(begin)) {
		put_bound(out, "--since ", begin);
		put_bound(out, " --until ", end);
		return;
	}
	buffer_put_text(out, "--time ");
	put_seconds(out, begin - history->start_time);
	buffer_put_byte(out, ',');
	put_seconds(out, end - history->start_time);
}
