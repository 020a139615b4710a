#include "view/cpu_time.h"

#include <math.h>

#include "base/alloc.h"
#include "base/number.h"
#include "view/labels.h"

#define TOLERANCE 0.05
/* Every thread leaves up to a period unsampled, which is much of a very short run. */
#define MIN_MISSED_SECONDS 0.05
/* The kernel tells of a loss with the next sample, and so it may be in the next span. */
#define LOSS_DELAY_NS NS_PER_S
/* It stays throttled up to the next tick of the scheduler, which comes at 100 Hz or more. */
#define THROTTLE_SECONDS 0.01

static row_id host_of_group(const struct profile *profile, row_id group)
{
	return profile_container(profile, group)->host;
}

static row_id group_of_sample(const struct profile *profile, const struct sample *sample)
{
	return profile_task(profile, sample->task)->container;
}

/* How much of the time from `begin` to `end` lies between two others. */
static double ns_between(uint64_t begin, uint64_t end, uint64_t first, uint64_t last)
{
	begin = max_u64(begin, first);
	end = min_u64(end, last);
	return begin < end ? (double)(end - begin) : 0;
}

/* The part of an account's time that lies between two others. */
static double part_between(const struct account_row *account, uint64_t first, uint64_t last)
{
	double ns = ns_between(account->begin_time, account->end_time, first, last);

	return ns > 0 ? ns / (double)(account->end_time - account->begin_time) : 0;
}

/* For each host, what it lost of its samples in the timer's time. */
struct losses {
	double lost;
	double throttled_seconds;
	double samples;
	double seconds;
};

/* Returns whether there are any. */
static bool count_losses(const struct cpu_timer *timer, struct losses *losses)
{
	bool has_any = false;

	for (row_id id = 1; id < profile_count(timer->profile, TABLE_SPAN); id++) {
		const struct span_row *span = profile_span(timer->profile, id);

		if (span->end_time < timer->first_time ||
		    span->begin_time - min_u64(span->begin_time, LOSS_DELAY_NS) > timer->last_time)
			continue;
		losses[span->host].lost += (double)span->lost_samples;
		losses[span->host].throttled_seconds += span->throttles * THROTTLE_SECONDS;
		has_any |= span->lost_samples || span->throttles;
	}
	return has_any;
}

static void doubt_losses(struct cpu_timer *timer)
{
	const struct profile *profile = timer->profile;
	row_id hosts = profile_count(profile, TABLE_HOST);
	auto_free struct losses *losses = xcalloc(hosts, sizeof(*losses));

	if (!count_losses(timer, losses))
		return;
	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		row_id host = host_of_group(profile, group_of_sample(profile, &it.sample));

		if (it.sample.time < timer->first_time || it.sample.time > timer->last_time)
			continue;
		losses[host].samples++;
		losses[host].seconds += sample_cpu_seconds(profile, &it.sample);
	}
	for (row_id host = 0; host < hosts; host++) {
		if (losses[host].lost > TOLERANCE * losses[host].samples ||
		    losses[host].throttled_seconds > TOLERANCE * losses[host].seconds)
			timer->runs[host].doubts |=
				profile_host(profile, host)->traits & RUN_USES_PTRACE
					? DOUBT_BRIEF_RUNS
					: DOUBT_LOSSES;
	}
}

static void doubt_detachments(struct cpu_timer *timer)
{
	for (row_id id = 1; id < profile_count(timer->profile, TABLE_SPAN); id++) {
		const struct span_row *span = profile_span(timer->profile, id);

		/* A process that was not attached again is missing from all later spans. */
		if (span->detachments && span->begin_time <= timer->last_time)
			timer->runs[span->host].doubts |= DOUBT_DETACHED;
	}
}

/* For each host, the part of the timer's time that follows its last sample. */
struct tail {
	uint64_t last_sample_time;
	double ns;
	double whole_ns;
};

/* Spans are written before their samples, so a cut can leave time that only looks idle. */
static void doubt_cuts(struct cpu_timer *timer)
{
	const struct profile *profile = timer->profile;
	row_id hosts = profile_count(profile, TABLE_HOST);
	auto_free struct tail *tails = xcalloc(hosts, sizeof(*tails));

	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		row_id host = host_of_group(profile, group_of_sample(profile, &it.sample));

		tails[host].last_sample_time =
			max_u64(tails[host].last_sample_time, it.sample.time);
	}
	for (row_id id = 1; id < profile_count(profile, TABLE_SPAN); id++) {
		const struct span_row *span = profile_span(profile, id);
		struct tail *tail = &tails[span->host];

		tail->whole_ns += ns_between(span->begin_time, span->end_time, timer->first_time,
		                             timer->last_time);
		tail->ns += ns_between(span->begin_time, span->end_time,
		                       max_u64(timer->first_time, tail->last_sample_time),
		                       timer->last_time);
	}
	for (row_id host = 0; host < hosts; host++) {
		if (tails[host].ns > TOLERANCE * tails[host].whole_ns)
			timer->runs[host].doubts |= DOUBT_CUT;
	}
}

