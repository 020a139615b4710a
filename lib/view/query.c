/* Many rows of a profile show the same names: every address in one function, or one command in
 * many processes. Comparing names for each sample would be slow. So a row is named once, when a
 * sample first refers to it, and the first row with those names becomes the representative of
 * all that share them. A sample's group is then a key of a few representatives, and costs one
 * look-up. */
#include "view/query.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/sort.h"
#include "view/branches.h"
#include "view/labels.h"
#include "view/time_slots.h"

/* The representatives for the rows of one table. */
struct representatives {
	const struct query *query;
	enum key_source source;
	row_id *of_row;      /* the representative plus one; 0 before the row is named */
	const row_id *alike; /* for each row, one that has the same labels; or NULL */
	struct string_set names;
	VEC(row_id) of_name;
	struct buffer name;
};

static void representatives_init(struct representatives *set, const struct query *query,
                                 enum key_source source, enum table table)
{
	*set = (struct representatives){
		.query = query,
		.source = source,
		.of_row = xcalloc(profile_count(query->profile, table), sizeof(row_id)),
	};
	string_set_init(&set->names);
	vec_push(&set->of_name, 0);
}

static void representatives_deinit(struct representatives *set)
{
	free(set->of_row);
	string_set_deinit(&set->names);
	vec_free(&set->of_name);
	buffer_deinit(&set->name);
}

static void put_length(struct buffer *out, size_t len)
{
	buffer_put_byte(out, ' ');
	for (; len; len /= 10)
		buffer_put_byte(out, (uint8_t)('0' + len % 10));
	buffer_put_byte(out, ' ');
}

/* Each label is followed by its length, so that no two lists of labels read the same. */
static const char *joined_labels(struct representatives *set, row_id id)
{
	const struct query *query = set->query;

	set->name.len = 0;
	if (set->source == SOURCE_EVENT)
		name_event(query->profile, id, &set->name);
	vec_each(key, query->keys) {
		size_t start = set->name.len;

		if ((*key)->source != set->source)
			continue;
		sort_key_label(*key, query->profile, id, &set->name);
		if ((*key)->identity)
			(*key)->identity(query->profile, id, &set->name);
		put_length(&set->name, set->name.len - start);
	}
	return buffer_text(&set->name);
}

static void choose_representative(struct representatives *set, row_id id)
{
	row_id alike = set->alike ? set->alike[id] : id;

	if (!set->of_row[alike]) {
		uint32_t name = string_set_add(&set->names, joined_labels(set, id));

		if (name == set->of_name.len)
			vec_push(&set->of_name, id);
		set->of_row[alike] = set->of_name.items[name] + 1;
	}
	set->of_row[id] = set->of_row[alike];
}

static inline row_id representative(struct representatives *set, row_id id)
{
	if (!set->of_row[id])
		choose_representative(set, id);
	return set->of_row[id] - 1;
}

static bool groups_by(const key_list *keys, enum key_source source)
{
	vec_each(key, keys) {
		if ((*key)->source == source)
			return true;
	}
	return false;
}

static void count_callers(struct query *query, struct representatives *frames, const row_id *alike,
                          const struct tally *traces, struct tally *groups)
{
	row_id count = profile_count(query->profile, TABLE_FRAME);
	auto_free row_id *representatives = xcalloc(count, sizeof(*representatives));

	for (row_id frame = 0; frame < count; frame++)
		representatives[frame] = representative(frames, frame);
	callers_count(&query->callers, query->profile, traces, representatives, alike, groups);
}

static void tally_samples(struct query *query, const struct filter *filter, struct tally *groups)
{
	const struct profile *profile = query->profile;
	bool by_cpu = groups_by(query->keys, SOURCE_CPU);
	bool by_source = groups_by(query->keys, SOURCE_FROM);
	bool by_state = groups_by(query->keys, SOURCE_STATE);
	bool by_reason = groups_by(query->keys, SOURCE_REASON);
	bool by_time = groups_by(query->keys, SOURCE_TIME);
	bool needs_stacks = query->callers.options.wants_children || query->callers.options.tree;
	auto_free uint32_t *hints = xcalloc(profile_count(profile, TABLE_FRAME), sizeof(*hints));
	auto_free row_id *alike_frames = frames_first_alike(profile);
	auto_free row_id *alike_stacks = NULL;
	struct tally traces;
	struct representatives events;
	struct representatives labels;
	struct representatives tasks;
	struct representatives frames;
	struct representatives sources;

	tally_init(&traces, sizeof(struct group_trace));
	representatives_init(&events, query, SOURCE_EVENT, TABLE_EVENT);
	representatives_init(&labels, query, SOURCE_LABEL, TABLE_LABEL);
	representatives_init(&tasks, query, SOURCE_TASK, TABLE_TASK);
	representatives_init(&frames, query, SOURCE_FRAME, TABLE_FRAME);
	representatives_init(&sources, query, SOURCE_FROM, TABLE_FRAME);
	if (!sort_keys_have(query->keys, "srcline") && !sort_keys_have(query->keys, "addr"))
		frames.alike = alike_frames;
	/* Stacks that differ only in addresses within their functions read the same. That is about
	 * half of all stacks, and joining them first halves the walking. */
	if (needs_stacks && frames.alike)
		alike_stacks = stacks_first_alike(profile, frames.alike);
	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		const struct sample *sample = &it.sample;

		if (!filter_passes(filter, sample))
			continue;
		if (query->counts_calls && !branch_enters_function(profile, sample))
			continue;

		struct amount amount = amount_of_sample(profile, sample);
		row_id frame = query->counts_calls ? edge_of(profile, sample).to
		                                   : filter_frame_of(filter, sample);
		row_id source = by_source ? branch_source(profile, sample) : 0;
		row_id label = query->labels[profile_task(profile, sample->task)->container];
		row_id slot = by_time ? time_slot_of(&profile->slots, sample->time) : 0;
		struct group_trace
			trace = { .stack = sample->stack,
			          .is_cut = stack_is_cut(sample),
			          .ids = {
					  [SOURCE_EVENT] = representative(&events, sample->event),
					  [SOURCE_LABEL] = representative(&labels, label),
					  [SOURCE_TASK] = representative(&tasks, sample->task),
					  [SOURCE_FRAME] = representative(&frames, frame),
					  [SOURCE_FROM] = representative(&sources, source),
					  [SOURCE_CPU] = by_cpu ? sample->cpu : 0,
					  [SOURCE_STATE] = by_state ? sample->state : 0,
					  [SOURCE_REASON] = by_reason ? sample->reason : 0,
					  [SOURCE_TIME] = slot,
				  } };

		tally_add_hinted(groups, trace.ids, SOURCE_COUNT, amount, &hints[frame]);
		if (alike_stacks)
			trace.stack = alike_stacks[trace.stack];
		if (needs_stacks)
			tally_add(&traces, &trace, amount);
		query->stacks[stack_kind_of(sample)] += amount.samples;
		query->frame_samples[frame] += amount.samples;
		query->samples += amount.samples;
	}
	if (needs_stacks)
		count_callers(query, &frames, alike_frames, &traces, groups);
	tally_deinit(&traces);
	representatives_deinit(&events);
	representatives_deinit(&labels);
	representatives_deinit(&tasks);
	representatives_deinit(&frames);
	representatives_deinit(&sources);
}

