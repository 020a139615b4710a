/* The report on a terminal: the cause first, and no more than fits. The findings and the containers
 * may take what the rows leave, which keep two fifths of the window, or one beside a chart. */
#include <ctype.h>

#include "base/escape.h"
#include "base/number.h"
#include "view/notes/quality.h"
#include "view/report/cpu_chart.h"
#include "view/report/memory_tables.h"
#include "view/report/overview.h"
#include "view/report/report_parts.h"
#include "view/report/screen_rows.h"
#include "view/report/wait_table.h"
#include "view/summary.h"
#include "view/text/shorten.h"

#define FOOTER_LINES 3
#define PROMPT_LINES 1
/* The empty line above a table, and its heading. */
#define TABLE_TOP_LINES 2
#define MIN_CONTAINER_LINES 3
#define MIN_FINDING_LINES 3
#define WAIT_LINES 4
#define BUSIEST_SPAN_LINES 2
/* With fewer, the rows of CPU time say little, and the waits take most of their lines. */
#define FEW_SAMPLES 50
#define MIN_WIDTH 20
/* For the parts above the rows, where the window does not limit them. */
#define SCROLLING_LINES 40

struct layout {
	const struct query *query;
	const struct report_style *style;
	struct cpu_figures figures;
	size_t width;
	size_t lines;       /* for all but the footer and the prompt */
	size_t rows_wanted; /* the lines that the tables keep, with their headings */
	bool scrolls;
	struct buffer text;
	size_t rows_shown;
	size_t rows_total;
	bool has_wait_rows;
};

static size_t count_lines(struct cursor text)
{
	size_t lines = 0;

	for (; text.left; lines++)
		cur_until(&text, '\n');
	return lines;
}

/* What is left after the text so far and `kept` more, but at least `least`. */
static size_t lines_left(const struct layout *layout, size_t kept, size_t least)
{
	size_t used = count_lines(buffer_cursor(&layout->text)) + kept;

	return max_u64(layout->lines, used + least) - used;
}

static bool has_no_wish(const struct layout *layout)
{
	struct stack_options options = layout->query->callers.options;

	return layout->style->has_default_keys && !options.wants_children && !options.tree;
}

/* Waits are the table itself with --off-cpu and no other wish, or where nothing ran. */
static bool is_of_waits(const struct layout *layout)
{
	return layout->query->filter->off_cpu ? has_no_wish(layout) : !layout->query->samples;
}

static bool has_chart(const struct layout *layout)
{
	return layout->figures.containers.history.slots.count;
}

static size_t lines_below_chart(const struct layout *layout)
{
	return TABLE_TOP_LINES + min_u64(layout->figures.containers.busy.len, MIN_CONTAINER_LINES) +
	       layout->rows_wanted;
}

static void put_findings(struct layout *layout)
{
	size_t kept = 1 + TABLE_TOP_LINES + MIN_CONTAINER_LINES + layout->rows_wanted +
	              (has_chart(layout) ? BUSIEST_SPAN_LINES : 0);

	if (!layout->figures.findings.len)
		return;

	size_t lines = layout->style->shows_all_notes ? SIZE_MAX
	                                              : lines_left(layout, kept, MIN_FINDING_LINES);

	buffer_put_text(&layout->text, "#\n");
	overview_put_findings(&layout->text, &layout->figures.findings, "# ", layout->width, lines);
}

/* Someone who reads a directory looks for a moment first, and so the bars go before the rows. For
 * anyone else they give way, and leave the line of the busiest span, as they do for any chosen
 * table. */
static void put_chart(struct layout *layout)
{
	size_t kept = layout->style->is_of_directory ? 2 * TABLE_TOP_LINES + MIN_CONTAINER_LINES
	                                             : lines_below_chart(layout);
	size_t room = lines_left(layout, kept, 0);
	size_t containers = lines_left(layout, CHART_FIXED_LINES + lines_below_chart(layout), 1);

	cpu_chart_put(&layout->text, &layout->figures.containers, layout->width,
	              room > CHART_FIXED_LINES + 1 && has_no_wish(layout) ? containers : 0);
}

