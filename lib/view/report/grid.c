#include "view/report/grid.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/escape.h"
#include "base/number.h"
#include "view/text/shorten.h"

#define GUTTER 2
#define MIN_TEXT_WIDTH 10
#define MIN_FUNCTION_WIDTH 20
#define MAX_FIGURE_BYTES 64

void grid_add_column(struct grid *grid, const char *heading, enum grid_kind kind)
{
	vec_push(&grid->columns, (struct grid_column){ heading, kind, 0 });
}

static char *take_escaped(struct buffer *raw)
{
	struct buffer escaped = { 0 };

	escape_for_terminal(&escaped, buffer_text(raw));
	raw->len = 0;
	return buffer_text(&escaped);
}

void grid_end_cell(struct grid *grid)
{
	vec_push(&grid->cells,
	         (struct grid_cell){ take_escaped(&grid->mark), take_escaped(&grid->text),
	                             take_escaped(&grid->tail) });
}

void grid_printf(struct grid *grid, const char *format, ...)
{
	char text[MAX_FIGURE_BYTES];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	buffer_put_text(&grid->text, text);
	grid_end_cell(grid);
}

size_t grid_rows(const struct grid *grid)
{
	return grid->cells.len / grid->columns.len;
}

static size_t cell_width(const struct grid_cell *cell)
{
	return display_width(cell->mark) + display_width(cell->text) + display_width(cell->tail);
}

static size_t total_width(const struct grid *grid)
{
	size_t total = 0;

	vec_each(column, &grid->columns)
		total += column->width ? column->width + GUTTER : 0;
	return total - min_u64(total, GUTTER);
}

/* A function is the answer, so its column counts for two thirds of its width. */
static size_t excess_of(const struct grid_column *column)
{
	if (column->kind == GRID_FUNCTION)
		return column->width > MIN_FUNCTION_WIDTH ? column->width * 2 / 3 : 0;
	return column->kind == GRID_TEXT && column->width > MIN_TEXT_WIDTH ? column->width : 0;
}

static bool narrow_widest(struct grid *grid)
{
	struct grid_column *widest = grid->columns.items;

	vec_each(column, &grid->columns) {
		if (excess_of(column) > excess_of(widest))
			widest = column;
	}
	if (!excess_of(widest))
		return false;
	widest->width--;
	return true;
}

/* In a very narrow window the columns before the last go, from the right, but for the first. */
void grid_fit(struct grid *grid, size_t width)
{
	struct grid_column *columns = grid->columns.items;
	size_t count = grid->columns.len;

	vec_each(column, &grid->columns)
		column->width = display_width(column->heading);
	for (size_t i = 0; i < grid->cells.len; i++)
		columns[i % count].width =
			max_u64(columns[i % count].width,
		                min_u64(cell_width(&grid->cells.items[i]), width));
	while (total_width(grid) > width && narrow_widest(grid))
		continue;
	for (size_t i = count - 1; i-- > 1 && total_width(grid) > width;)
		columns[i].width = 0;

	size_t others = total_width(grid) - columns[count - 1].width;

	if (columns[count - 1].kind != GRID_FIGURE)
		columns[count - 1].width = width - min_u64(width, others);
}

static void drop_callers(struct grid_cell *cell, size_t width)
{
	while (cell_width(cell) > width) {
		char *last = NULL;

		for (char *at = cell->tail; (at = strstr(at, GRID_CALLER)); at++)
			last = at;
		if (!last)
			return;
		*last = '\0';
	}
}

static void put_shortened(struct grid_cell cell, const struct grid_column *column,
                          struct buffer *out)
{
	auto_free char *tail = xstrdup(cell.tail);

	cell.tail = tail;
	drop_callers(&cell, column->width);

	size_t kept = min_u64(display_width(cell.text), MIN_TEXT_WIDTH);

	if (display_width(cell.mark) + kept + display_width(cell.tail) > column->width)
		cell.tail = "";
	if (display_width(cell.mark) + kept > column->width)
		cell.mark = "";

	size_t room = column->width - display_width(cell.mark) - display_width(cell.tail);

	buffer_put_text(out, cell.mark);
	if (column->kind == GRID_FUNCTION)
		shorten_name(out, cell.text, room);
	else
		shorten_middle(out, cell.text, room);
	buffer_put_text(out, cell.tail);
}

/* NULL cells give the heading. */
static void put_line(const struct grid *grid, const struct grid_cell *cells, const char *prefix,
                     struct buffer *out)
{
	auto_buffer struct buffer text = { 0 };
	size_t gap = 0;

	buffer_put_text(out, prefix);
	for (size_t i = 0; i < grid->columns.len; i++) {
		const struct grid_column *column = &grid->columns.items[i];

		if (!column->width)
			continue;
		text.len = 0;
		put_shortened(cells ? cells[i]
		                    : (struct grid_cell){ "", (char *)column->heading, "" },
		              column, &text);

		size_t spare = column->width - display_width(buffer_text(&text));
		size_t before = column->kind == GRID_FIGURE ? spare : 0;

		buffer_printf(out, "%*s%s", (int)(gap + before), "", buffer_text(&text));
		gap = spare - before + GUTTER;
	}
	buffer_put_byte(out, '\n');
}

void grid_put_heading(const struct grid *grid, const char *prefix, struct buffer *out)
{
	put_line(grid, NULL, prefix, out);
}

void grid_put_row(const struct grid *grid, size_t row, const char *prefix, struct buffer *out)
{
	put_line(grid, &grid->cells.items[row * grid->columns.len], prefix, out);
}

void grid_put_table(struct grid *grid, size_t width, const char *row_prefix, struct buffer *out)
{
	if (!grid_rows(grid))
		return;
	grid_fit(grid, width - strlen("# "));
	buffer_put_text(out, "#\n");
	grid_put_heading(grid, "# ", out);
	for (size_t row = 0; row < grid_rows(grid); row++)
		grid_put_row(grid, row, row_prefix, out);
}

void grid_deinit(struct grid *grid)
{
	vec_each(cell, &grid->cells) {
		free(cell->mark);
		free(cell->text);
		free(cell->tail);
	}
	vec_free(&grid->cells);
	vec_free(&grid->columns);
	buffer_deinit(&grid->mark);
	buffer_deinit(&grid->text);
	buffer_deinit(&grid->tail);
}
