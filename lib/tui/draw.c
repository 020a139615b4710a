/* Paints a screen: a status line, the containers, the functions or one's callers, and the keys. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/fd.h"
#include "base/number.h"
#include "tui/screen.h"
#include "tui/terminal.h"
#include "view/labels.h"
#include "view/notes/quality.h"
#include "view/summary.h"

#define PLAIN ""
#define BOLD "\033[1m"
#define HEADING "\033[1;4m"
#define CHOSEN "\033[7m"

#define GUTTER 2
#define SHARE_WIDTH 10
#define CONTAINER_FIGURES_WIDTH 42
#define NAME_MIN_WIDTH 16
/* Columns before the last are left out where it would get less than this. */
#define LAST_COLUMN_MIN_WIDTH 24
/* Below this, only the functions are shown. */
#define BOTH_PANES_MIN_LINES 10

struct canvas {
	struct screen *screen;
	const struct profile *profile;
	struct terminal_size size;
	size_t lines_drawn;
	struct buffer text; /* being put together, not yet escaped */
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

static void end_cell(struct canvas *canvas, size_t width)
{
	put_fitted(&canvas->line, &canvas->text, width);
	buffer_printf(&canvas->line, "%*s", GUTTER, "");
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

static void put_figure(struct buffer *line, bool is_known, double value, int width,
                       const char *unit)
{
	if (is_known)
		buffer_printf(line, "%*.*f%s  ", width - (int)strlen(unit), *unit ? 0 : 2, value,
		              unit);
	else
		buffer_printf(line, "%*s  ", width, "-");
}

static void draw_container(struct canvas *canvas, const struct container_use *use, size_t width,
                           bool is_chosen)
{
	const struct label_row *label = profile_label(canvas->profile, use->label);
	struct buffer *line = &canvas->line;
	auto_buffer struct buffer cores = { 0 };

	buffer_put_text(line, is_chosen ? "* " : "  ");
	name_container(canvas->profile, use->label, &canvas->text);
	end_cell(canvas, width);
	container_put_cores(use, &cores);
	buffer_printf(line, "%*s  ", (int)sizeof("Cores"), buffer_text(&cores));
	put_figure(line, label->limit_millicores, label_limit_cores(label), sizeof("Limit"), "");
	put_figure(line, use->periods > 0, use->periods > 0 ? container_throttled_percent(use) : 0,
	           sizeof("Throttled"), "%");
	put_figure(line, !canvas->screen->whole->off_cpu, amount_percent(use->kernel, use->total),
	           sizeof("Kernel"), "%");
	name_frame(canvas->profile, use->hottest_frame, line);
	end_line(canvas, is_chosen ? CHOSEN : PLAIN);
}

static size_t take_text_width(struct canvas *canvas)
{
	auto_buffer struct buffer escaped = { 0 };

	escape_for_terminal(&escaped, buffer_text(&canvas->text));
	canvas->text.len = 0;
	return display_width(buffer_text(&escaped));
}

static void draw_containers(struct canvas *canvas)
{
	const struct screen *screen = canvas->screen;
	const container_list *uses = &screen->containers;
	size_t count = min_u64(uses->len, canvas->size.lines / 3);
	size_t first = max_u64(screen->container_at, count) - count;
	size_t room = max_u64(canvas->size.columns, CONTAINER_FIGURES_WIDTH + NAME_MIN_WIDTH) -
	              CONTAINER_FIGURES_WIDTH;
	size_t width = NAME_MIN_WIDTH;
	bool has_estimate = false;

	for (size_t i = first; i < first + count; i++) {
		has_estimate |= cpu_time_is_estimate(uses->items[i].time);
		name_container(canvas->profile, uses->items[i].label, &canvas->text);
		width = max_u64(width, min_u64(take_text_width(canvas), room));
	}
	buffer_printf(&canvas->line, "  %-*s   Cores   Limit   Throttled   Kernel  Hottest",
	              (int)width, "Container");
	end_line(canvas, HEADING);
	for (size_t i = first; i < first + count; i++)
		draw_container(canvas, &uses->items[i], width, i + 1 == screen->container_at);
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

/* A NULL row gives the heading. */
static void put_cell(const struct canvas *canvas, const struct query_row *row, size_t column,
                     struct buffer *out)
{
	const struct sort_key *key = canvas->screen->keys->items[column];

	if (row)
		sort_key_label(key, canvas->profile, row->ids[key->source], out);
	else
		buffer_put_text(out, key->heading);
}

/* Of the columns before the last; 0 for one that has no room. The caller frees them. */
static size_t *fit_columns(struct canvas *canvas, size_t first, size_t end)
{
	const struct screen *screen = canvas->screen;
	size_t *widths = xcalloc(screen->keys->len, sizeof(*widths));
	size_t widest = max_u64(canvas->size.columns / 5, NAME_MIN_WIDTH);
	size_t used = SHARE_WIDTH + LAST_COLUMN_MIN_WIDTH;

	for (size_t column = 0; column + 1 < screen->keys->len; column++) {
		size_t width = strlen(screen->keys->items[column]->heading);

		for (size_t i = first; i < end; i++) {
			put_cell(canvas, screen->rows.items[i], column, &canvas->text);
			width = max_u64(width, min_u64(take_text_width(canvas), widest));
		}
		if (used + width + GUTTER > canvas->size.columns)
			break;
		used += width + GUTTER;
		widths[column] = width;
	}
	return widths;
}

static void draw_row(struct canvas *canvas, const struct query_row *row, const size_t *widths,
                     const char *style)
{
	size_t last = canvas->screen->keys->len - 1;

	for (size_t column = 0; column < last && widths[column]; column++) {
		put_cell(canvas, row, column, &canvas->text);
		end_cell(canvas, widths[column]);
	}
	put_cell(canvas, row, last, &canvas->line);
	end_line(canvas, style);
}

static void draw_functions(struct canvas *canvas)
{
	const struct screen *screen = canvas->screen;
	size_t first = screen->cursor - screen->cursor % screen->page_lines;
	size_t end = min_u64(screen->rows.len, first + screen->page_lines);
	auto_free size_t *widths = fit_columns(canvas, first, end);

	buffer_put_text(&canvas->line, screen->wants_children ? "Children  " : "Overhead  ");
	draw_row(canvas, NULL, widths, HEADING);
	for (size_t i = first; i < end; i++) {
		const struct query_row *row = screen->rows.items[i];
		bool is_chosen = i == screen->cursor;

		buffer_printf(&canvas->line, "%c%6.2f%%  ", is_chosen ? '*' : ' ',
		              row->children_percent);
		draw_row(canvas, row, widths, is_chosen ? CHOSEN : PLAIN);
	}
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

		tree_write(&screen->query.callers.forest, row->tails, row->children, tree);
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
