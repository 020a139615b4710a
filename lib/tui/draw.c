/* Paints a screen: a status line, findings and containers, the functions or one's callers, and
 * the keys. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/number.h"
#include "tui/screen.h"
#include "tui/terminal.h"
#include "view/notes/quality.h"
#include "view/report/overview.h"
#include "view/summary.h"

#define PLAIN ""
#define BOLD "\033[1m"
#define HEADING "\033[1;4m"
#define CHOSEN "\033[7m"

/* Below this, only the functions are shown. */
#define BOTH_PANES_MIN_LINES 10

struct canvas {
	struct screen *screen;
	const struct profile *profile;
	struct terminal_size size;
	size_t lines_drawn;
	struct buffer text; /* lines that are yet to be drawn */
	struct buffer line;
	struct buffer out;
};

/* Appends the escaped text in exactly `width` columns, and empties it. A cut is marked, so that a
 * part of a name does not pass for the whole. */
static void put_fitted(struct buffer *out, struct buffer *text, size_t width)
{
	auto_buffer struct buffer escaped = { 0 };

	escape_for_terminal(&escaped, buffer_text(text));
	text->len = 0;

	bool is_cut = display_width(buffer_text(&escaped)) > width;

	/* No character has more than four bytes, and names can be very long. */
	if (is_cut)
		escaped.len = min_u64(escaped.len, 4 * width);
	while (is_cut && escaped.len) {
		while ((escaped.bytes[--escaped.len] & 0xc0) == 0x80)
			continue;
		if (display_width(buffer_text(&escaped)) < width)
			break;
	}
	if (is_cut)
		buffer_put_byte(&escaped, '>');

	const char *fitted = buffer_text(&escaped);

	buffer_printf(out, "%s%*s", fitted, (int)(width - min_u64(width, display_width(fitted))),
	              "");
}

static void end_line(struct canvas *canvas, const char *style)
{
	buffer_printf(&canvas->out, "\033[%zuH%s", ++canvas->lines_drawn, style);
	put_fitted(&canvas->out, &canvas->line, canvas->size.columns);
	buffer_put_text(&canvas->out, "\033[m");
}

/* The last line is for the keys. */
static size_t lines_left(const struct canvas *canvas)
{
	return canvas->size.lines - min_u64(canvas->size.lines, canvas->lines_drawn + 1);
}

static void draw_status(struct canvas *canvas)
{
	struct screen *screen = canvas->screen;
	struct summary summary = summary_of(canvas->profile);
	struct buffer *line = &canvas->line;
	const char *container = buffer_text(&screen->container);

	buffer_put_text(line, screen->is_paused ? "PAUSED  " : "");
	buffer_put_text(line, canvas->profile->is_incomplete ? "INCOMPLETE  " : "");
	if (*container)
		buffer_put(line, container, (size_t)(strrchr(container, '\n') - container));
	else
		buffer_put_text(line, "All containers");
	if (screen->pattern.len)
		buffer_printf(line, "  /%s", buffer_text(&screen->pattern));
	buffer_printf(line, "  %.1f s  %" PRIu64 " samples, %" PRIu64 " lost", summary.seconds,
	              screen->query.samples, summary.lost_samples);
	if (screen->query.tables.len) {
		buffer_printf(line, ", %u%% named  ", quality_named_percent(&screen->query));
		name_event(canvas->profile, screen->query.tables.items[0].event, line);
	}
	end_line(canvas, BOLD);
}

/* Takes text that ends with a newline, or several such lines. */
static void draw_lines(struct canvas *canvas, struct buffer *text, const char *style)
{
	for (struct cursor rest = buffer_cursor(text); rest.left;) {
		struct cursor line = cur_until(&rest, '\n');

		buffer_put(&canvas->line, line.at, line.left);
		end_line(canvas, style);
	}
	text->len = 0;
}

/* `chosen` counts from 1. */
static void draw_grid(struct canvas *canvas, struct grid *grid, size_t chosen)
{
	grid_fit(grid, canvas->size.columns - min_u64(canvas->size.columns, strlen("* ")));
	grid_put_heading(grid, "  ", &canvas->text);
	draw_lines(canvas, &canvas->text, HEADING);
	for (size_t row = 0; row < grid_rows(grid); row++) {
		grid_put_row(grid, row, row + 1 == chosen ? "* " : "  ", &canvas->text);
		draw_lines(canvas, &canvas->text, row + 1 == chosen ? CHOSEN : PLAIN);
	}
}

