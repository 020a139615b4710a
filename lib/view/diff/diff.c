#include "view/diff/diff.h"

#include "base/sort.h"

/* Lengths that differ by less are taken as equal. */
#define LENGTH_TOLERANCE 1.05

const char *const diff_measure_names[DIFF_MEASURES] = {
	[DIFF_BY_SHARE] = "share",
	[DIFF_BY_CORES] = "time",
	[DIFF_BY_SECONDS] = "seconds",
	[DIFF_BY_BYTES] = "bytes",
};

static void name_function(const struct profile *profile, row_id frame, struct buffer *out)
{
	if (frame_is_named(profile, frame))
		name_frame(profile, frame, out);
	else
		buffer_put_text(out, UNKNOWN_NAME);
}

/* Code without a name has only an address, which means nothing in the other build. Nor do the
 * directories that mark a source file. The queries must already go by what is left, or a stack
 * would count for a row once for each of its frames that falls into it. */
static void copy_keys(struct diff *diff, const key_list *keys)
{
	diff->own_keys = xcalloc(keys->len, sizeof(*diff->own_keys));
	for (size_t i = 0; i < keys->len; i++) {
		struct sort_key *key = &diff->own_keys[i];

		*key = *keys->items[i];
		key->suffix = NULL;
		if (key->value == name_frame)
			key->value = name_function;
		else
			key->mark = NULL;
		vec_push(&diff->keys, key);
	}
}

static const struct event_row *event_of(const struct diff_side *side)
{
	return profile_event(side->profile, side->query.tables.items[0].event);
}

static int check_sides(const struct diff_side *old, const struct diff_side *new, struct error *err)
{
	if (!old->query.tables.len || !new->query.tables.len)
		return err_set(err, 0,
		               "the %s side has no samples; check its filters with prof report",
		               old->query.tables.len ? "new" : "old");

	const char *old_name = profile_string(old->profile, event_of(old)->name);
	const char *new_name = profile_string(new->profile, event_of(new)->name);

	/* Folded text does not say what it counts, so it may be of any event. */
	if (strcmp(old_name, new_name) == 0 || strcmp(old_name, COUNTS_EVENT) == 0 ||
	    strcmp(new_name, COUNTS_EVENT) == 0 ||
	    (event_is_time(event_of(old)) && event_is_time(event_of(new))))
		return 0;
	return err_set(err, 0, "one side counts %s and the other %s; choose one event with -e",
	               old_name, new_name);
}

int diff_init(struct diff *diff, const struct profile *const profiles[DIFF_SIDES],
              const struct filter *const filters[DIFF_SIDES], const key_list *keys,
              bool wants_children, struct error *err)
{
	*diff = (struct diff){ 0 };
	copy_keys(diff, keys);
	for (int side = 0; side < DIFF_SIDES; side++)
		diff_side_init(&diff->sides[side], profiles[side], filters[side], &diff->keys,
		               wants_children);
	return check_sides(&diff->sides[DIFF_OLD], &diff->sides[DIFF_NEW], err);
}

void diff_deinit(struct diff *diff)
{
	for (int side = 0; side < DIFF_SIDES; side++)
		diff_side_deinit(&diff->sides[side]);
	diff_pairs_deinit(&diff->pairs);
	vec_free(&diff->rows);
	vec_free(&diff->keys);
	free(diff->own_keys);
}

bool diff_has_time(const struct diff *diff)
{
	return diff_side_has_time(&diff->sides[DIFF_OLD]) &&
	       diff_side_has_time(&diff->sides[DIFF_NEW]);
}

bool diff_has_bytes(const struct diff *diff)
{
	return diff->sides[DIFF_OLD].filter->memory;
}

bool diff_lengths_differ(const struct diff *diff)
{
	double ratio = diff->sides[DIFF_NEW].length / diff->sides[DIFF_OLD].length;

	return ratio > LENGTH_TOLERANCE || ratio < 1 / LENGTH_TOLERANCE;
}

/* A command that does twice the work takes twice as long, on as many cores as before. */
enum diff_measure diff_best_measure(const struct diff *diff)
{
	if (!diff_has_time(diff))
		return diff_has_bytes(diff) ? DIFF_BY_BYTES : DIFF_BY_SHARE;
	if (diff->sides[DIFF_OLD].is_whole_command && diff->sides[DIFF_NEW].is_whole_command &&
	    diff_lengths_differ(diff))
		return DIFF_BY_SECONDS;
	return DIFF_BY_CORES;
}

static double measure_amount(const struct diff *diff, enum diff_which side, struct amount amount)
{
	if (diff->measure == DIFF_BY_BYTES)
		return amount.weight / BYTES_PER_MB;
	return diff->measure == DIFF_BY_CORES
	               ? diff_side_cores(&diff->sides[side], amount.cpu_seconds)
	               : amount.cpu_seconds;
}