/* What holds threads up is more of an answer than the last rows of CPU time, so it takes from the
 * rows' lines. */
static void put_overview(struct layout *layout)
{
	const struct containers *containers = &layout->figures.containers;
	struct wait_table_style waits = { .width = layout->width, .lines = WAIT_LINES };

	if (!layout->query->filter->off_cpu && !layout->query->calls)
		overview_put_containers(
			&layout->text, containers, &layout->figures.findings, layout->width,
			lines_left(layout, TABLE_TOP_LINES + layout->rows_wanted, 2));

	size_t room = lines_left(layout, 2 * TABLE_TOP_LINES + 1, 0);

	if (layout->query->samples < FEW_SAMPLES)
		waits.lines = max_u64(room * 3 / 4, WAIT_LINES);
	if (room >= WAIT_LINES)
		layout->has_wait_rows = wait_table_put(&layout->text, containers, waits).shown;
}

static void put_waits(struct layout *layout)
{
	struct table_size size = wait_table_put(
		&layout->text, &layout->figures.containers,
		(struct wait_table_style){ layout->width,
	                                   layout->scrolls ? SIZE_MAX
	                                                   : lines_left(layout, TABLE_TOP_LINES, 1),
	                                   true });

	layout->rows_shown = size.shown;
	layout->rows_total = size.total;
	layout->has_wait_rows = size.shown;
}

static void write_text(struct layout *layout, FILE *out)
{
	fputs(buffer_text(&layout->text), out);
	layout->lines -= min_u64(layout->lines, count_lines(buffer_cursor(&layout->text)));
	layout->text.len = 0;
}

/* The tables that are left share the lines that are left. */
static void write_table(struct layout *layout, const struct query *query,
                        const struct query_table *table, size_t tables_left, FILE *out)
{
	size_t lines = lines_left(layout, 0, 0) / tables_left;
	size_t start = layout->text.len;
	auto_grid struct grid grid = { 0 };

	buffer_put_text(&layout->text, "#\n");
	report_put_table_title(&layout->text, query, table, layout->width);

	size_t top = count_lines(cur_from(buffer_cursor(&layout->text), start)) + 1;
	auto_vec row_list rows =
		screen_rows_choose(query, table, layout->style->percent_limit,
	                           layout->scrolls ? SIZE_MAX : max_u64(lines, top + 1) - top);

	screen_rows_fill(&grid, query, rows.items, rows.len,
	                 layout->style->shows_samples || report_counts_branches(query));
	grid_fit(&grid, layout->width - strlen("# "));
	grid_put_heading(&grid, "# ", &layout->text);
	for (size_t i = 0; i < rows.len; i++) {
		grid_put_row(&grid, i, "  ", &layout->text);
		write_text(layout, out);
		if (query->callers.options.tree &&
		    rows.items[i]->children_percent >= TREE_MIN_PERCENT)
			tree_write(&query->callers.forest, rows.items[i]->tails, table->total,
			           layout->width, out);
	}
	layout->rows_shown += rows.len;
	layout->rows_total += table->rows.len;
}

static void write_tables(struct layout *layout, FILE *out)
{
	const struct query *calls = layout->query->calls;
	size_t left = layout->query->tables.len + (calls ? calls->tables.len : 0);

	for (const struct query *query = layout->query; query; query = query->calls) {
		vec_each(table, &query->tables)
			write_table(layout, query, table, left--, out);
	}
}

static void write_memory(struct layout *layout, FILE *out)
{
	const struct containers *containers = &layout->figures.containers;

	memory_put_containers(&layout->text, containers, layout->width,
	                      lines_left(layout, TABLE_TOP_LINES + layout->rows_wanted, 2));
	if (!has_no_wish(layout) || layout->scrolls) {
		write_tables(layout, out);
		return;
	}

	struct table_size size = memory_put_stacks(&layout->text, containers, layout->width,
	                                           lines_left(layout, TABLE_TOP_LINES, 1), "  ");

	layout->rows_shown = size.shown;
	layout->rows_total = size.total;
}