static int heaviest_first(const void *a, const void *b, void *context)
{
	const struct query_row *first = a;
	const struct query_row *second = b;

	(void)context;

	int order = amount_compare(second->children, first->children);

	/* A caller and its only callee have the same total. The one with less time of its own is
	 * the caller. */
	return order ? order : amount_compare(first->amount, second->amount);
}

static void finish_table(struct query_table *table)
{
	vec_each(row, &table->rows) {
		row->percent = amount_percent(row->amount, table->total);
		row->max_seconds = (double)row->children.longest_wait / NS_PER_S;
		row->children_percent = amount_percent(row->children, table->total);
	}
	vec_sort(&table->rows, heaviest_first, NULL);
}

static void make_tables(struct query *query, const struct tally *groups)
{
	row_id event_count = profile_count(query->profile, TABLE_EVENT);
	auto_free struct query_table *tables = xcalloc(event_count, sizeof(*tables));

	for (uint32_t i = 0; i < groups->amounts.len; i++) {
		struct query_row row = { .amount = groups->amounts.items[i] };

		row.children = row.amount;
		if (i < query->callers.of_group.len) {
			row.children = query->callers.of_group.items[i].children;
			row.tails = &query->callers.of_group.items[i].tails;
		}
		if (!row.children.samples)
			continue;
		memcpy(row.ids, row_set_at(&groups->keys, i), sizeof(row.ids));

		struct query_table *table = &tables[row.ids[SOURCE_EVENT]];

		amount_add(&table->total, row.amount);
		vec_push(&table->rows, row);
	}
	for (row_id event = 0; event < event_count; event++) {
		if (!tables[event].rows.len)
			continue;
		tables[event].event = event;
		finish_table(&tables[event]);
		vec_push(&query->tables, tables[event]);
	}
}

static void run_query(struct query *query, const struct profile *profile,
                      const struct filter *filter, const key_list *keys,
                      struct stack_options options, bool counts_calls)
{
	struct tally groups;

	*query = (struct query){
		.profile = profile,
		.filter = filter,
		.keys = keys,
		.counts_calls = counts_calls,
		.labels = labels_resolve(profile),
		.frame_samples = xcalloc(profile_count(profile, TABLE_FRAME), sizeof(uint64_t)),
	};
	callers_init(&query->callers, options);
	tally_init(&groups, SOURCE_COUNT * sizeof(row_id));
	tally_samples(query, filter, &groups);
	make_tables(query, &groups);
	tally_deinit(&groups);
}

void query_init(struct query *query, const struct profile *profile, const struct filter *filter,
                const key_list *keys, struct stack_options options)
{
	struct error never;

	run_query(query, profile, filter, keys, options, false);
	if (!profile_is_branches(profile) ||
	    sort_keys_parse(SORT_KEYS_CALLS, &query->call_keys, &never) < 0)
		return;
	query->calls = xcalloc(1, sizeof(*query->calls));
	run_query(query->calls, profile, filter, &query->call_keys, (struct stack_options){ 0 },
	          true);
}

static int earliest_first(const void *a, const void *b, void *context)
{
	const struct query_row *first = a;
	const struct query_row *second = b;

	(void)context;
	return compare_u64(first->ids[SOURCE_TIME], second->ids[SOURCE_TIME]);
}

void query_order_by_time(struct query *query, double percent_limit)
{
	vec_each(table, &query->tables) {
		size_t count = 0;

		vec_each(row, &table->rows)
			count += row->children_percent >= percent_limit;
		sort_items(table->rows.items, count, sizeof(struct query_row), earliest_first,
		           NULL);
	}
}

static void release_results(struct query *query)
{
	vec_each(table, &query->tables)
		vec_free(&table->rows);
	vec_free(&query->tables);
	callers_deinit(&query->callers);
	free(query->labels);
	free(query->frame_samples);
}

void query_deinit(struct query *query)
{
	if (query->calls)
		release_results(query->calls);
	free(query->calls);
	vec_free(&query->call_keys);
	release_results(query);
}
