#include "view/diff/diff_side.h"

#include "base/number.h"
#include "view/containers/containers.h"
#include "view/diff/diff_noise.h"
#include "view/summary.h"

#define HEAVIEST_SQUARE 0x1p62

/* A query sums weights, so it sums their squares if it is given these in their place. They are
 * scaled to fit, but none falls below its weight, so that each still passes the filter. */
static void query_squares(struct diff_side *side, double lightest, double heaviest_square)
{
	double unit = heaviest_square / HEAVIEST_SQUARE;

	unit = unit > lightest ? unit : lightest;
	side->squared = *side->profile;
	side->squared.samples = (struct sample_log){ 0 };
	for (struct sample_iter it = sample_log_iter(&side->profile->samples); sample_next(&it);) {
		struct sample sample = it.sample;

		if (!filter_passes(side->filter, &sample))
			continue;
		sample.weight =
			max_u64(sample.weight, (uint64_t)(sample_squared_weight(&sample) / unit));
		sample_log_append(&side->squared.samples, &sample);
	}
	query_init(&side->squares, &side->squared, side->filter, side->query.keys,
	           side->query.callers.options);
}

static void weigh_samples(struct diff_side *side)
{
	uint64_t lightest = UINT64_MAX;
	uint64_t heaviest = 0;
	double heaviest_square = 0;
	double squares = 0;

	for (struct sample_iter it = sample_log_iter(&side->profile->samples); sample_next(&it);) {
		if (!filter_passes(side->filter, &it.sample))
			continue;

		uint64_t weight = it.sample.weight / sample_count(&it.sample);
		double square = sample_squared_weight(&it.sample);

		lightest = min_u64(lightest, weight);
		heaviest = max_u64(heaviest, weight);
		heaviest_square = square > heaviest_square ? square : heaviest_square;
		squares += square;
	}
	side->effective_samples =
		effective_samples(side->total.weight, squares, (double)side->total.samples);
	if (lightest < heaviest)
		query_squares(side, (double)lightest, heaviest_square);
}

static void sum_containers(struct diff_side *side)
{
	struct containers containers;

	containers_init(&containers, &side->query, false, NO_HISTORY);
	vec_each(use, &containers.busy) {
		side->containers += use->total.samples > 0;
		cpu_time_add(&side->time, use->time);
	}
	containers_deinit(&containers);
	/* An account can be too coarse to show a moment that was sampled. */
	if (side->time.seconds <= 0)
		side->time.seconds = side->total.cpu_seconds;
}

/* A recording does not say that it is of a COMMAND. But only that, -p and -t follow threads to
 * their ends, and the last account then has the time between a last sample and an exit. */
static bool is_whole_command(const struct profile *profile, const struct filter *filter)
{
	const struct account_row *last = NULL;

	if (profile_count(profile, TABLE_HOST) != 2 || profile->is_incomplete ||
	    summary_traits(profile).of_any & (RUN_HAS_ONE_PROCESS | RUN_HAS_SEVERAL_TARGETS) ||
	    filter->first_time || filter->last_time != UINT64_MAX)
		return false;
	vec_each(account, &profile->accounts.rows) {
		if (account->scope == ACCOUNT_TARGET &&
		    (!last || account->end_time > last->end_time))
			last = account;
	}
	return last && last->missed_ns;
}

void diff_side_init(struct diff_side *side, const struct profile *profile,
                    const struct filter *filter, const key_list *keys, bool wants_children)
{
	*side = (struct diff_side){
		.profile = profile,
		.filter = filter,
		.length = summary_seconds_between(profile, filter->first_time, filter->last_time),
		.is_whole_command = is_whole_command(profile, filter),
	};
	query_init(&side->query, profile, filter, keys,
	           (struct stack_options){ .wants_children = wants_children });
	if (!side->query.tables.len)
		return;
	side->total = side->query.tables.items[0].total;
	weigh_samples(side);
	if (diff_side_has_time(side))
		sum_containers(side);
}

void diff_side_deinit(struct diff_side *side)
{
	query_deinit(&side->query);
	if (side->squares.profile)
		query_deinit(&side->squares);
	sample_log_deinit(&side->squared.samples);
}