/* A name that a shell or a glob would read otherwise is left out of the hint. */
static void put_worst_container(const struct layout *layout, struct buffer *out)
{
	const struct cpu_figures *figures = &layout->figures;
	const container_list *uses = &figures->containers.busy;
	auto_buffer struct buffer name = { 0 };

	if (uses->len < 2)
		return;

	row_id label =
		figures->findings.len ? figures->findings.items[0].label : uses->items[0].label;

	/* No filter chooses one service. */
	if (!profile_label(layout->query->profile, label)->name)
		return;
	name_container(layout->query->profile, label, &name);
	if (strspn(buffer_text(&name), SHELL_SAFE) == name.len && name.bytes[0] != '-')
		buffer_printf(out, " --container %s", buffer_text(&name));
}

/* One line, or nothing. A command that was cut would be of no use. */
static void put_next(const struct layout *layout, struct buffer *out)
{
	const struct query *query = layout->query;
	const char *command = layout->style->command;
	bool follows_memory = summary_traits(query->profile).of_any & RUN_FOLLOWS_MEMORY;
	auto_buffer struct buffer line = { 0 };

	if (!command || strspn(command, SHELL_SAFE " ") < strlen(command) || query->calls ||
	    query->callers.options.tree || (!query->samples && !layout->has_wait_rows))
		return;
	buffer_printf(&line, "# Next: %s", command);
	if (layout->has_wait_rows || query->filter->off_cpu)
		buffer_put_text(&line, " --off-cpu");
	else if (follows_memory)
		buffer_put_text(&line, " --memory");
	if (layout->has_wait_rows
	            ? is_of_waits(layout)
	            : !follows_memory || query->filter->memory || query->filter->off_cpu) {
		put_worst_container(layout, &line);
		buffer_put_text(&line, " -g");
	}
	if (line.len <= layout->width)
		buffer_printf(out, "%s\n", buffer_text(&line));
}

/* A note gives its cause first, and then the details and the fix. */
static void put_cause(struct buffer *out, const char *note)
{
	size_t len = 0;

	while (note[len] && !(strchr(";:", note[len]) && note[len + 1] == ' ' &&
	                      !isdigit((unsigned char)note[len + 2])))
		len++;
	buffer_put(out, note, len);
	buffer_put_text(out, len && note[len - 1] == '.' ? " " : ". ");
}

static bool fits(struct cursor text, size_t width, size_t lines)
{
	for (; text.left && lines; lines--) {
		auto_free char *line = cur_dup(cur_until(&text, '\n'));

		if (display_width(line) > width)
			return false;
	}
	return !text.left;
}

static void put_first_lines(struct buffer *out, struct cursor text, size_t width, size_t lines)
{
	while (text.left && lines--) {
		auto_free char *line = cur_dup(cur_until(&text, '\n'));

		shorten_middle(out, line, width);
		buffer_put_text(out, text.left && !lines ? " …\n" : "\n");
	}
}

/* As many as fit whole, and else the start of the first. */
static void put_causes(struct buffer *out, const struct string_set *notes, size_t width,
                       size_t lines)
{
	auto_buffer struct buffer causes = { 0 };
	auto_buffer struct buffer wrapped = { 0 };

	for (size_t i = 1; i < notes->strings.len; i++) {
		put_cause(&causes, notes->strings.items[i]);
		wrapped.len = 0;
		comment_put_sentence(&wrapped, buffer_text(&causes), width);
		if (i > 1 && !fits(buffer_cursor(&wrapped), width, lines))
			return;
		out->len = 0;
		put_first_lines(out, buffer_cursor(&wrapped), width, lines);
	}
}

