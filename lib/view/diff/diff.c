#include "view/diff/diff.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/number.h"
#include "base/sort.h"

#define MAX_COLUMN_WIDTH 40

/* Code without a name has only an address, which means nothing in the other build. Nor do the
 * directories that mark a source file. */
static void name_cell(const struct diff_row *row, const struct sort_key *key, bool with_mark,
                      struct buffer *out)
{
	const struct profile *profile = row->query->profile;
	row_id id = row->ids[key->source];

	if (with_mark && key->mark && key->value == name_frame)
		key->mark(profile, id, out);
	if (key->value == name_frame && !frame_is_named(profile, id))
		buffer_put_text(out, "[unknown]");
	else
		key->value(profile, id, out);
}

/* Each name is followed by its length, so that no two lists of names read the same. */
static uint32_t join(struct string_set *joined, const key_list *keys, const struct diff_row *row)
{
	auto_buffer struct buffer names = { 0 };

	vec_each(key, keys) {
		name_cell(row, *key, true, &names);
		buffer_printf(&names, " %zu ", names.len);
	}
	return string_set_add(joined, buffer_text(&names)) - 1;
}

static void add_side(struct diff *diff, struct string_set *joined, const struct query *query,
                     enum diff_side side)
{
	const struct query_table *table = &query->tables.items[0];

	diff->samples[side] = table->total.samples;
	vec_each(found, &table->rows) {
		struct diff_row row = { .query = query, .ids = found->ids };
		uint32_t at = join(joined, diff->keys, &row);

		if (at == diff->rows.len)
			vec_push(&diff->rows, row);
		diff->rows.items[at].percent[side] += found->percent;
	}
}

/* The test for two proportions, squared on both sides. */
bool diff_is_noise(const struct diff *diff, const struct diff_row *row)
{
	double old_count = (double)diff->samples[DIFF_OLD];
	double new_count = (double)diff->samples[DIFF_NEW];
	double pooled = (row->percent[DIFF_OLD] * old_count + row->percent[DIFF_NEW] * new_count) /
	                (old_count + new_count);
	double variance = pooled * (100 - pooled) * (1 / old_count + 1 / new_count);

	/* Sums of shares carry rounding errors, and a row of 100% has no variance to cover them. */
	return row->delta * row->delta <= DIFF_NOISE_LIMIT * DIFF_NOISE_LIMIT * variance + 1e-9;
}

static double size_of_change(const struct diff_row *row)
{
	return row->delta < 0 ? -row->delta : row->delta;
}

static int largest_first(const void *a, const void *b, void *context)
{
	const struct diff_row *first = a;
	const struct diff_row *second = b;
	int order = compare_u64((uint64_t)(size_of_change(second) * 1e6 + 0.5),
	                        (uint64_t)(size_of_change(first) * 1e6 + 0.5));

	(void)context;
	return order ? order : (first->delta < second->delta) - (first->delta > second->delta);
}

void diff_init(struct diff *diff, const struct query queries[DIFF_SIDES])
{
	struct string_set joined;

	*diff = (struct diff){ .keys = queries[DIFF_OLD].keys };
	string_set_init(&joined);
	add_side(diff, &joined, &queries[DIFF_OLD], DIFF_OLD);
	add_side(diff, &joined, &queries[DIFF_NEW], DIFF_NEW);
	string_set_deinit(&joined);
	vec_each(row, &diff->rows) {
		row->delta = row->percent[DIFF_NEW] - row->percent[DIFF_OLD];
		row->is_noise = diff_is_noise(diff, row);
	}
	vec_sort(&diff->rows, largest_first, NULL);
}

const struct diff_row *diff_find_growth(const struct diff *diff, double points)
{
	vec_each(row, &diff->rows) {
		if (row->delta > points && !row->is_noise)
			return row;
	}
	return NULL;
}

void diff_name_row(const struct diff *diff, const struct diff_row *row, struct buffer *out)
{
	vec_each(key, diff->keys) {
		if (key != diff->keys->items)
			buffer_put_byte(out, ' ');
		name_cell(row, *key, false, out);
	}
}

