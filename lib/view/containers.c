/* A profile has a container row for each cgroup of each run, so the rows are first mapped to the
 * containers that a user would tell apart; a `use` is an index into those. One pass over the
 * samples then sums them by container and function, which gives the totals, the kernel's share
 * and the hottest function. CPU time is summed by cpu_time.h, and throttling comes from the usage
 * rows. */
#include "view/containers.h"

#include "base/alloc.h"
#include "base/number.h"
#include "base/sort.h"
#include "view/labels.h"
#include "view/summary.h"

/* A cgroup is read this often, so one that is removed takes up to so much of its account along. */
#define READING_SECONDS 0.25

struct identity {
	string_id name;
	string_id runtime_id;
	uint32_t cid;
};

/* A function in a container. It is told by its name, else by its bounds, else by one address. */
struct function_key {
	uint32_t use;
	uint32_t is_kernel;
	string_id name;
	row_id function;
	row_id frame;
};

/* Where the latest sample in a frame counted. */
struct hint {
	uint32_t use;
	uint32_t key; /* 0 before the first */
};

struct counter {
	const struct query *query;
	struct cpu_timer timer;
	container_list uses;
	uint32_t *use_of_group;
	struct tally functions;
	struct hint *hints;
	VEC(row_id) frame_of_key;
};

static void list_containers(struct counter *counter)
{
	const struct profile *profile = counter->query->profile;
	row_id count = profile_count(profile, TABLE_CONTAINER);
	struct row_set identities;

	row_set_init(&identities, sizeof(struct identity));
	vec_push(&counter->uses, (struct container_use){ 0 });
	counter->use_of_group = xcalloc(count, sizeof(uint32_t));
	for (row_id group = 0; group < count; group++) {
		row_id label = counter->query->labels[group];
		const struct label_row *row = profile_label(profile, label);
		struct identity identity = { row->name, row->runtime_id, row->cid };
		uint32_t use = row_set_add(&identities, &identity);

		if (use == counter->uses.len)
			vec_push(&counter->uses, (struct container_use){ 0 });
		if (label_is_newer(profile, label, counter->uses.items[use].label))
			counter->uses.items[use].label = label;
		counter->use_of_group[group] = use;
	}
	row_set_deinit(&identities);
}

static string_id counted_event(const struct query *query)
{
	row_id event = query->tables.len ? query->tables.items[0].event : 0;

	vec_each(table, &query->tables) {
		if (table->total.cpu_seconds > 0)
			return profile_event(query->profile, table->event)->name;
	}
	return profile_event(query->profile, event)->name;
}

static uint32_t find_key(struct counter *counter, uint32_t use, row_id frame)
{
	const struct profile *profile = counter->query->profile;
	row_id function = profile_frame(profile, frame)->function;
	string_id name = profile_function(profile, function)->name;
	struct function_key key = {
		.use = use,
		.is_kernel = frame_is_kernel(profile, frame),
		.name = name,
		.function = name ? 0 : function,
		.frame = function ? 0 : frame,
	};
	uint32_t index = tally_add(&counter->functions, &key, (struct amount){ 0 });

	if (counter->frame_of_key.len < counter->functions.amounts.len)
		vec_push(&counter->frame_of_key, frame);
	return index;
}

static void count_sample(struct counter *counter, const struct sample *sample)
{
	const struct profile *profile = counter->query->profile;
	row_id frame = filter_frame_of(counter->query->filter, sample);
	uint32_t use = counter->use_of_group[profile_task(profile, sample->task)->container];
	struct hint *hint = &counter->hints[frame];
	struct amount amount = amount_of_sample(profile, sample);

	cpu_timer_add_sample(&counter->timer, sample, &counter->uses.items[use].time);
	if (sample->state == STATE_BLOCKED)
		counter->uses.items[use].blocked_seconds += amount_seconds(amount);
	if (sample->state == STATE_RUNNABLE)
		counter->uses.items[use].runnable_seconds += amount_seconds(amount);
	if (!hint->key || hint->use != use)
		*hint = (struct hint){ use, find_key(counter, use, frame) };
	amount_add(&counter->functions.amounts.items[hint->key], amount);
}