/* In full if they fit, and else only their causes. Returns how many there are in that case. */
static size_t put_notes(const struct layout *layout, size_t lines, struct buffer *out)
{
	struct string_set notes;
	size_t count = 0;

	/* What is missing from all figures comes before what is missing from some names. */
	string_set_init(&notes);
	quality_add_losses(layout->query->profile, &notes);
	report_add_notes(layout->query, &layout->figures, &notes);
	vec_each(note, &notes.strings)
		comment_put_sentence(out, *note, layout->width);
	if (!layout->style->shows_all_notes && !fits(buffer_cursor(out), layout->width, lines)) {
		put_causes(out, &notes, layout->width - strlen(" ."), lines);
		count = notes.strings.len - 1;
	}
	string_set_deinit(&notes);
	return count;
}

/* Its pieces are in the order of their worth, and those that do not fit on the line are dropped. */
static void put_summary(const struct layout *layout, size_t unsaid_notes, struct buffer *out)
{
	auto_buffer struct buffer text = { 0 };
	struct comment comment = { &text, layout->width, " ", "# ", .used = 0 };

	if (unsaid_notes) {
		buffer_put_text(&comment.piece, "-v has ");
		put_counted(&comment.piece, unsaid_notes, "note");
		buffer_put_text(&comment.piece, " in full.");
	}
	comment_end_piece(&comment);
	if (layout->rows_shown < layout->rows_total && layout->style->percent_limit == 0)
		buffer_printf(&comment.piece, "%zu of %zu rows; --stdio has all.",
		              layout->rows_shown, layout->rows_total);
	comment_end_piece(&comment);
	report_put_brief_shares(&comment.piece, layout->query);
	comment_end(&comment);

	struct cursor rest = buffer_cursor(&text);
	struct cursor line = cur_until(&rest, '\n');

	if (line.left)
		buffer_printf(out, "%.*s\n", (int)line.left, (const char *)line.at);
}

static void put_footer(struct layout *layout)
{
	auto_buffer struct buffer next = { 0 };
	auto_buffer struct buffer notes = { 0 };

	put_next(layout, &next);

	size_t unsaid = put_notes(layout, FOOTER_LINES - 1 - (next.len > 0), &notes);

	buffer_put_text(&layout->text, buffer_text(&notes));
	put_summary(layout, unsaid, &layout->text);
	buffer_put_text(&layout->text, buffer_text(&next));
}

static void layout_init(struct layout *layout, const struct query *query,
                        const struct report_style *style)
{
	size_t window = style->window_lines ? style->window_lines : SCROLLING_LINES;
	size_t rows = 0;

	vec_each(table, &query->tables)
		rows += table->rows.len;
	*layout = (struct layout){
		.query = query,
		.style = style,
		.width = max_u64(style->window_columns, MIN_WIDTH),
		.lines = window - min_u64(window, FOOTER_LINES + PROMPT_LINES),
		/* One tree can be taller than the window. */
		.scrolls = !style->window_lines || query->callers.options.tree,
	};
	cpu_figures_init(&layout->figures, query, true, report_history_ns(style));
	layout->rows_wanted =
		TABLE_TOP_LINES +
		min_u64(rows, window * (has_chart(layout) && has_no_wish(layout) ? 1 : 2) / 5);
}

void report_write_screen(const struct query *query, const struct report_style *style, FILE *out)
{
	struct layout layout;

	layout_init(&layout, query, style);
	report_put_header(&layout.text, query, layout.figures.busy, layout.width, true);
	report_put_selection(&layout.text, query, &layout.figures, layout.width);
	put_findings(&layout);
	put_chart(&layout);
	if (query->filter->memory) {
		write_memory(&layout, out);
	} else if (is_of_waits(&layout)) {
		put_waits(&layout);
	} else {
		put_overview(&layout);
		write_tables(&layout, out);
	}
	put_footer(&layout);
	write_text(&layout, out);
	cpu_figures_deinit(&layout.figures);
	buffer_deinit(&layout.text);
}
