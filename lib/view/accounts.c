#include "view/accounts.h"

#include "base/alloc.h"
#include "base/number.h"
#include "base/sort.h"
#include "view/labels.h"

/* A run's accounts begin and end about this close to its spans. */
#define EDGE_NS (25 * NS_PER_MS)

bool account_lies_between(const struct account_row *account, uint64_t first, uint64_t last)
{
	return account->begin_time + EDGE_NS >= first && account->end_time - EDGE_NS <= last;
}

/* Of two copies of an account, from overlapping inputs, the whole one comes first. */
static int by_container_and_time(const void *a, const void *b, void *context)
{
	const struct account_row *first = a;
	const struct account_row *second = b;

	(void)context;
	if (first->container != second->container)
		return compare_u64(first->container, second->container);
	if (first->begin_time != second->begin_time)
		return compare_u64(first->begin_time, second->begin_time);
	return compare_u64(first->is_partial, second->is_partial);
}

static bool *find_hosts_with_losses(const struct profile *profile)
{
	bool *has_losses = xcalloc(profile_count(profile, TABLE_HOST), sizeof(bool));

	for (row_id id = 1; id < profile_count(profile, TABLE_SPAN); id++) {
		const struct span_row *span = profile_span(profile, id);

		has_losses[span->host] |= span->lost_samples || span->throttles;
	}
	return has_losses;
}

/* The kernel tells the time of whole CPUs in steps of 10 ms. A clock on each of them, with all its
 * samples, tells it better. */
static bool is_of_use(const struct profile *profile, const struct account_row *account,
                      const bool *has_losses)
{
	const struct event_row *event = profile_event(profile, account->event);

	if (account->end_time <= account->begin_time)
		return false;
	return account->scope != ACCOUNT_CPUS || event->unit != UNIT_NANOSECONDS ||
	       event->was_cycles || event_has_one_mode(event) ||
	       has_losses[profile_container(profile, account->container)->host];
}

/* Sorts the accounts into the index. Returns the series of each container row's own. */
static struct account_series *list_series(const struct profile *profile,
                                          struct account_index *index)
{
	struct account_series *own = xcalloc(profile_count(profile, TABLE_CONTAINER), sizeof(*own));
	auto_free bool *has_losses = find_hosts_with_losses(profile);
	uint32_t kept = 0;

	for (row_id id = 1; id < profile_count(profile, TABLE_ACCOUNT); id++) {
		if (is_of_use(profile, profile_account(profile, id), has_losses))
			vec_push(&index->rows, *profile_account(profile, id));
	}
	vec_sort(&index->rows, by_container_and_time, NULL);
	vec_each(account, &index->rows) {
		struct account_series *series = &own[account->container];

		if (!series->end)
			series->first = series->hint = kept;
		else if (account->begin_time == index->rows.items[kept - 1].begin_time)
			continue;
		index->rows.items[kept++] = *account;
		series->end = kept;
	}
	index->rows.len = kept;
	return own;
}

void accounts_index(struct profile *profile)
{
	struct account_index *index = &profile->accounts;
	row_id count = profile_count(profile, TABLE_CONTAINER);

	account_index_deinit(index);

	auto_free struct account_series *own = list_series(profile, index);
	auto_free row_id *labels = labels_resolve(profile);
	auto_free row_id *outside = xcalloc(profile_count(profile, TABLE_HOST), sizeof(*outside));

	for (row_id group = 1; group < count; group++) {
		if (!profile_container(profile, group)->serial)
			outside[profile_container(profile, group)->host] = group;
	}
	index->of_container = xcalloc(count, sizeof(*own));
	index->of_run = xcalloc(count, sizeof(*own));
	for (row_id group = 1; group < count; group++) {
		row_id container = profile_label(profile, labels[group])->container;

		index->of_run[group] = own[outside[profile_container(profile, group)->host]];
		if (profile_container(profile, container)->serial)
			index->of_container[group] = own[container];
	}
}

static bool covers(const struct account_row *account, uint64_t time)
{
	return account->begin_time < time && time <= account->end_time;
}

/* The first that does not end before that time, or else the last. */
static uint32_t search(const struct account_row *rows, const struct account_series *series,
                       uint64_t time)
{
	uint32_t low = series->first;
	uint32_t high = series->end - 1;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (rows[middle].end_time < time)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const struct account_row *find(const struct profile *profile,
                                      struct account_series *of_group, const struct sample *sample)
{
	const struct account_row *rows = profile->accounts.rows.items;

	if (!profile->accounts.rows.len)
		return NULL;

	struct account_series *series = &of_group[profile_task(profile, sample->task)->container];

	if (!series->end)
		return NULL;
	if (!covers(&rows[series->hint], sample->time))
		series->hint = search(rows, series, sample->time);

	const struct account_row *account = &rows[series->hint];

	return covers(account, sample->time) && account->event == sample->event && account->weight
	               ? account
	               : NULL;
}

static const struct account_row *account_of_container(const struct profile *profile,
                                                      const struct sample *sample)
{
	return find(profile, profile->accounts.of_container, sample);
}

const struct account_row *account_of_run(const struct profile *profile, const struct sample *sample)
{
	return find(profile, profile->accounts.of_run, sample);
}

const struct account_row *account_of_sample(const struct profile *profile,
                                            const struct sample *sample)
{
	const struct account_row *account = account_of_container(profile, sample);

	return account ? account : account_of_run(profile, sample);
}

static double seconds_of_part(uint64_t ns, const struct account_row *account,
                              const struct sample *sample)
{
	return (double)ns * (double)sample->weight / ((double)account->weight * NS_PER_S);
}

double account_seconds(const struct account_row *account, const struct sample *sample)
{
	return seconds_of_part(account->cpu_ns, account, sample);
}

double sample_cpu_seconds(const struct profile *profile, const struct sample *sample)
{
	const struct event_row *event = profile_event(profile, sample->event);

	if (!event_is_time(event))
		return 0;

	/* An account has both modes, and a clock of one mode knows its own part. */
	const struct account_row *account =
		event_is_clock_of_one_mode(event) ? NULL : account_of_sample(profile, sample);

	/* What short threads ran unsampled was spent in code that no sample shows. */
	if (account)
		return seconds_of_part(account_sampled_ns(account), account, sample);
	if (event->unit == UNIT_NANOSECONDS)
		return (double)sample->weight / NS_PER_S;
	return event->frequency ? 1.0 / event->frequency : 0;
}

uint64_t sample_cpu_ns(const struct profile *profile, const struct sample *sample)
{
	double ns = sample_cpu_seconds(profile, sample) * NS_PER_S + 0.5;

	return ns < (double)INT64_MAX ? (uint64_t)ns : INT64_MAX;
}

bool accounts_cover_all_cpus(const struct profile *profile)
{
	vec_each(account, &profile->accounts.rows) {
		if (account->scope == ACCOUNT_CPUS && !account->is_partial)
			return true;
	}
	return false;
}
