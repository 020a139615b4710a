/* The text report: a header, a table for each event, and what is missing from them. */
#include "view/report/report.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/escape.h"
#include "base/number.h"
#include "view/branches.h"
#include "view/notes/cpu_notes.h"
#include "view/notes/quality.h"
#include "view/summary.h"

#define PAGE_WIDTH 100
#define MAX_HOSTS_NAMED 3
#define PROMPT_LINES 1
/* With less CPU time than this, a target needs no other reason to have no sample. */
#define IDLE_SECONDS 0.1

/* Lines that start with '#', broken between pieces. */
struct comment {
	FILE *out;
	const char *separator;
	const char *continuation; /* starts each line after the first */
	size_t used;
	struct buffer piece; /* being put together, not yet escaped */
};

static void end_piece(struct comment *comment)
{
	auto_buffer struct buffer escaped = { 0 };
	const char *lead = comment->used ? comment->separator : "# ";

	escape_for_terminal(&escaped, buffer_text(&comment->piece));
	comment->piece.len = 0;

	size_t width = display_width(buffer_text(&escaped));

	if (!width)
		return;
	if (comment->used && comment->used + strlen(lead) + width > PAGE_WIDTH) {
		fputc('\n', comment->out);
		lead = comment->continuation;
		comment->used = 0;
	}
	fprintf(comment->out, "%s%s", lead, buffer_text(&escaped));
	comment->used += strlen(lead) + width;
}

static void end_comment(struct comment *comment)
{
	end_piece(comment);
	if (comment->used)
		fputc('\n', comment->out);
	buffer_deinit(&comment->piece);
}

static void write_sentence(const char *text, FILE *out)
{
	struct comment comment = { .out = out, .separator = " ", .continuation = "#   " };
	const char *command = strstr(text, DEBUG_DIR_COMMAND);

	/* A command stays on one line, so that it can be copied. */
	for (; *text; text++) {
		if (*text == ' ' && (!command || text < command))
			end_piece(&comment);
		else
			buffer_put_byte(&comment.piece, (uint8_t)*text);
	}
	end_comment(&comment);
}

/* With commas between the thousands, as in 15,452. */
static void put_grouped(struct buffer *out, uint64_t number)
{
	uint64_t scale = 1;

	while (number / scale >= 1000)
		scale *= 1000;
	buffer_printf(out, "%" PRIu64, number / scale);
	for (scale /= 1000; scale; scale /= 1000)
		buffer_printf(out, ",%03" PRIu64, number / scale % 1000);
}

static void put_counted(struct buffer *out, uint64_t count, const char *noun)
{
	const char *plural = noun[strlen(noun) - 1] == 'h' ? "es" : "s";

	put_grouped(out, count);
	buffer_printf(out, " %s%s", noun, count == 1 ? "" : plural);
}

static void put_hosts(struct buffer *out, const struct profile *profile)
{
	size_t start = out->len;
	size_t count = summary_list_names(profile, TABLE_HOST, name_host, out);

	if (count > MAX_HOSTS_NAMED) {
		out->len = start;
		put_counted(out, count, "host");
	}
}

static void describe_event(const struct profile *profile, row_id event, struct buffer *out)
{
	const struct event_row *row = profile_event(profile, event);

	name_event(profile, event, out);
	if (event_is_off_cpu(profile, event) || event_is_branch(profile, event))
		return;
	if (row->frequency)
		buffer_printf(out, " at %" PRIu32 " Hz", row->frequency);
	else if (row->period > 1)
		buffer_printf(out, " every %" PRIu64 "%s", row->period,
		              row->unit == UNIT_NANOSECONDS ? " ns" : "");
}

static void put_samples(struct buffer *out, const struct query *query, uint64_t count)
{
	put_counted(out, count, query->calls ? "branch" : "sample");
}

static void put_totals(struct buffer *out, const struct query *query, const struct summary *summary)
{
	put_samples(out, query, query->filter->candidates);
	buffer_put_text(out, ", ");
	if (!query->calls) {
		put_grouped(out, summary->lost_samples);
		buffer_put_text(out, " lost");
		return;
	}
	put_grouped(out, summary->dropped_branches);
	buffer_put_text(out, " dropped for kernel addresses, ");
	put_counted(out, summary->branch_gaps, "gap");
}

static void write_header(const struct query *query, struct cpu_time busy, FILE *out)
{
	const struct profile *profile = query->profile;
	struct comment comment = { .out = out, .separator = "  ", .continuation = "# " };
	struct buffer *piece = &comment.piece;
	struct summary summary = summary_of(profile);

	put_hosts(piece, profile);
	end_piece(&comment);
	name_date(summary.start_time, piece);
	end_piece(&comment);
	buffer_printf(piece, "%.*f s", summary.seconds < 1 ? 3 : 1, summary.seconds);
	end_piece(&comment);
	summary_list_events(profile, query->filter->off_cpu, describe_event, piece);
	end_piece(&comment);
	put_counted(piece, summary.cpus, "CPU");
	end_piece(&comment);
	if (cpu_time_is_known(busy) && summary.seconds > 0)
		buffer_printf(piece, "%s%.1f cores busy", cpu_time_mark(busy),
		              busy.seconds / summary.seconds);
	end_piece(&comment);
	put_totals(piece, query, &summary);
	end_comment(&comment);
}

