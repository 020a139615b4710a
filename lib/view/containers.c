#include "view/containers.h"

#include "base/alloc.h"
#include "base/number.h"
#include "base/sort.h"
#include "view/labels.h"
#include "view/summary.h"

struct identity {
	string_id name;
	string_id runtime_id;
	uint32_t cid;
};

/* A function in a container. It is told by its name, else by its bounds, else by one address. */
struct spot {
	uint32_t use;
	uint32_t is_kernel;
	string_id name;
	row_id function;
	row_id frame;
};

/* Where the latest sample in a frame counted. */
struct shortcut {
	uint32_t use;
	uint32_t spot; /* 0 before the first */
};

struct census {
	const struct query *query;
	container_list uses;
	uint32_t *use_of_group;
	struct tally spots;
	struct shortcut *shortcuts;
	VEC(row_id) frame_of_spot;
};

static void list_containers(struct census *census)
{
	const struct profile *profile = census->query->profile;
	row_id count = profile_count(profile, TABLE_CONTAINER);
	struct row_set identities;

	row_set_init(&identities, sizeof(struct identity));
	vec_push(&census->uses, (struct container_use){ 0 });
	census->use_of_group = xcalloc(count, sizeof(uint32_t));
	for (row_id group = 0; group < count; group++) {
		row_id label = census->query->labels[group];
		const struct label_row *row = profile_label(profile, label);
		struct identity identity = { row->name, row->runtime_id, row->cid };
		uint32_t use = row_set_add(&identities, &identity);

		if (use == census->uses.len)
			vec_push(&census->uses, (struct container_use){ 0 });
		if (label_is_newer(profile, label, census->uses.items[use].label))
			census->uses.items[use].label = label;
		census->use_of_group[group] = use;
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

static uint32_t find_spot(struct census *census, uint32_t use, row_id frame)
{
	const struct profile *profile = census->query->profile;
	row_id function = profile_frame(profile, frame)->function;
	string_id name = profile_function(profile, function)->name;
	struct spot spot = {
		.use = use,
		.is_kernel = frame_is_kernel(profile, frame),
		.name = name,
		.function = name ? 0 : function,
		.frame = function ? 0 : frame,
	};
	uint32_t index = tally_add(&census->spots, &spot, (struct amount){ 0 });

	if (census->frame_of_spot.len < census->spots.amounts.len)
		vec_push(&census->frame_of_spot, frame);
	return index;
}

static void count_sample(struct census *census, const struct sample *sample)
{
	const struct profile *profile = census->query->profile;
	row_id frame = filter_frame_of(census->query->filter, sample);
	uint32_t use = census->use_of_group[profile_task(profile, sample->task)->container];
	struct shortcut *shortcut = &census->shortcuts[frame];
	struct amount amount = amount_of_sample(profile, sample);

	if (sample->state == STATE_BLOCKED)
		census->uses.items[use].blocked_seconds += amount_seconds(amount);
	if (sample->state == STATE_RUNNABLE)
		census->uses.items[use].runnable_seconds += amount_seconds(amount);
	if (!shortcut->spot || shortcut->use != use)
		*shortcut = (struct shortcut){ use, find_spot(census, use, frame) };
	amount_add(&census->spots.amounts.items[shortcut->spot], amount);
}

static void count_samples(struct census *census)
{
	const struct query *query = census->query;
	string_id event = counted_event(query);

	for (struct sample_iter it = sample_log_iter(&query->profile->samples); sample_next(&it);) {
		if (filter_passes(query->filter, &it.sample) &&
		    profile_event(query->profile, it.sample.event)->name == event)
			count_sample(census, &it.sample);
	}
}

static void sum_spots(struct census *census)
{
	for (uint32_t i = 0; i < census->frame_of_spot.len; i++) {
		const struct spot *spot = row_set_at(&census->spots.keys, i);
		struct amount amount = census->spots.amounts.items[i];
		struct container_use *use = &census->uses.items[spot->use];

		amount_add(&use->total, amount);
		if (spot->is_kernel)
			amount_add(&use->kernel, amount);
		if (amount_compare(amount, use->hottest) > 0) {
			use->hottest = amount;
			use->hottest_frame = census->frame_of_spot.items[i];
		}
	}
}

static void sum_throttling(struct census *census)
{
	const struct query *query = census->query;

	for (row_id id = 1; id < profile_count(query->profile, TABLE_USAGE); id++) {
		const struct usage_row *row = profile_usage(query->profile, id);
		row_id label = query->labels[row->container];
		struct container_use *use =
			&census->uses.items[census->use_of_group[row->container]];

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
	struct census census = { .query = query };
	container_list busy = { 0 };

	tally_init(&census.spots, sizeof(struct spot));
	vec_push(&census.frame_of_spot, 0);
	census.shortcuts =
		xcalloc(profile_count(query->profile, TABLE_FRAME), sizeof(struct shortcut));
	list_containers(&census);
	count_samples(&census);
	sum_spots(&census);
	sum_throttling(&census);
	vec_each(use, &census.uses) {
		use->cores = seconds > 0 ? use->total.cpu_seconds / seconds : 0;
		if (use->total.samples)
			vec_push(&busy, *use);
	}
	vec_sort(&busy, busiest_first, NULL);
	vec_free(&census.uses);
	free(census.use_of_group);
	free(census.shortcuts);
	tally_deinit(&census.spots);
	vec_free(&census.frame_of_spot);
	return busy;
}