static void count_samples(struct counter *counter, string_id event)
{
	const struct query *query = counter->query;

	for (struct sample_iter it = sample_log_iter(&query->profile->samples); sample_next(&it);) {
		if (filter_passes(query->filter, &it.sample) &&
		    profile_event(query->profile, it.sample.event)->name == event)
			count_sample(counter, &it.sample);
	}
}

static void count_unsampled_time(struct counter *counter, string_id event)
{
	const struct profile *profile = counter->query->profile;

	vec_each(account, &profile->accounts.rows) {
		row_id label;
		struct cpu_time time = cpu_timer_unsampled(&counter->timer, account, &label);
		uint32_t use = counter->use_of_group[profile_label(profile, label)->container];

		if (profile_event(profile, account->event)->name == event)
			cpu_time_add(&counter->uses.items[use].time, time);
	}
}

/* Samples tell of a container's last moments only if their event measures time. */
static void doubt_last_moments(const struct profile *profile, struct container_use *use)
{
	if (use->total.cpu_seconds == 0 && profile_label(profile, use->label)->has_exited)
		cpu_time_add(&use->time, (struct cpu_time){ 0, READING_SECONDS, DOUBT_NOT_TIME });
}

static void sum_functions(struct counter *counter)
{
	for (uint32_t i = 0; i < counter->frame_of_key.len; i++) {
		const struct function_key *key = row_set_at(&counter->functions.keys, i);
		struct amount amount = counter->functions.amounts.items[i];
		struct container_use *use = &counter->uses.items[key->use];

		amount_add(&use->total, amount);
		if (key->is_kernel)
			amount_add(&use->kernel, amount);
		if (amount_compare(amount, use->hottest) > 0) {
			use->hottest = amount;
			use->hottest_frame = counter->frame_of_key.items[i];
		}
	}
}

static void sum_throttling(struct counter *counter)
{
	const struct query *query = counter->query;

	for (row_id id = 1; id < profile_count(query->profile, TABLE_USAGE); id++) {
		const struct usage_row *row = profile_usage(query->profile, id);
		row_id label = query->labels[row->container];
		struct container_use *use =
			&counter->uses.items[counter->use_of_group[row->container]];

		/* The limit of a part is not that of the whole. */
		if (profile_label(query->profile, label)->container != row->container)
			continue;
		if (row->time < query->filter->first_time || row->time > query->filter->last_time)
			continue;
		use->periods += (double)row->periods;
		use->throttled_periods += (double)min_u64(row->throttled_periods, row->periods);
	}
}

static int busiest_first(const void *a, const void *b, void *context)
{
	const struct container_use *first = a;
	const struct container_use *second = b;

	(void)context;
	if (first->cores != second->cores)
		return first->cores > second->cores ? -1 : 1;
	return amount_compare(second->total, first->total);
}

container_list containers_of(const struct query *query)
{
	double seconds = summary_seconds_between(query->profile, query->filter->first_time,
	                                         query->filter->last_time);
	struct counter counter = { .query = query };
	container_list busy = { 0 };

	tally_init(&counter.functions, sizeof(struct function_key));
	vec_push(&counter.frame_of_key, 0);
	counter.hints = xcalloc(profile_count(query->profile, TABLE_FRAME), sizeof(struct hint));
	list_containers(&counter);
	cpu_timer_init(&counter.timer, query->profile, query->filter, SUM_OF_CONTAINERS);
	count_samples(&counter, counted_event(query));
	count_unsampled_time(&counter, counted_event(query));
	cpu_timer_deinit(&counter.timer);
	sum_functions(&counter);
	sum_throttling(&counter);
	vec_each(use, &counter.uses) {
		doubt_last_moments(query->profile, use);
		if (seconds > 0 && cpu_time_is_known(use->time))
			use->cores = use->time.seconds / seconds;
		if (use->total.samples)
			vec_push(&busy, *use);
	}
	vec_sort(&busy, busiest_first, NULL);
	vec_free(&counter.uses);
	free(counter.use_of_group);
	free(counter.hints);
	tally_deinit(&counter.functions);
	vec_free(&counter.frame_of_key);
	return busy;
}

void container_put_cores(const struct container_use *use, struct buffer *out)
{
	if (use->cores > 0)
		buffer_printf(out, "%s%.2f", cpu_time_mark(use->time), use->cores);
	else
		buffer_put_byte(out, '-');
}