static void write_selection(const struct query *query, struct cpu_time busy, FILE *out)
{
	auto_buffer struct buffer text = { 0 };

	if (!query->filter->candidates && query->calls) {
		buffer_put_text(&text,
		                "No branches: the target was idle, or never reached --from.");
	} else if (!query->filter->candidates) {
		buffer_put_text(&text, quality_explain_no_samples(query->profile,
		                                                  busy.seconds > IDLE_SECONDS));
	} else if (!query->samples) {
		buffer_put_text(&text, "No sample passes the filters.");
	} else if (query->samples < query->filter->candidates) {
		buffer_put_text(&text, "Percentages are of the ");
		put_samples(&text, query, query->samples);
		buffer_put_text(&text, " that passed the filters.");
	}
	write_sentence(buffer_text(&text), out);
}

static void write_table_title(const struct query *query, const struct query_table *table, FILE *out)
{
	auto_buffer struct buffer title = { 0 };

	put_counted(&title, table->total.samples, "sample");
	buffer_put_text(&title, " of ");
	name_event(query->profile, table->event, &title);
	write_sentence(buffer_text(&title), out);
}

static void write_shares(const struct query *query, bool has_stacks, FILE *out)
{
	fprintf(out, "#\n# %u%% of %s are named", quality_named_percent(query),
	        query->calls ? "targets" : "samples");
	if (has_stacks)
		fprintf(out, " and %" PRIu64 "%% of stacks are whole",
		        100 * query->stacks[STACKS_WHOLE] / query->samples);
	fputs(".\n", out);
}

static void write_footer(const struct query *query, const struct cpu_figures *figures, FILE *out)
{
	bool has_stacks = query->stacks[STACKS_NOT_TRIED] < query->samples;
	struct stack_options options = query->callers.options;
	struct string_set notes;

	string_set_init(&notes);
	quality_add_gaps(query, &notes);
	if (has_stacks || options.wants_children || options.tree)
		quality_add_stacks(query, &notes);
	quality_add_losses(query->profile, &notes);
	cpu_notes_add(query, figures, &notes);
	if (query->samples)
		write_shares(query, has_stacks, out);
	vec_each(note, &notes.strings)
		write_sentence(*note, out);
	string_set_deinit(&notes);
}

static void write_top(const struct query *query, const struct cpu_figures *figures, FILE *out)
{
	write_header(query, figures->busy, out);
	write_selection(query, figures->busy, out);
	if (!query->calls)
		report_write_containers(query, &figures->containers, out);
}

static void write_event_tables(const struct query *query, const struct report_style *style,
                               size_t max_rows, FILE *out)
{
	auto_buffer struct buffer events = { 0 };
	bool has_several_events = summary_list_events(query->profile, query->filter->off_cpu,
	                                              describe_event, &events) > 1;

	vec_each(table, &query->tables) {
		struct query_table shown = *table;

		shown.rows.len = min_u64(table->rows.len, max_rows);
		fputs("#\n", out);
		if (has_several_events)
			write_table_title(query, table, out);
		report_write_table(query, &shown, style, out);
		if (shown.rows.len < table->rows.len)
			fprintf(out,
			        "# %zu of %zu rows; to see all, add --stdio or pipe to less.\n",
			        shown.rows.len, table->rows.len);
	}
}

static void write_tables(const struct query *query, const struct report_style *style,
                         size_t max_rows, FILE *out)
{
	write_event_tables(query, style, max_rows, out);
	if (query->calls)
		write_event_tables(query->calls, style, max_rows, out);
}

/* The lines that a terminal takes for the text, of which it wraps the long ones. */
static size_t screen_lines(const char *text, size_t columns)
{
	size_t lines = 0;

	for (struct cursor rest = cur_of_text(text); rest.left; lines++) {
		struct cursor line = cur_until(&rest, '\n');
		auto_free char *copy = xstrndup((const char *)line.at, line.left);
		size_t width = display_width(copy);

		if (columns && width)
			lines += (width - 1) / columns;
	}
	return lines;
}

/* At least one row of each table stays, however small the window. */
static size_t rows_that_fit(const struct query *query, const struct report_style *style,
                            size_t other_lines)
{
	size_t rows = style->window_lines;

	for (; rows > 1; rows--) {
		auto_free char *text = NULL;
		size_t len = 0;
		FILE *draft = open_memstream(&text, &len);

		if (!draft)
			break;
		write_tables(query, style, rows, draft);
		if (fclose(draft) != 0 ||
		    other_lines + screen_lines(text, style->window_columns) <= style->window_lines)
			break;
	}
	return rows;
}

/* Returns false, with nothing written, if there is no memory for a draft. */
static bool write_fitted(const struct query *query, const struct cpu_figures *figures,
                         const struct report_style *style, FILE *out)
{
	auto_free char *text = NULL;
	size_t len = 0;
	FILE *draft = open_memstream(&text, &len);

	if (!draft)
		return false;
	write_top(query, figures, draft);
	fflush(draft);

	size_t top_len = len;

	write_footer(query, figures, draft);
	if (fclose(draft) != 0)
		return false;

	size_t other_lines = screen_lines(text, style->window_columns) + PROMPT_LINES;

	fwrite(text, 1, top_len, out);
	write_tables(query, style, rows_that_fit(query, style, other_lines), out);
	fputs(text + top_len, out);
	return true;
}

void report_write_text(const struct query *query, const struct report_style *style, FILE *out)
{
	struct cpu_figures figures = cpu_figures_of(query);

	/* One tree can be taller than the window. */
	if (!style->window_lines || query->callers.options.tree ||
	    !write_fitted(query, &figures, style, out)) {
		write_top(query, &figures, out);
		write_tables(query, style, SIZE_MAX, out);
		write_footer(query, &figures, out);
	}
	vec_free(&figures.containers);
}
