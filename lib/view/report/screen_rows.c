#include "view/report/screen_rows.h"

#include <inttypes.h>

#include "base/number.h"
#include "view/containers/code_owner.h"
#include "view/report/report_parts.h"

/* A row hands its time on if one callee has this much of it. Smaller rows do not fill a screen. */
#define HANDED_ON 0.97
#define MIN_FOLDED_PERCENT 10
#define MAX_CALLEES_TRIED 64
/* A caller of less of an address's time than this is named with "mostly", or not at all. */
#define ONLY_CALLER 0.9
#define MAIN_CALLER 0.5

static bool is_same_function(const struct profile *profile, row_id first, row_id second)
{
	const struct frame_row *one = profile_frame(profile, first);
	const struct frame_row *other = profile_frame(profile, second);

	return first == second ||
	       (one->function && one->function == other->function && one->image == other->image);
}

static bool differ_only_in_code(const struct query_row *first, const struct query_row *second)
{
	for (size_t source = 0; source < SOURCE_COUNT; source++) {
		if (source != SOURCE_FRAME && first->ids[source] != second->ids[source])
			return false;
	}
	return true;
}

/* For each function, the first stack that ends with it. The caller frees the array. */
static row_id *first_stacks(const struct profile *profile)
{
	row_id *firsts = xcalloc(profile_count(profile, TABLE_FUNCTION), sizeof(*firsts));

	for (row_id id = profile_count(profile, TABLE_STACK); id-- > 1;)
		firsts[profile_frame(profile, profile_stack(profile, id)->frame)->function] = id;
	firsts[0] = 0;
	return firsts;
}

static bool calls(const struct profile *profile, const row_id *firsts, row_id caller, row_id callee)
{
	row_id id =
		profile_stack(profile, firsts[profile_frame(profile, callee)->function])->parent;

	for (; id; id = profile_stack(profile, id)->parent) {
		if (is_same_function(profile, profile_stack(profile, id)->frame, caller))
			return true;
	}
	return false;
}

static bool is_users_function(const struct profile *profile, row_id frame)
{
	return frame_is_named(profile, frame) && code_owner_of(profile, frame) == OWNER_USER;
}

/* The user's last function before a library stays: it says who asked for that work. So does the
 * last name before an address. */
static bool hands_on(const struct query *query, const struct query_table *table,
                     const row_id *firsts, const struct query_row *row)
{
	const struct profile *profile = query->profile;
	row_id frame = row->ids[SOURCE_FRAME];
	size_t at = (size_t)(row - table->rows.items);
	size_t end = min_u64(table->rows.len, at + MAX_CALLEES_TRIED);

	if (row->children_percent < MIN_FOLDED_PERCENT)
		return false;
	for (size_t i = at - min_u64(at, MAX_CALLEES_TRIED); i < end; i++) {
		const struct query_row *other = &table->rows.items[i];
		row_id callee = other->ids[SOURCE_FRAME];

		if (other->children_percent >= HANDED_ON * row->children_percent &&
		    other->children_percent <= row->children_percent && other != row &&
		    row->percent <= (1 - HANDED_ON) * row->children_percent &&
		    differ_only_in_code(row, other) && calls(profile, firsts, frame, callee) &&
		    frame_is_named(profile, callee) >= frame_is_named(profile, frame) &&
		    is_users_function(profile, callee) >= is_users_function(profile, frame))
			return true;
	}
	return false;
}

row_list screen_rows_choose(const struct query *query, const struct query_table *table,
                            double percent_limit, size_t count)
{
	bool folds = query->callers.options.wants_children && sort_keys_have(query->keys, "sym");
	auto_free row_id *firsts = folds ? first_stacks(query->profile) : NULL;
	row_list rows = { 0 };

	vec_each(row, &table->rows) {
		if (rows.len == count || row->children_percent < percent_limit)
			break;
		if (!folds || !hands_on(query, table, firsts, row))
			vec_push(&rows, row);
	}
	return rows;
}

/* The search for the callers of the addresses among some rows. */
struct caller_search {
	const struct query *query;
	const struct query_row *const *rows;
	struct tally traces;  /* by task and stack */
	struct tally callers; /* by row and name; name 0 has the row's total */
	struct buffer labels[2];
};