/* Lost samples look like missed ones, so they come first. */
static void doubt_short_threads(struct cpu_timer *timer)
{
	const struct profile *profile = timer->profile;

	vec_each(account, &profile->accounts.rows) {
		struct run_facts *run = &timer->runs[host_of_group(profile, account->container)];
		double part = part_between(account, timer->first_time, timer->last_time);

		if (account->scope != ACCOUNT_TARGET)
			continue;
		run->seconds += part * (double)account->cpu_ns / NS_PER_S;
		run->missed_seconds += part * (double)account->missed_ns / NS_PER_S;
		run->has_one_mode =
			event_is_clock_of_one_mode(profile_event(profile, account->event));
	}
	for (row_id host = 0; host < profile_count(profile, TABLE_HOST); host++) {
		struct run_facts *run = &timer->runs[host];

		if (!run->doubts && run->missed_seconds > MIN_MISSED_SECONDS &&
		    run->missed_seconds > TOLERANCE * run->seconds)
			run->doubts |= DOUBT_SHORT_THREADS;
	}
}

/* A rotated file lacks the earlier samples of its first accounts. At a run's start none is lacking,
 * however long before the first span the sampling began. */
static void find_ends(struct cpu_timer *timer)
{
	for (row_id host = 0; host < profile_count(timer->profile, TABLE_HOST); host++)
		timer->runs[host].begin_time = UINT64_MAX;
	for (row_id id = 1; id < profile_count(timer->profile, TABLE_SPAN); id++) {
		const struct span_row *span = profile_span(timer->profile, id);
		uint64_t *begin = &timer->runs[span->host].begin_time;
		uint64_t *end = &timer->runs[span->host].end_time;

		*end = max_u64(*end, span->end_time);
		*begin = span->begin_time <= profile_host(timer->profile, span->host)->start_time
		                 ? 0
		                 : min_u64(*begin, span->begin_time);
	}
}

/* Another tool's profile may have CPU time and no length. That time would count for the seconds of
 * the others. */
static void doubt_runs_without_length(struct cpu_timer *timer)
{
	const struct profile *profile = timer->profile;
	row_id hosts = profile_count(profile, TABLE_HOST);
	auto_free bool *has_length = xcalloc(hosts, sizeof(*has_length));

	for (row_id id = 1; id < profile_count(profile, TABLE_SPAN); id++) {
		const struct span_row *span = profile_span(profile, id);

		has_length[span->host] |= span->end_time > span->begin_time;
	}
	if (!memchr(has_length, true, hosts))
		return;
	for (row_id host = 0; host < hosts; host++)
		timer->runs[host].doubts |= has_length[host] ? 0 : DOUBT_NOT_TIME;
}

/* An account also has the time of tasks and code that have no sample, and so no row. */
static void find_split_containers(struct cpu_timer *timer, const struct filter *filter)
{
	const struct profile *profile = timer->profile;

	/* A target without a sample may be in any container. */
	for (row_id host = 1; host < profile_count(profile, TABLE_HOST); host++)
		timer->runs[host].is_mixed =
			profile_host(profile, host)->traits & RUN_HAS_SEVERAL_TARGETS;
	for (row_id task = 1; task < profile_count(profile, TABLE_TASK); task++) {
		const struct task_row *row = profile_task(profile, task);
		struct run_facts *run = &timer->runs[host_of_group(profile, row->container)];
		row_id label = timer->labels[row->container];

		timer->is_split[label] |= filter->chooses_parts || !filter->task_passes[task];
		run->is_split |= timer->is_split[label];
		/* Late in its exit a task has no number, and often no container. */
		if (!row->tid)
			continue;
		run->is_mixed |= run->label && run->label != label;
		run->label = label;
	}
}