/* Appends the escaped cell, or the heading for NULL, and returns its width. */
static size_t put_cell(const struct diff_row *row, const struct sort_key *key, struct buffer *out)
{
	auto_buffer struct buffer name = { 0 };
	size_t start = out->len;

	if (row)
		name_cell(row, key, true, &name);
	escape_for_terminal(out, row ? buffer_text(&name) : key->heading);
	return display_width(buffer_text(out) + start);
}

static void write_cells(const struct diff *diff, const struct diff_row *row, const size_t *widths,
                        FILE *out)
{
	auto_buffer struct buffer line = { 0 };

	for (size_t i = 0; i < diff->keys->len; i++) {
		size_t width = put_cell(row, diff->keys->items[i], &line);

		if (i + 1 < diff->keys->len)
			buffer_printf(&line, "%*s", (int)(max_u64(widths[i], width) - width + 2),
			              "");
	}
	fprintf(out, "%s\n", buffer_text(&line));
}

static void measure(const struct diff *diff, const struct diff_row *row, size_t *widths)
{
	auto_buffer struct buffer scratch = { 0 };

	for (size_t i = 0; i < diff->keys->len; i++) {
		size_t width = put_cell(row, diff->keys->items[i], &scratch);

		widths[i] = max_u64(widths[i], min_u64(width, MAX_COLUMN_WIDTH));
	}
}

static size_t count_shown(const struct diff *diff, double min_points)
{
	size_t count = 0;

	while (count < diff->rows.len && size_of_change(&diff->rows.items[count]) >= min_points)
		count++;
	return count;
}

void diff_write_text(const struct diff *diff, double min_points, FILE *out)
{
	auto_free size_t *widths = xcalloc(diff->keys->len, sizeof(*widths));
	const struct diff_row *end = diff->rows.items + count_shown(diff, min_points);

	measure(diff, NULL, widths);
	for (const struct diff_row *row = diff->rows.items; row < end; row++)
		measure(diff, row, widths);
	fprintf(out,
	        "# %" PRIu64 " old and %" PRIu64 " new samples. ~ marks a change that sampling "
	        "noise explains.\n#\n#     Old      New    Delta    ",
	        diff->samples[DIFF_OLD], diff->samples[DIFF_NEW]);
	write_cells(diff, NULL, widths, out);
	for (const struct diff_row *row = diff->rows.items; row < end; row++) {
		fprintf(out, "%8.2f%% %7.2f%% %+8.2f %c  ", row->percent[DIFF_OLD],
		        row->percent[DIFF_NEW], row->delta, row->is_noise ? '~' : ' ');
		write_cells(diff, row, widths, out);
	}
}

static void put_json_row(const struct diff *diff, const struct diff_row *row, struct buffer *json)
{
	buffer_printf(json, "{\"old\": %.2f, \"new\": %.2f, \"delta\": %.2f, \"noise\": %s",
	              row->percent[DIFF_OLD], row->percent[DIFF_NEW], row->delta,
	              row->is_noise ? "true" : "false");
	vec_each(key, diff->keys) {
		auto_buffer struct buffer name = { 0 };

		name_cell(row, *key, false, &name);
		buffer_printf(json, ", \"%s\": ", (*key)->name);
		if ((*key)->is_number)
			buffer_put_text(json, buffer_text(&name));
		else
			escape_for_json(json, buffer_text(&name));
	}
	buffer_put_byte(json, '}');
}

void diff_write_json(const struct diff *diff, double min_points, FILE *out)
{
	auto_buffer struct buffer json = { 0 };
	size_t count = count_shown(diff, min_points);

	for (size_t i = 0; i < count; i++) {
		buffer_put_text(&json, i ? ",\n  " : "\n  ");
		put_json_row(diff, &diff->rows.items[i], &json);
	}
	fprintf(out,
	        "{\"old_samples\": %" PRIu64 ", \"new_samples\": %" PRIu64 ",\n \"rows\": [%s]}\n",
	        diff->samples[DIFF_OLD], diff->samples[DIFF_NEW], buffer_text(&json));
}

void diff_deinit(struct diff *diff)
{
	vec_free(&diff->rows);
}
