#include "view/report/report_parts.h"

#include <inttypes.h>

#include "view/branches.h"
#include "view/notes/memory_notes.h"
#include "view/notes/quality.h"
#include "view/summary.h"

#define MAX_HOSTS_NAMED 3
/* With less CPU time than this, a target needs no other reason to have no sample. */
#define IDLE_SECONDS 0.1
/* A shorter recording is itself the moment that someone chose. */
#define LONG_RECORDING_NS (20 * NS_PER_S)

static void put_hosts(struct buffer *out, const struct profile *profile)
{
	size_t start = out->len;
	size_t count = summary_list_hosts(profile, out);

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
	if (row->unit_name)
		buffer_printf(out, " in %s", profile_string(profile, row->unit_name));
	else if (row->unit == UNIT_BYTES)
		buffer_printf(out, " from 1 fault in %" PRIu64, row->period);
	else if (row->frequency)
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

static void put_events(struct comment *comment, const struct query *query)
{
	summary_list_events(query->profile, query->filter->off_cpu, describe_event,
	                    &comment->piece);
	comment_end_piece(comment);
}

/* A terminal gets one line if it can. Where that has cores, the event of time goes unsaid. */
void report_put_header(struct buffer *out, const struct query *query, struct cpu_time busy,
                       size_t width, bool is_brief)
{
	struct comment comment = { out, width, "  ", "# ", .used = 0 };
	struct buffer *piece = &comment.piece;
	struct summary summary = summary_of(query->profile);
	bool has_cores = cpu_time_is_known(busy) && summary.seconds > 0;
	bool is_of_machine = is_brief && has_cores && accounts_cover_all_cpus(query->profile);

	put_hosts(piece, query->profile);
	comment_end_piece(&comment);
	name_date(summary.start_time, piece);
	comment_end_piece(&comment);
	if (summary.seconds > 0 || summary.cpus)
		buffer_printf(piece, "%.*f s", summary.seconds < 1 ? 3 : 1, summary.seconds);
	comment_end_piece(&comment);
	if (!is_brief || !has_cores || query->tables.len != 1 ||
	    query->tables.items[0].total.cpu_seconds == 0)
		put_events(&comment, query);
	if (!is_of_machine && summary.cpus)
		put_counted(piece, summary.cpus, "CPU");
	comment_end_piece(&comment);
	if (has_cores) {
		buffer_printf(piece, "%s%.1f ", cpu_time_mark(busy),
		              busy.seconds / summary.seconds);
		if (is_of_machine)
			buffer_printf(piece, "of %" PRIu64 " ", summary.cpus);
		buffer_put_text(piece, "cores busy");
	}
	comment_end_piece(&comment);
	put_totals(piece, query, &summary);
	comment_end_piece(&comment);
	if (query->profile->slots.ns) {
		buffer_put_text(piece, "slots of ");
		put_duration(piece, query->profile->slots.ns);
	}
	comment_end(&comment);
}

/* --time may lie beyond the end. */
static void put_no_match(struct buffer *out, const struct query *query)
{
	buffer_put_text(out, "No sample passes the filters.");
	if (!query->filter->first_time)
		return;
	buffer_put_text(out, " The files hold ");
	summary_put_held_time(out, summary_held_time(query->profile));
	buffer_put_byte(out, '.');
}

void report_put_selection(struct buffer *out, const struct query *query,
                          const struct cpu_figures *figures, size_t width)
{
	auto_buffer struct buffer text = { 0 };

	if (!query->filter->candidates && query->calls) {
		buffer_put_text(&text,
		                "No branches: the target was idle, or never reached --from.");
	} else if (!query->filter->candidates && query->filter->memory) {
		buffer_put_text(&text,
		                "No samples: no sampled page was still resident at the end.");
	} else if (!query->filter->candidates) {
		buffer_put_text(&text,
		                quality_explain_no_samples(query->profile,
		                                           figures->busy.seconds > IDLE_SECONDS ||
		                                                   figures->findings.len));
	} else if (!query->samples) {
		put_no_match(&text, query);
	} else if (query->samples < query->filter->candidates) {
		buffer_put_text(&text, "Percentages are of the ");
		put_samples(&text, query, query->samples);
		buffer_put_text(&text, " that passed the filters.");
	}
	comment_put_sentence(out, buffer_text(&text), width);
}

void report_put_table_title(struct buffer *out, const struct query *query,
                            const struct query_table *table, size_t width)
{
	auto_buffer struct buffer title = { 0 };

	if (summary_list_events(query->profile, query->filter->off_cpu, describe_event, &title) < 2)
		return;
	title.len = 0;
	put_counted(&title, table->total.samples, "sample");
	buffer_put_text(&title, " of ");
	name_event(query->profile, table->event, &title);
	comment_put_sentence(out, buffer_text(&title), width);
}

uint64_t report_history_ns(const struct report_style *style)
{
	return style->is_of_directory ? 0 : LONG_RECORDING_NS;
}

static bool has_stacks(const struct query *query)
{
	return query->stacks[STACKS_NOT_TRIED] < query->samples;
}

void report_put_shares(struct buffer *out, const struct query *query)
{
	if (!query->samples)
		return;
	buffer_printf(out, "%u%% of %s are named", quality_named_percent(query),
	              query->calls ? "targets" : "samples");
	if (has_stacks(query))
		buffer_printf(out, " and %" PRIu64 "%% of stacks are whole",
		              100 * query->stacks[STACKS_WHOLE] / query->samples);
	buffer_put_byte(out, '.');
}

void report_put_brief_shares(struct buffer *out, const struct query *query)
{
	if (!query->samples)
		return;
	buffer_printf(out, "%u%% named", quality_named_percent(query));
	if (has_stacks(query))
		buffer_printf(out, ", %" PRIu64 "%% of stacks whole",
		              100 * query->stacks[STACKS_WHOLE] / query->samples);
	buffer_put_byte(out, '.');
}

void report_add_notes(const struct query *query, const struct cpu_figures *figures,
                      struct string_set *notes)
{
	struct stack_options options = query->callers.options;

	quality_add_gaps(query, notes);
	if (has_stacks(query) || options.wants_children || options.tree)
		quality_add_stacks(query, notes);
	quality_add_losses(query->profile, notes);
	cpu_notes_add(query, figures, notes);
	memory_notes_add(&figures->containers, notes);
}

bool report_counts_branches(const struct query *query)
{
	return query->calls || query->counts_calls;
}

const char *report_size_heading(const struct query *query)
{
	if (!profile_weighs_sizes(query->profile))
		return NULL;
	return query->filter->memory ? "Bytes" : "Weight";
}

const char *report_count_heading(const struct query *query)
{
	if (query->counts_calls)
		return "Calls";
	return query->calls ? "Branches" : "Samples";
}