void cpu_timer_init(struct cpu_timer *timer, const struct profile *profile,
                    const struct filter *filter, enum cpu_sum sum)
{
	*timer = (struct cpu_timer){
		.profile = profile,
		.sum = sum,
		.first_time = sum == SUM_OF_RUNS ? 0 : filter->first_time,
		.last_time = sum == SUM_OF_RUNS ? UINT64_MAX : filter->last_time,
		.labels = labels_resolve(profile),
		.is_split = xcalloc(profile_count(profile, TABLE_LABEL), sizeof(bool)),
		.runs = xcalloc(profile_count(profile, TABLE_HOST), sizeof(struct run_facts)),
	};
	find_ends(timer);
	find_split_containers(timer, filter);
	doubt_losses(timer);
	doubt_detachments(timer);
	doubt_short_threads(timer);
	/* The seconds of code are not divided by the recording's length. */
	if (sum == SUM_OF_CODE)
		return;
	if (profile->is_incomplete)
		doubt_cuts(timer);
	doubt_runs_without_length(timer);
}

void cpu_timer_deinit(struct cpu_timer *timer)
{
	free(timer->labels);
	free(timer->is_split);
	free(timer->runs);
}

bool cpu_timer_splits(const struct cpu_timer *timer, const struct account_row *account)
{
	if (account->scope == ACCOUNT_CONTAINER)
		return timer->is_split[timer->labels[account->container]];
	return timer->runs[host_of_group(timer->profile, account->container)].is_split;
}

/* Whether the sum that has a container's samples has all that an account is of, time aside. */
static bool has_all_tasks(const struct cpu_timer *timer, const struct account_row *account,
                          const struct run_facts *run, row_id label)
{
	if (account->is_partial || timer->sum == SUM_OF_CODE)
		return false;
	if (timer->sum == SUM_OF_RUNS)
		return true;
	return !timer->is_split[label] && (account->scope == ACCOUNT_CONTAINER ||
	                                   (account->scope == ACCOUNT_TARGET && !run->is_mixed));
}

static bool has_all_time(const struct cpu_timer *timer, const struct account_row *account,
                         const struct run_facts *run)
{
	return account_lies_between(account, max_u64(timer->first_time, run->begin_time),
	                            timer->last_time);
}

static void add_seconds(struct cpu_time *time, double seconds, double at_stake, unsigned doubts)
{
	cpu_time_add(time, (struct cpu_time){ seconds, doubts ? at_stake : 0, doubts });
}

static unsigned doubts_of_part(const struct event_row *event, const struct account_row *account,
                               const struct run_facts *run)
{
	if (!event_is_time(event))
		return DOUBT_NOT_TIME;
	if (!account)
		return run->doubts | (event_counted_cycles(event) ? DOUBT_BARE_CYCLES : 0);
	return run->doubts | (event_has_one_mode(event) ? DOUBT_ONE_MODE : 0) |
	       (account->is_rough ? DOUBT_EXITS : 0);
}

static const struct account_row *choose_account(const struct cpu_timer *timer,
                                                const struct sample *sample)
{
	const struct account_row *account =
		timer->sum == SUM_OF_RUNS ? account_of_run(timer->profile, sample) : NULL;

	return account && !account->is_partial ? account
	                                       : account_of_sample(timer->profile, sample);
}

void cpu_timer_add_sample(const struct cpu_timer *timer, const struct sample *sample,
                          struct cpu_time *time)
{
	const struct profile *profile = timer->profile;
	const struct event_row *event = profile_event(profile, sample->event);
	row_id group = group_of_sample(profile, sample);
	const struct run_facts *run = &timer->runs[host_of_group(profile, group)];
	const struct account_row *account = choose_account(timer, sample);
	double seconds = account ? account_seconds(account, sample) : 0;

	if (account && has_all_tasks(timer, account, run, timer->labels[group]) &&
	    has_all_time(timer, account, run)) {
		add_seconds(time, seconds, seconds,
		            (run->doubts & DOUBT_CUT) | (account->is_rough ? DOUBT_EXITS : 0));
		return;
	}

	double own = sample_cpu_seconds(profile, sample);
	unsigned doubts = doubts_of_part(event, account, run);

	/* The time in a function is all in one mode, and that mode's clock has it right. */
	if (timer->sum == SUM_OF_CODE && event->unit == UNIT_NANOSECONDS && !event->was_cycles)
		doubts &= ~(unsigned)DOUBT_ONE_MODE;
	/* Nothing tells how much time such a sample stands for. */
	if (!account)
		seconds = event_is_time(event) ? own : INFINITY;
	add_seconds(time, own, seconds, doubts);
}

