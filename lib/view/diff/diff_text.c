/* Piped, the table has every row, largest change first. A terminal gets the largest changes that
 * fit it: what grew, then what shrank, then the heaviest rows whose change noise explains. */
#include <inttypes.h>

#include "base/escape.h"
#include "base/number.h"
#include "base/sort.h"
#include "view/diff/diff_headline.h"
#include "view/diff/diff_write.h"
#include "view/text/shorten.h"

#define FIGURES_HEADING "#     Old      New    Delta    "
#define RATIO_HEADING "  Ratio  "
/* In a narrower window the names need that room. */
#define MIN_COLUMNS_FOR_RATIO 72
#define MAX_COLUMN_WIDTH 40
#define GAP 2
/* The heading, the count of the rows that were left out, and the prompt. */
#define OTHER_LINES 3
/* A caller with this much of both sides, and so little of its own, only repeats the headline. */
#define EVERY_STACK_PERCENT 99

struct table_text {
	const struct diff *diff;
	const struct diff_style *style;
	VEC(struct diff_row) rows;
	size_t *widths;
	bool has_ratio;
	size_t lines; /* written so far */
	FILE *out;
};

enum trend {
	TREND_GREW,
	TREND_SHRANK,
	TREND_NOISE,
};

static enum trend trend_of(const struct diff_row *row)
{
	if (row->is_noise)
		return TREND_NOISE;
	return diff_change(&row->part) > 0 ? TREND_GREW : TREND_SHRANK;
}

static void write_line(struct table_text *table, const char *line)
{
	auto_buffer struct buffer fitted = { 0 };

	shorten_middle(&fitted, line, table->style->columns ? table->style->columns : SIZE_MAX);
	fprintf(table->out, "%s\n", buffer_text(&fitted));
	table->lines++;
}

/* Breaks it between words. */
static void write_comment(struct table_text *table, struct cursor text)
{
	auto_buffer struct buffer line = { 0 };

	buffer_put_byte(&line, '#');
	while (text.left) {
		auto_free char *word = cur_dup(cur_until(&text, ' '));
		size_t width = display_width(buffer_text(&line)) + 1 + display_width(word);

		if (table->style->columns && width > table->style->columns && line.len > 1) {
			write_line(table, buffer_text(&line));
			line.len = 1;
		}
		buffer_printf(&line, " %s", word);
	}
	write_line(table, buffer_text(&line));
}

static void write_top(struct table_text *table)
{
	static const char *const units[] = { [DIFF_BY_SHARE] = "",
		                             [DIFF_BY_CORES] = "Rows are in cores. ",
		                             [DIFF_BY_SECONDS] = "Rows are in seconds. ",
		                             [DIFF_BY_BYTES] = "Rows are in MB. " };
	const struct diff *diff = table->diff;
	auto_buffer struct buffer top = { 0 };

	diff_put_headline(diff, &top);
	if (top.len)
		buffer_put_byte(&top, '\n');
	diff_put_remarks(diff, &top);
	buffer_printf(&top,
	              "%s%" PRIu64 " old and %" PRIu64 " new samples. ~ marks a change that "
	              "sampling noise explains.\n\n",
	              units[diff->measure], diff->sides[DIFF_OLD].total.samples,
	              diff->sides[DIFF_NEW].total.samples);
	for (struct cursor rest = buffer_cursor(&top); rest.left;)
		write_comment(table, cur_until(&rest, '\n'));
}

static bool is_in_every_stack(const struct diff_row *row)
{
	return row->percent[DIFF_OLD] >= EVERY_STACK_PERCENT &&
	       row->percent[DIFF_NEW] >= EVERY_STACK_PERCENT &&
	       row->own_percent <= 100 - EVERY_STACK_PERCENT;
}

static double weight_of(const struct diff_row *row)
{
	return row->part.points[DIFF_OLD] + row->part.points[DIFF_NEW];
}

/* The largest growth has a place however much else shrank. */
static int by_claim_to_a_line(const void *a, const void *b, void *context)
{
	const struct diff_row *grown = context;
	const struct diff_row *first = a;
	const struct diff_row *second = b;

	if (grown && (first->ids == grown->ids || second->ids == grown->ids))
		return first->ids == grown->ids ? -1 : 1;
	if (first->is_noise && second->is_noise)
		return (weight_of(second) > weight_of(first)) -
		       (weight_of(second) < weight_of(first));
	return first->is_noise - second->is_noise;
}

static int by_trend(const void *a, const void *b, void *context)
{
	(void)context;
	return (int)trend_of(a) - (int)trend_of(b);
}

/* Returns how many rows were left out. */
static size_t choose_rows(struct table_text *table)
{
	const struct diff_style *style = table->style;
	size_t count = diff_count_rows(table->diff, style->min_points);
	const struct diff_row *grown = NULL;

	for (size_t i = 0; i < count; i++) {
		const struct diff_row *row = &table->diff->rows.items[i];

		if (style->is_terminal && is_in_every_stack(row))
			continue;
		if (!grown && trend_of(row) == TREND_GREW)
			grown = row;
		vec_push(&table->rows, *row);
	}
	if (!style->is_terminal)
		return 0;
	vec_sort(&table->rows, by_claim_to_a_line, (void *)grown);
	if (style->lines) {
		size_t taken = table->lines + OTHER_LINES;

		table->rows.len =
			min_u64(table->rows.len, max_u64(style->lines, taken + 1) - taken);
	}
	vec_sort(&table->rows, by_trend, NULL);
	return count - table->rows.len;
}