struct pair {
	uint32_t first;
	uint32_t second;
};

static bool is_address(const struct query *query, const struct query_row *row)
{
	return sort_keys_have(query->keys, "sym") &&
	       !frame_is_named(query->profile, row->ids[SOURCE_FRAME]);
}

static bool is_task_of(struct caller_search *search, const struct query_row *row, row_id task)
{
	const struct query *query = search->query;
	row_id label = query->labels[profile_task(query->profile, task)->container];

	search->labels[0].len = search->labels[1].len = 0;
	vec_each(key, query->keys) {
		enum key_source source = (*key)->source;

		if (source != SOURCE_TASK && source != SOURCE_LABEL)
			continue;
		(*key)->value(query->profile, row->ids[source], &search->labels[0]);
		(*key)->value(query->profile, source == SOURCE_TASK ? task : label,
		              &search->labels[1]);
	}
	return strcmp(buffer_text(&search->labels[0]), buffer_text(&search->labels[1])) == 0;
}

/* The name of the first named frame above the innermost `frame`, 0 for none, or -1 if the stack
 * lacks that frame. */
static int64_t caller_in(const struct profile *profile, row_id id, row_id frame)
{
	while (id && !is_same_function(profile, profile_stack(profile, id)->frame, frame))
		id = profile_stack(profile, id)->parent;
	if (!id)
		return -1;
	while (id && !frame_is_named(profile, profile_stack(profile, id)->frame))
		id = profile_stack(profile, id)->parent;

	row_id function = profile_frame(profile, profile_stack(profile, id)->frame)->function;

	return profile_function(profile, function)->name;
}

static void count_callers(struct caller_search *search, uint32_t at)
{
	const struct query *query = search->query;
	const struct query_row *row = search->rows[at];
	row_id frame = row->ids[SOURCE_FRAME];

	for (uint32_t i = 1; i < search->traces.amounts.len; i++) {
		const struct pair *trace = row_set_at(&search->traces.keys, i);
		struct amount amount = search->traces.amounts.items[i];

		if (!query->callers.options.wants_children &&
		    !is_same_function(query->profile, query->filter->own_frames[trace->second],
		                      frame))
			continue;

		int64_t name = caller_in(query->profile, trace->second, frame);

		if (name < 0 || !is_task_of(search, row, trace->first))
			continue;
		if (name)
			tally_add(&search->callers, &(struct pair){ at + 1, (string_id)name },
			          amount);
		tally_add(&search->callers, &(struct pair){ at + 1, 0 }, amount);
	}
}

/* Without --children, only a stack that ends in an address can be of such a row. */
static void count_traces(struct caller_search *search)
{
	const struct query *query = search->query;
	const struct profile *profile = query->profile;
	string_id event = profile_event(profile, search->rows[0]->ids[SOURCE_EVENT])->name;
	row_id stacks = profile_count(profile, TABLE_STACK);
	auto_free bool *is_wanted = xcalloc(stacks, sizeof(*is_wanted));
	auto_free uint32_t *hints = xcalloc(stacks, sizeof(*hints));

	for (row_id id = 0; id < stacks; id++)
		is_wanted[id] = query->callers.options.wants_children ||
		                !frame_is_named(profile, query->filter->own_frames[id]);
	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		const struct sample *sample = &it.sample;
		uint32_t trace[] = { sample->task, sample->stack };
		struct amount amount = { sample_count(sample), .weight = (double)sample->weight };

		if (is_wanted[sample->stack] && filter_passes(query->filter, sample) &&
		    profile_event(profile, sample->event)->name == event)
			tally_add_hinted(&search->traces, trace, COUNT_OF(trace), amount,
			                 &hints[sample->stack]);
	}
}

