/* The text report: a header, the findings, the containers, a table for each event, and what is
 * missing from them. */
#include "view/report/cpu_chart.h"
#include "view/report/memory_tables.h"
#include "view/report/overview.h"
#include "view/report/report_parts.h"
#include "view/report/wait_table.h"

#define MAX_WAITS_SHOWN 6
#define MAX_MEMORY_ROWS 12
/* Wide enough for a function and some of its callers. */
#define STACKS_WIDTH 160

/* It empties the text. */
static void write_out(struct buffer *text, FILE *out)
{
	fputs(buffer_text(text), out);
	text->len = 0;
}

static void write_top(const struct query *query, const struct cpu_figures *figures, FILE *out)
{
	auto_buffer struct buffer text = { 0 };

	report_put_header(&text, query, figures->busy, PAGE_WIDTH, false);
	report_put_selection(&text, query, figures, PAGE_WIDTH);
	if (figures->findings.len)
		buffer_put_text(&text, "#\n");
	overview_put_findings(&text, &figures->findings, "# ", SIZE_MAX, SIZE_MAX);
	cpu_chart_put(&text, &figures->containers, PAGE_WIDTH, SIZE_MAX);
	if (query->filter->memory) {
		memory_put_containers(&text, &figures->containers, STACKS_WIDTH, MAX_MEMORY_ROWS);
		memory_put_stacks(&text, &figures->containers, STACKS_WIDTH, MAX_MEMORY_ROWS, "# ");
	}
	write_out(&text, out);
	if (query->calls || query->filter->memory)
		return;
	report_write_containers(query, &figures->containers.busy, out);
	wait_table_put(
		&text, &figures->containers,
		(struct wait_table_style){ .width = STACKS_WIDTH, .lines = MAX_WAITS_SHOWN });
	write_out(&text, out);
}

static void write_tables(const struct query *query, const struct report_style *style, FILE *out)
{
	auto_buffer struct buffer title = { 0 };

	vec_each(table, &query->tables) {
		buffer_put_text(&title, "#\n");
		report_put_table_title(&title, query, table, PAGE_WIDTH);
		write_out(&title, out);
		report_write_table(query, table, style, out);
	}
}

static void write_footer(const struct query *query, const struct cpu_figures *figures, FILE *out)
{
	auto_buffer struct buffer text = { 0 };
	struct string_set notes;

	report_put_shares(&text, query);
	if (text.len)
		fprintf(out, "#\n# %s\n", buffer_text(&text));
	text.len = 0;
	string_set_init(&notes);
	report_add_notes(query, figures, &notes);
	vec_each(note, &notes.strings)
		comment_put_sentence(&text, *note, PAGE_WIDTH);
	string_set_deinit(&notes);
	write_out(&text, out);
}

void report_write_text(const struct query *query, const struct report_style *style, FILE *out)
{
	struct cpu_figures figures;

	cpu_figures_init(&figures, query, false, report_history_ns(style));
	write_top(query, &figures, out);
	write_tables(query, style, out);
	if (query->calls)
		write_tables(query->calls, style, out);
	write_footer(query, &figures, out);
	cpu_figures_deinit(&figures);
}