static void draw_containers(struct canvas *canvas)
{
	const struct screen *screen = canvas->screen;
	const container_list *uses = &screen->containers.busy;
	auto_grid struct grid grid = { 0 };
	bool has_estimate = false;

	overview_put_findings(&canvas->text, &screen->findings, "", canvas->size.columns,
	                      canvas->size.lines / 6);
	draw_lines(canvas, &canvas->text, BOLD);

	size_t count = min_u64(uses->len, lines_left(canvas) / 3);
	size_t first = max_u64(screen->container_at, count) - count;

	overview_add_columns(&grid);
	for (size_t i = first; i < first + count; i++) {
		has_estimate |= cpu_time_is_estimate(uses->items[i].time);
		overview_add_container(&grid, canvas->profile, &uses->items[i]);
	}
	draw_grid(canvas, &grid, screen->container_at - min_u64(screen->container_at, first));
	if (count < uses->len)
		buffer_printf(&canvas->line, "  and %zu more", uses->len - count);
	if (screen->missed.seconds > 0)
		buffer_printf(
			&canvas->line,
			"  Short threads ran %s%.0f%% of the CPU time unsampled; use -G or -a",
			screen->missed.is_estimate ? ESTIMATE_MARK : "",
			missed_percent(screen->missed));
	else if (has_estimate)
		buffer_put_text(&canvas->line,
		                "  " ESTIMATE_MARK " marks an estimate; prof report says why");
	end_line(canvas, PLAIN);
}

static void draw_functions(struct canvas *canvas)
{
	const struct screen *screen = canvas->screen;
	size_t first = screen->cursor - screen->cursor % screen->page_lines;
	size_t end = min_u64(screen->rows.len, first + screen->page_lines);
	auto_grid struct grid grid = { 0 };

	screen_rows_fill(&grid, &screen->query, end ? screen->rows.items + first : NULL,
	                 end - first, false);
	draw_grid(canvas, &grid, screen->cursor - first + 1);
	if (!screen->rows.len) {
		buffer_put_text(&canvas->line,
		                screen->query.samples ? "No row matches." : "No samples.");
		end_line(canvas, PLAIN);
	}
}

static void draw_scrolled(struct canvas *canvas, struct cursor text)
{
	struct screen *screen = canvas->screen;
	size_t count = 0;

	for (struct cursor rest = text; rest.left; count++)
		cur_until(&rest, '\n');
	screen->first_caller_line =
		min_u64(screen->first_caller_line, count - min_u64(count, screen->page_lines));
	for (size_t i = 0; text.left && lines_left(canvas); i++) {
		struct cursor line = cur_until(&text, '\n');

		if (i < screen->first_caller_line)
			continue;
		buffer_put(&canvas->line, line.at, line.left);
		end_line(canvas, PLAIN);
	}
}

static void draw_callers(struct canvas *canvas)
{
	struct screen *screen = canvas->screen;
	auto_free char *text = NULL;
	size_t len = 0;
	FILE *tree = open_memstream(&text, &len);

	buffer_printf(&canvas->line, "Callers of %s", buffer_text(&screen->function));
	end_line(canvas, HEADING);
	if (!tree)
		return;
	if (screen->has_function) {
		const struct query_row *row = screen->rows.items[screen->cursor];

		tree_write(&screen->query.callers.forest, row->tails, row->children,
		           canvas->size.columns, tree);
	} else {
		fputs("No samples.", tree);
	}
	if (fclose(tree) == 0)
		draw_scrolled(canvas, cur_make(text, len));
}

static void draw_keys(struct canvas *canvas)
{
	struct screen *screen = canvas->screen;

	if (screen->is_typing)
		buffer_printf(&canvas->line, "Filter: %s_", buffer_text(&screen->pattern));
	else if (screen->message.len)
		buffer_put_text(&canvas->line, buffer_text(&screen->message));
	else
		buffer_printf(&canvas->line,
		              "q quit  Tab container  Enter callers  / filter  Esc back%s",
		              screen->is_live ? "  p pause  s save" : "");
	end_line(canvas, BOLD);
}

void screen_draw(struct screen *screen)
{
	struct canvas canvas = { .screen = screen,
		                 .profile = screen->profile,
		                 .size = terminal_size() };

	draw_status(&canvas);
	if (canvas.size.lines >= BOTH_PANES_MIN_LINES)
		draw_containers(&canvas);
	screen->page_lines = max_u64(lines_left(&canvas), 2) - 1;
	if (screen->shows_callers)
		draw_callers(&canvas);
	else
		draw_functions(&canvas);
	while (lines_left(&canvas))
		end_line(&canvas, PLAIN);
	if (canvas.lines_drawn < canvas.size.lines)
		draw_keys(&canvas);
	write_all(STDOUT_FILENO, canvas.out.bytes, canvas.out.len);
	buffer_deinit(&canvas.text);
	buffer_deinit(&canvas.line);
	buffer_deinit(&canvas.out);
}