/* Returns whether one caller has most of it. */
static bool put_caller(struct caller_search *search, uint32_t at, struct grid *grid)
{
	struct tally *callers = &search->callers;

	if (search->traces.amounts.len == 1)
		count_traces(search);

	uint32_t first = (uint32_t)callers->amounts.len;

	count_callers(search, at);

	uint32_t total = tally_add(callers, &(struct pair){ at + 1, 0 }, (struct amount){ 0 });

	for (uint32_t i = first; i < callers->amounts.len; i++) {
		string_id name = ((const struct pair *)row_set_at(&callers->keys, i))->second;

		if (!name)
			continue;

		double share =
			amount_percent(callers->amounts.items[i], callers->amounts.items[total]) /
			100;

		if (share > MAIN_CALLER) {
			buffer_put_text(&grid->mark,
			                share < ONLY_CALLER ? " mostly under " : " under ");
			buffer_put_text(&grid->text, profile_string(search->query->profile, name));
			return true;
		}
	}
	return false;
}

/* The address is the cell's mark, so that it stays whole, and the caller is shortened as a name. */
static void add_address(struct grid *grid, struct caller_search *search, uint32_t at)
{
	const struct query *query = search->query;
	row_id frame = search->rows[at]->ids[SOURCE_FRAME];

	sort_key_label(sort_key_find("sym"), query->profile, frame, &grid->mark);
	if (!sort_keys_have(query->keys, "dso")) {
		buffer_put_text(&grid->mark, " in ");
		name_image(query->profile, profile_frame(query->profile, frame)->image,
		           &grid->mark);
	}
	/* A tree shows the callers itself. Those of the whole recording need not be a slot's. */
	if (report_counts_branches(query) || query->callers.options.tree ||
	    query->profile->slots.ns || !put_caller(search, at, grid)) {
		buffer_put(&grid->text, grid->mark.bytes, grid->mark.len);
		grid->mark.len = 0;
	}
}

static bool is_function_key(const struct sort_key *key)
{
	return key->value == name_frame;
}

static void add_key(struct grid *grid, struct caller_search *search, uint32_t at,
                    const struct sort_key *key)
{
	const struct profile *profile = search->query->profile;
	row_id id = search->rows[at]->ids[key->source];

	if (strcmp(key->name, "sym") == 0 && is_address(search->query, search->rows[at])) {
		add_address(grid, search, at);
	} else if (is_function_key(key)) {
		if (key->mark)
			key->mark(profile, id, &grid->mark);
		key->value(profile, id, &grid->text);
		key->suffix(profile, id, &grid->tail);
	} else {
		sort_key_label(key, profile, id, &grid->text);
	}
	grid_end_cell(grid);
}

static void add_columns(struct grid *grid, const struct query *query, bool shows_samples)
{
	bool has_children = query->callers.options.wants_children;

	if (report_counts_branches(query))
		grid_add_column(grid, "   Share", GRID_FIGURE);
	else
		grid_add_column(grid, has_children ? "Children" : "Overhead", GRID_FIGURE);
	if (has_children)
		grid_add_column(grid, "Self", GRID_FIGURE);
	if (report_size_heading(query))
		grid_add_column(grid, report_size_heading(query), GRID_FIGURE);
	if (shows_samples)
		grid_add_column(grid, report_count_heading(query), GRID_FIGURE);
	vec_each(key, query->keys)
		grid_add_column(grid, (*key)->heading,
		                (*key)->is_number       ? GRID_FIGURE
		                : is_function_key(*key) ? GRID_FUNCTION
		                                        : GRID_TEXT);
}

void screen_rows_fill(struct grid *grid, const struct query *query,
                      const struct query_row *const *rows, size_t count, bool shows_samples)
{
	struct caller_search search = { .query = query, .rows = rows };

	tally_init(&search.traces, sizeof(struct pair));
	tally_init(&search.callers, sizeof(struct pair));
	add_columns(grid, query, shows_samples);
	for (uint32_t at = 0; at < count; at++) {
		grid_printf(grid, "%.2f%%", rows[at]->children_percent);
		if (query->callers.options.wants_children)
			grid_printf(grid, "%.2f%%", rows[at]->percent);
		if (report_size_heading(query)) {
			put_grouped(&grid->text, whole_weight(rows[at]->children));
			grid_end_cell(grid);
		}
		if (shows_samples)
			grid_printf(grid, "%" PRIu64, rows[at]->amount.samples);
		vec_each(key, query->keys)
			add_key(grid, &search, at, *key);
	}
	tally_deinit(&search.traces);
	tally_deinit(&search.callers);
	buffer_deinit(&search.labels[0]);
	buffer_deinit(&search.labels[1]);
}