/* Appends the escaped cell, or the heading for NULL, in at most `room` columns. Returns its width.
 */
static size_t put_cell(const struct diff *diff, const struct diff_row *row,
                       const struct sort_key *key, size_t room, struct buffer *out)
{
	auto_buffer struct buffer raw = { 0 };
	auto_buffer struct buffer name = { 0 };
	size_t start = out->len;

	if (row && key->mark)
		key->mark(row->query->profile, row->ids[key->source], out);
	room -= min_u64(room, out->len - start);
	if (row)
		diff_name_cell(diff, row, key, &raw);
	escape_for_terminal(&name, row ? buffer_text(&raw) : key->heading);
	(key->mark ? shorten_name : shorten_middle)(out, buffer_text(&name), room);
	return display_width(buffer_text(out) + start);
}

static void measure(struct table_text *table, const struct diff_row *row)
{
	const key_list *keys = &table->diff->keys;
	size_t most = table->style->columns ? table->style->columns : MAX_COLUMN_WIDTH;
	auto_buffer struct buffer scratch = { 0 };

	for (size_t i = 0; i < keys->len; i++) {
		size_t width = put_cell(table->diff, row, keys->items[i], SIZE_MAX, &scratch);

		table->widths[i] = max_u64(table->widths[i], min_u64(width, most));
	}
}

/* The widest column gives way, and a function's counts as half as wide as it is. */
static void narrow_columns(struct table_text *table, size_t figures_width)
{
	const key_list *keys = &table->diff->keys;
	size_t total = figures_width + GAP * (keys->len - 1);

	for (size_t i = 0; i < keys->len; i++)
		total += table->widths[i];
	for (; total > table->style->columns; total--) {
		size_t *widest = NULL;
		size_t most = 0;

		for (size_t i = 0; i < keys->len; i++) {
			size_t claim = table->widths[i] * (keys->items[i]->mark ? 1 : 2);

			if (table->widths[i] > 1 && claim > most) {
				widest = &table->widths[i];
				most = claim;
			}
		}
		if (!widest)
			return;
		--*widest;
	}
}

static void put_figures(const struct table_text *table, const struct diff_row *row,
                        struct buffer *line)
{
	const struct diff *diff = table->diff;
	double old = row->part.points[DIFF_OLD] * diff_unit(diff);
	double new = row->part.points[DIFF_NEW] * diff_unit(diff);
	char mark = row->is_noise ? '~' : ' ';

	if (diff->measure == DIFF_BY_SHARE) {
		buffer_printf(line, "%8.2f%% %7.2f%% %+8.2f %c  ", old, new, new - old, mark);
		return;
	}

	/* The figures keep their width, from an idle service to a long build. */
	double most =
		diff_unit(diff) * (diff->scale.points[DIFF_OLD] + diff->scale.points[DIFF_NEW]);
	int decimals = diff->measure == DIFF_BY_BYTES
	                       ? 1
	                       : 1 + (most < 10000) + (most < 1000) + (most < 0.2);

	buffer_printf(line, "%9.*f %8.*f %+8.*f %c  ", decimals, old, decimals, new, decimals,
	              new - old, mark);
	if (table->has_ratio && old > 0 && new > 0)
		buffer_printf(line, "%6.*fx  ", new < 100 * old ? 2 : 0, new / old);
	else if (table->has_ratio)
		buffer_printf(line, "%7s  ", old > 0 ? "gone" : "new");
}

static const char *heading_of(const struct table_text *table)
{
	return table->has_ratio ? FIGURES_HEADING RATIO_HEADING : FIGURES_HEADING;
}

/* NULL is the heading. Figures are never cut, however narrow the window. */
static void write_row(struct table_text *table, const struct diff_row *row)
{
	const key_list *keys = &table->diff->keys;
	auto_buffer struct buffer line = { 0 };

	if (row)
		put_figures(table, row, &line);
	else
		buffer_put_text(&line, heading_of(table));
	for (size_t i = 0; i < keys->len; i++) {
		size_t room = table->style->columns ? table->widths[i] : SIZE_MAX;
		size_t width = put_cell(table->diff, row, keys->items[i], room, &line);

		if (i + 1 < keys->len)
			buffer_printf(&line, "%*s",
			              (int)(max_u64(table->widths[i], width) - width + GAP), "");
	}
	fprintf(table->out, "%s\n", buffer_text(&line));
}

void diff_write_text(const struct diff *diff, const struct diff_style *style, FILE *out)
{
	auto_free size_t *widths = xcalloc(diff->keys.len, sizeof(*widths));
	struct table_text table = { .diff = diff, .style = style, .widths = widths, .out = out };

	table.has_ratio = !diff->scale.is_share &&
	                  (!style->columns || style->columns >= MIN_COLUMNS_FOR_RATIO);
	write_top(&table);

	size_t left_out = choose_rows(&table);

	measure(&table, NULL);
	vec_each(row, &table.rows)
		measure(&table, row);
	if (style->columns)
		narrow_columns(&table, strlen(heading_of(&table)));
	write_row(&table, NULL);
	vec_each(row, &table.rows)
		write_row(&table, row);
	if (left_out) {
		auto_free char *count = xasprintf("# %zu more; --stdio --by %s has every row.",
		                                  left_out, diff_measure_names[diff->measure]);

		write_line(&table, count);
	}
	vec_free(&table.rows);
}