/* A run's time counts once: by its own accounts if they are whole, and else by its containers'. */
static bool is_counted_elsewhere(const struct cpu_timer *timer, const struct account_row *account)
{
	const struct account_index *index = &timer->profile->accounts;
	const struct account_series *run = &index->of_run[account->container];

	if (timer->sum == SUM_OF_RUNS)
		return account->scope == ACCOUNT_CONTAINER && run->end &&
		       !index->rows.items[run->first].is_partial;

	row_id label = timer->runs[host_of_group(timer->profile, account->container)].label;

	return account->scope != ACCOUNT_CONTAINER &&
	       index->of_container[profile_label(timer->profile, label)->container].end;
}

struct cpu_time cpu_timer_unsampled(const struct cpu_timer *timer,
                                    const struct account_row *account, row_id *ret_label)
{
	const struct run_facts *run =
		&timer->runs[host_of_group(timer->profile, account->container)];
	uint64_t first = max_u64(timer->first_time, run->begin_time);
	uint64_t last = min_u64(timer->last_time, account->is_cut ? run->end_time : UINT64_MAX);
	double seconds = (double)account->cpu_ns / NS_PER_S;
	struct cpu_time time = { 0 };

	*ret_label = account->scope == ACCOUNT_CONTAINER ? timer->labels[account->container]
	                                                 : run->label;
	if (account->weight || is_counted_elsewhere(timer, account) ||
	    !has_all_tasks(timer, account, run, *ret_label))
		return time;
	seconds *=
		account_lies_between(account, first, last) ? 1 : part_between(account, first, last);
	add_seconds(&time, seconds, seconds, account->is_rough ? DOUBT_EXITS : 0);
	return time;
}

/* Two clocks in one run measure the same time twice, so only events of one name count. */
static struct cpu_time sum_namesakes(const struct profile *profile, const struct cpu_time *of_event)
{
	struct cpu_time time = { 0 };
	string_id counted = 0;

	for (row_id id = 1; id < profile_count(profile, TABLE_EVENT); id++) {
		if (time.seconds > 0 && profile_event(profile, id)->name != counted)
			continue;
		if (time.seconds == 0)
			time = (struct cpu_time){ 0 };
		counted = profile_event(profile, id)->name;
		cpu_time_add(&time, of_event[id]);
	}
	return time;
}

struct cpu_time cpu_time_of_runs(const struct profile *profile, const struct filter *filter)
{
	auto_free struct cpu_time *of_event =
		xcalloc(profile_count(profile, TABLE_EVENT), sizeof(*of_event));
	struct cpu_timer timer;
	row_id label;

	cpu_timer_init(&timer, profile, filter, SUM_OF_RUNS);
	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);)
		cpu_timer_add_sample(&timer, &it.sample, &of_event[it.sample.event]);
	vec_each(account, &profile->accounts.rows)
		cpu_time_add(&of_event[account->event],
		             cpu_timer_unsampled(&timer, account, &label));
	cpu_timer_deinit(&timer);
	return sum_namesakes(profile, of_event);
}

struct cpu_time cpu_time_of_code(const struct profile *profile, const struct filter *filter)
{
	struct cpu_time time = { 0 };
	struct cpu_timer timer;

	cpu_timer_init(&timer, profile, filter, SUM_OF_CODE);
	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		if (filter_passes(filter, &it.sample) &&
		    event_is_time(profile_event(profile, it.sample.event)))
			cpu_timer_add_sample(&timer, &it.sample, &time);
	}
	cpu_timer_deinit(&timer);
	return time;
}

struct missed_time cpu_time_missed(const struct profile *profile, const struct filter *filter)
{
	struct missed_time missed = { 0 };
	struct cpu_timer timer;

	if (filter->off_cpu)
		return missed;
	cpu_timer_init(&timer, profile, filter, SUM_OF_CODE);
	for (row_id host = 0; host < profile_count(profile, TABLE_HOST); host++) {
		const struct run_facts *run = &timer.runs[host];

		if (!(run->doubts & DOUBT_SHORT_THREADS))
			continue;
		missed.seconds += run->missed_seconds;
		missed.used_seconds += run->seconds;
		missed.is_estimate |= run->has_one_mode;
	}
	cpu_timer_deinit(&timer);
	return missed;
}

static bool is_doubted(struct cpu_time time)
{
	return time.doubted_seconds > TOLERANCE * time.seconds;
}

bool cpu_time_is_known(struct cpu_time time)
{
	return time.seconds > 0 && !(is_doubted(time) && (time.doubts & DOUBT_NOT_TIME));
}

bool cpu_time_is_estimate(struct cpu_time time)
{
	return cpu_time_is_known(time) && is_doubted(time);
}

const char *cpu_time_mark(struct cpu_time time)
{
	return cpu_time_is_estimate(time) ? ESTIMATE_MARK : "";
}