double diff_unit(const struct diff *diff)
{
	if (diff->measure == DIFF_BY_SHARE)
		return 1;
	return measure_amount(diff, DIFF_OLD, diff->sides[DIFF_OLD].total) / 100;
}

double diff_points(const struct diff *diff, enum diff_which side, struct amount amount)
{
	return measure_amount(diff, side, amount) / diff_unit(diff);
}

const struct diff_pair *diff_name_cell(const struct diff *diff, const struct diff_row *row,
                                       const struct sort_key *key, struct buffer *out)
{
	size_t start = out->len;

	key->value(row->query->profile, row->ids[key->source], out);

	const struct diff_pair *pair =
		diff_pair_of(&diff->pairs, key->name, buffer_text(out) + start);

	if (pair) {
		out->len = start;
		buffer_put_text(out, pair->names[DIFF_NEW]);
	}
	return pair;
}

void diff_name_row(const struct diff *diff, const struct diff_row *row, struct buffer *out)
{
	vec_each(key, &diff->keys) {
		if (key != diff->keys.items)
			buffer_put_byte(out, ' ');
		diff_name_cell(diff, row, *key, out);
	}
}

/* Each name is followed by its length, so that no two lists of names read the same. */
static struct diff_row *join(struct diff *diff, struct string_set *joined,
                             const struct query *query, const struct query_row *found)
{
	struct diff_row row = { .query = query, .ids = found->ids };
	auto_buffer struct buffer names = { 0 };

	vec_each(key, &diff->keys) {
		if ((*key)->mark)
			(*key)->mark(query->profile, row.ids[(*key)->source], &names);
		diff_name_cell(diff, &row, *key, &names);
		buffer_printf(&names, " %zu ", names.len);
	}

	uint32_t at = string_set_add(joined, buffer_text(&names)) - 1;

	if (at == diff->rows.len)
		vec_push(&diff->rows, row);
	return &diff->rows.items[at];
}

static void add_side(struct diff *diff, struct string_set *joined, enum diff_which which)
{
	const struct diff_side *side = &diff->sides[which];
	const struct query *squares = side->squares.tables.len ? &side->squares : &side->query;
	bool is_share = diff->measure == DIFF_BY_SHARE;

	diff->scale.samples[which] = side->effective_samples;
	diff->scale.points[which] = is_share ? 100 : diff_points(diff, which, side->total);
	vec_each(found, &side->query.tables.items[0].rows) {
		struct diff_row *row = join(diff, joined, &side->query, found);

		row->own_percent += found->percent;
		row->percent[which] += found->children_percent;
		amount_add(&row->amounts[which], found->children);
		row->part.points[which] = is_share ? row->percent[which]
		                                   : diff_points(diff, which, row->amounts[which]);
	}
	vec_each(found, &squares->tables.items[0].rows)
		join(diff, joined, squares, found)->part.squares[which] += found->children_percent;
}

static int largest_first(const void *a, const void *b, void *context)
{
	const struct diff_part *first = &((const struct diff_row *)a)->part;
	const struct diff_part *second = &((const struct diff_row *)b)->part;
	double apart = diff_size(second) - diff_size(first);

	(void)context;
	/* Sums that should be equal differ by their rounding errors. */
	if (__builtin_fabs(apart) > 1e-6)
		return apart > 0 ? 1 : -1;
	return (diff_change(second) > 0) - (diff_change(first) > 0);
}

void diff_compare(struct diff *diff, enum diff_measure measure)
{
	struct string_set joined;

	if (diff->rows.len && diff->measure == measure)
		return;
	diff->measure = measure;
	diff->scale.is_share = measure == DIFF_BY_SHARE;
	diff->rows.len = 0;
	diff_pairs_deinit(&diff->pairs);
	if (measure != DIFF_BY_SHARE)
		diff_pairs_find(&diff->pairs, diff->sides);
	string_set_init(&joined);
	add_side(diff, &joined, DIFF_OLD);
	add_side(diff, &joined, DIFF_NEW);
	string_set_deinit(&joined);
	vec_each(row, &diff->rows)
		row->is_noise = diff_is_noise(&diff->scale, &row->part);
	vec_sort(&diff->rows, largest_first, NULL);
}

size_t diff_count_rows(const struct diff *diff, double min_points)
{
	size_t count = 0;

	while (count < diff->rows.len && diff_size(&diff->rows.items[count].part) >= min_points)
		count++;
	return count;
}

const struct diff_row *diff_find_growth(const struct diff *diff, double points)
{
	vec_each(row, &diff->rows) {
		if (diff_change(&row->part) > points && !row->is_noise)
			return row;
	}
	return NULL;
}
