/* Names are never cut. One that is wider than its column pushes the rest of its own row aside. */
#include "view/report/report_parts.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/number.h"

#define GUTTER 2
/* Past this, the last column has too little of a 100-column terminal left. */
#define LAST_COLUMN_LATEST_START 72
/* If fitting every row would push the last column past that, only the rows of the first screen
 * decide the widths, and each width is capped. */
#define FIRST_SCREEN_ROWS 20
#define CROWDED_COLUMN_MAX_WIDTH 40

#define OVERHEAD_WIDTH 10
#define SELF_WIDTH 10
#define SAMPLES_WIDTH 10
#define WEIGHT_WIDTH 14

struct printer {
	const struct query *query;
	const struct query_table *table;
	bool shows_samples;
	bool shows_children;
	const char *size_heading; /* or NULL */
	size_t *widths;
	struct buffer raw;
	struct buffer escaped;
	struct buffer line;
};

struct cell {
	const struct buffer *text;
	size_t width;
};

/* A NULL row gives the heading. The result is valid until the next call. */
static struct cell make_cell(struct printer *printer, const struct query_row *row, size_t column)
{
	const struct sort_key *key = printer->query->keys->items[column];

	printer->raw.len = 0;
	if (row)
		sort_key_label(key, printer->query->profile, row->ids[key->source], &printer->raw);
	else
		buffer_put_text(&printer->raw, key->heading);

	const char *raw = buffer_text(&printer->raw);

	if (plain_len(raw) == printer->raw.len)
		return (struct cell){ &printer->raw, printer->raw.len };
	printer->escaped.len = 0;
	escape_for_terminal(&printer->escaped, raw);
	return (struct cell){ &printer->escaped, display_width(buffer_text(&printer->escaped)) };
}

static size_t measure_column(struct printer *printer, size_t column, size_t row_count)
{
	const struct query_row *rows = printer->table->rows.items;
	enum key_source source = printer->query->keys->items[column]->source;
	size_t width = make_cell(printer, NULL, column).width;

	for (size_t i = 0; i < row_count; i++) {
		if (!i || rows[i].ids[source] != rows[i - 1].ids[source])
			width = max_u64(width, make_cell(printer, &rows[i], column).width);
	}
	return width;
}

/* Returns where the last column starts. */
static size_t fit_columns(struct printer *printer, size_t row_count, size_t max_width)
{
	const key_list *keys = printer->query->keys;
	size_t start = OVERHEAD_WIDTH + (printer->shows_samples ? SAMPLES_WIDTH : 0) + GUTTER;

	if (printer->shows_children)
		start += SELF_WIDTH;
	if (printer->size_heading)
		start += WEIGHT_WIDTH;
	for (size_t column = 0; column < keys->len; column++) {
		bool is_last = column + 1 == keys->len;

		if (is_last && !keys->items[column]->is_number)
			break;
		printer->widths[column] =
			min_u64(measure_column(printer, column, row_count), max_width);
		if (!is_last)
			start += printer->widths[column] + GUTTER;
	}
	return start;
}

static void put_cells(struct printer *printer, const struct query_row *row)
{
	const key_list *keys = printer->query->keys;
	size_t column_start = GUTTER;
	size_t used = 0;

	for (size_t column = 0; column < keys->len; column++) {
		struct cell cell = make_cell(printer, row, column);
		size_t start = column_start;

		if (keys->items[column]->is_number && cell.width < printer->widths[column])
			start += printer->widths[column] - cell.width;
		start = max_u64(start, used + GUTTER);
		for (; used < start; used++)
			buffer_put_byte(&printer->line, ' ');
		buffer_put(&printer->line, cell.text->bytes, cell.text->len);
		used += cell.width;
		column_start += printer->widths[column] + GUTTER;
	}
}

static void put_headings(struct printer *printer)
{
	struct buffer *line = &printer->line;

	if (report_counts_branches(printer->query))
		buffer_printf(line, "%-*s", OVERHEAD_WIDTH, "#    Share");
	else
		buffer_printf(line, "%*s", OVERHEAD_WIDTH,
		              printer->shows_children ? "# Children" : "# Overhead");
	if (printer->shows_children)
		buffer_printf(line, "%*s", SELF_WIDTH, "Self");
	if (printer->size_heading)
		buffer_printf(line, "%*s", WEIGHT_WIDTH, printer->size_heading);
	if (printer->shows_samples)
		buffer_printf(line, "%*s", SAMPLES_WIDTH, report_count_heading(printer->query));
}

static void put_figures(struct printer *printer, const struct query_row *row)
{
	put_percent(&printer->line, row->children_percent, OVERHEAD_WIDTH);
	if (printer->shows_children)
		put_percent(&printer->line, row->percent, SELF_WIDTH);
	if (printer->size_heading)
		buffer_printf(&printer->line, " %*.0f", WEIGHT_WIDTH - 1, row->children.weight);
	if (printer->shows_samples)
		buffer_printf(&printer->line, " %*" PRIu64, SAMPLES_WIDTH - 1, row->amount.samples);
}

static void write_line(struct printer *printer, const struct query_row *row, FILE *out)
{
	printer->line.len = 0;
	if (row)
		put_figures(printer, row);
	else
		put_headings(printer);
	put_cells(printer, row);
	buffer_put_byte(&printer->line, '\n');
	fwrite(printer->line.bytes, 1, printer->line.len, out);
	if (row && printer->query->callers.options.tree &&
	    row->children_percent >= TREE_MIN_PERCENT)
		tree_write(&printer->query->callers.forest, row->tails, printer->table->total, 0,
		           out);
}

void report_write_table(const struct query *query, const struct query_table *table,
                        const struct report_style *style, FILE *out)
{
	auto_free size_t *widths = xcalloc(query->keys->len, sizeof(*widths));
	struct printer printer = {
		.query = query,
		.table = table,
		.shows_samples = style->shows_samples || report_counts_branches(query),
		.shows_children = query->callers.options.wants_children,
		.size_heading = report_size_heading(query),
		.widths = widths,
	};
	size_t shown = 0;

	while (shown < table->rows.len &&
	       table->rows.items[shown].children_percent >= style->percent_limit)
		shown++;
	if (fit_columns(&printer, shown, SIZE_MAX) > LAST_COLUMN_LATEST_START)
		fit_columns(&printer, min_u64(shown, FIRST_SCREEN_ROWS), CROWDED_COLUMN_MAX_WIDTH);
	write_line(&printer, NULL, out);
	for (size_t i = 0; i < shown; i++)
		write_line(&printer, &table->rows.items[i], out);
	buffer_deinit(&printer.raw);
	buffer_deinit(&printer.escaped);
	buffer_deinit(&printer.line);
}
