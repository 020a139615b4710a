/* Scripts depend on this shape: add fields, and change none. */
#include <inttypes.h>

#include "base/escape.h"
#include "view/branches.h"
#include "view/json_fields.h"
#include "view/labels.h"
#include "view/notes/cpu_notes.h"
#include "view/notes/memory_notes.h"
#include "view/notes/quality.h"
#include "view/report/report_parts.h"
#include "view/summary.h"

static row_id first_event_of(const struct profile *profile, bool off_cpu)
{
	for (row_id event = 1; event < profile_count(profile, TABLE_EVENT); event++) {
		if (event_is_off_cpu(profile, event) == off_cpu)
			return event;
	}
	return 0;
}

static void put_figure(struct buffer *json, const char *field, bool is_known, double value)
{
	if (is_known)
		buffer_printf(json, ", \"%s\": %.3f", field, value);
	else
		buffer_printf(json, ", \"%s\": null", field);
}

static void put_cores(struct buffer *json, struct cpu_time time, double cores)
{
	put_figure(json, "cores", cores > 0, cores);
	buffer_printf(json, ", \"cores_estimated\": %s",
	              cpu_time_is_estimate(time) ? "true" : "false");
}

static const char *sampler_name(struct traits traits)
{
	if (traits.of_all & RUN_USES_PTRACE)
		return "ptrace";
	return traits.of_any & RUN_USES_PTRACE ? "perf, ptrace" : "perf";
}

static void put_recording(struct buffer *json, const struct profile *profile,
                          const struct filter *filter, struct cpu_time busy)
{
	struct summary summary = summary_of(profile);
	row_id first_event = first_event_of(profile, filter->off_cpu);
	auto_buffer struct buffer hosts = { 0 };
	auto_buffer struct buffer events = { 0 };

	summary_list_names(profile, TABLE_HOST, name_host, &hosts);
	summary_list_events(profile, filter->off_cpu, name_event, &events);
	buffer_put_text(json, "{\"host\": ");
	escape_for_json(json, buffer_text(&hosts));
	buffer_put_text(json, ", \"event\": ");
	escape_for_json(json, buffer_text(&events));
	buffer_printf(json, ", \"frequency\": %" PRIu32 ", \"seconds\": %.3f",
	              profile_event(profile, first_event)->frequency, summary.seconds);
	put_cores(json, busy,
	          cpu_time_is_known(busy) && summary.seconds > 0 ? busy.seconds / summary.seconds
	                                                         : 0);
	if (profile_is_branches(profile))
		buffer_printf(json, ", \"dropped_branches\": %" PRIu64 ", \"gaps\": %" PRIu64,
		              summary.dropped_branches, summary.branch_gaps);
	buffer_printf(json, ", \"sampler\": \"%s\"", sampler_name(summary_traits(profile)));
	if (profile->slots.ns) {
		buffer_put_text(json, ", \"time_quantum\": ");
		put_seconds(json, profile->slots.ns);
	}
	if (summary.skipped_samples)
		buffer_printf(json, ", \"skipped_at_most\": %" PRIu64, summary.skipped_samples);
	buffer_printf(json, ", \"samples\": %" PRIu64 ", \"lost\": %" PRIu64 ", \"complete\": %s}",
	              filter->candidates, summary.lost_samples,
	              profile->is_incomplete ? "false" : "true");
}

static void put_notes(struct buffer *json, const struct query *query,
                      const struct cpu_figures *figures)
{
	struct string_set notes;

	string_set_init(&notes);
	quality_add_losses(query->profile, &notes);
	quality_add_gaps(query, &notes);
	cpu_notes_add(query, figures, &notes);
	memory_notes_add(&figures->containers, &notes);
	json_put_strings(json, &notes);
	string_set_deinit(&notes);
}

static void put_stacks(struct buffer *json, const struct query *query)
{
	for (size_t kind = 0; kind < STACK_KIND_COUNT; kind++)
		buffer_printf(json, "%s\"%s\": %" PRIu64, kind ? ", " : "{",
		              stack_kind_fields[kind], query->stacks[kind]);
	buffer_put_byte(json, '}');
}

static void put_answers(struct buffer *json, const struct profile *profile,
                        const struct container_use *use)
{
	const struct container_usage *usage = &use->usage;
	const char *source = container_limit_source(profile, use);

	json_put_string(json, "lang", use->language);
	buffer_put_text(json, ", \"where\": ");
	if (frame_is_named(profile, use->where_frame))
		name_escaped(json, escape_for_json, name_frame, profile, use->where_frame);
	else
		buffer_put_text(json, "null");
	put_figure(json, "where_percent", frame_is_named(profile, use->where_frame),
	           amount_percent(use->where, use->total));
	json_put_string(json, "limit_source", source);
	put_figure(json, "throttled_seconds", usage->periods > 0, usage->throttled_seconds);
	put_figure(json, "queue", usage->has_queue,
	           usage->has_queue ? container_queue_percent(use) : 0);
	if (usage->seconds > 0)
		buffer_printf(json, ", \"rss_growth\": %.0f", usage->rss_change / usage->seconds);
	else
		buffer_put_text(json, ", \"rss_growth\": null");
}

static void put_whole(struct buffer *json, const char *field, bool is_known, double value)
{
	buffer_printf(json, is_known ? ", \"%s\": %.0f" : ", \"%s\": null", field, value);
}

static void put_memory(struct buffer *json, const struct containers *containers,
                       const struct container_use *use)
{
	double explained = container_explained_percent(containers, use);

	put_whole(json, "bytes", true, use->total.weight);
	put_whole(json, "rss", use->usage.seconds > 0, use->usage.rss_bytes);
	put_whole(json, "growth", use->usage.seconds > 0, use->usage.rss_change);
	put_whole(json, "memory_limit", use->usage.memory_limit, (double)use->usage.memory_limit);
	put_figure(json, "explained", explained >= 0, explained);
}

static void put_container(struct buffer *json, const struct containers *containers,
                          const struct container_use *use)
{
	const struct profile *profile = containers->query->profile;
	bool off_cpu = containers->query->filter->off_cpu;
	const struct label_row *label = profile_label(profile, use->label);
	const struct label_row *limit = profile_label(profile, use->usage.limit_label);
	bool has_periods = use->usage.periods > 0;

	buffer_put_text(json, "{\"container\": ");
	name_escaped(json, escape_for_json, name_container, profile, use->label);
	buffer_printf(json, ", \"cid\": %" PRIu32, label_cid(profile, use->label));
	json_put_string(json, "pod", profile_string(profile, label->pod));
	json_put_string(json, "image", profile_string(profile, label->image));
	json_put_string(json, "id", profile_string(profile, label->runtime_id));
	buffer_printf(json, ", \"samples\": %" PRIu64, use->total.samples);
	put_cores(json, use->time, use->cores);
	if (off_cpu)
		buffer_printf(json, ", \"blocked_seconds\": %.6f, \"runnable_seconds\": %.6f",
		              use->blocked_seconds, use->runnable_seconds);
	put_figure(json, "limit", limit->limit_millicores != 0, label_limit_cores(limit));
	put_figure(json, "throttled", has_periods,
	           has_periods ? container_throttled_percent(use) : 0);
	put_figure(json, "kernel", !off_cpu && summary_tells_kernel_time(profile),
	           amount_percent(use->kernel, use->total));
	buffer_put_text(json, ", \"hottest\": ");
	if (use->total.samples)
		name_escaped(json, escape_for_json, name_frame, profile, use->hottest_frame);
	else
		escape_for_json(json, "-");
	buffer_printf(json, ", \"exited\": %s", label->has_exited ? "true" : "false");
	put_answers(json, profile, use);
	if (containers->query->filter->memory)
		put_memory(json, containers, use);
	buffer_put_byte(json, '}');
}

static void put_containers(struct buffer *json, const struct containers *containers)
{
	const container_list *uses = &containers->busy;

	buffer_put_byte(json, '[');
	for (size_t i = 0; i < uses->len; i++) {
		buffer_put_text(json, i ? ",\n  " : "\n  ");
		put_container(json, containers, &uses->items[i]);
	}
	buffer_put_byte(json, ']');
}

static void put_findings(struct buffer *json, const struct profile *profile,
                         const finding_list *findings)
{
	buffer_put_byte(json, '[');
	vec_each(finding, findings) {
		buffer_put_text(json, finding == findings->items ? "\n  " : ",\n  ");
		buffer_put_text(json, "{\"container\": ");
		name_escaped(json, escape_for_json, name_container, profile, finding->label);
		if (finding->unit_cgroup)
			json_put_string(json, "service", finding->name);
		json_put_string(json, "kind", finding_kind_name(finding->kind));
		json_put_string(json, "text", finding->text);
		buffer_put_byte(json, '}');
	}
	buffer_put_byte(json, ']');
}

static void put_busiest(struct buffer *json, const struct containers *containers)
{
	const struct cpu_history *history = &containers->history;

	if (!history->slots.count)
		return;
	buffer_put_text(json, ",\n \"busiest\": {\"options\": \"");
	cpu_history_put_options(history, json);
	buffer_put_byte(json, '"');
	put_cores(json, history->total, history->busiest.cores);
	json_put_name(json, "container", name_container, containers->query->profile,
	              containers->all.items[history->busiest.riser].label);
	buffer_put_byte(json, '}');
}

static void put_field(struct buffer *json, const struct profile *profile,
                      const struct sort_key *key, const struct query_row *row)
{
	auto_buffer struct buffer value = { 0 };

	if (key->source == SOURCE_TIME)
		put_seconds(&value, row->ids[SOURCE_TIME] * profile->slots.ns);
	else
		key->value(profile, row->ids[key->source], &value);
	buffer_printf(json, ", \"%s\": ", key->name);
	if (key->is_number || key->source == SOURCE_TIME)
		buffer_put_text(json, buffer_text(&value));
	else
		escape_for_json(json, buffer_text(&value));
}

static void put_sizes(struct buffer *json, const struct query *query, const struct query_row *row)
{
	bool memory = query->filter->memory;

	put_whole(json, memory ? "bytes" : "weight", true, row->amount.weight);
	if (query->callers.options.wants_children)
		put_whole(json, memory ? "children_bytes" : "children_weight", true,
		          row->children.weight);
}

static void put_row(struct buffer *json, const struct query *query, const struct query_row *row)
{
	/* A percentage is of one event, so where there are several, a row must say which. */
	bool lacks_event = query->tables.len > 1;

	buffer_printf(json, "{\"percent\": %.2f, \"%s\": %" PRIu64, row->percent,
	              query->counts_calls ? "calls" : "samples", row->amount.samples);
	if (query->callers.options.wants_children)
		buffer_printf(json, ", \"children\": %.2f, \"children_samples\": %" PRIu64,
		              row->children_percent, row->children.samples);
	if (query->filter->off_cpu)
		buffer_printf(json, ", \"seconds\": %.6f, \"max_seconds\": %.6f",
		              amount_seconds(row->amount), row->max_seconds);
	if (profile_weighs_sizes(query->profile))
		put_sizes(json, query, row);
	vec_each(key, query->keys) {
		put_field(json, query->profile, *key, row);
		if ((*key)->source == SOURCE_EVENT)
			lacks_event = false;
	}
	if (sort_keys_have(query->keys, "sym") &&
	    frame_is_inlined(query->profile, row->ids[SOURCE_FRAME]))
		buffer_put_text(json, ", \"inlined\": true");
	if (lacks_event)
		put_field(json, query->profile, sort_key_find("event"), row);
	buffer_put_byte(json, '}');
}

static void write_rows(const struct query *query, const struct report_style *style, FILE *out)
{
	auto_buffer struct buffer json = { 0 };
	const char *separator = "";

	vec_each(table, &query->tables) {
		vec_each(row, &table->rows) {
			if (row->children_percent < style->percent_limit)
				break;
			json.len = 0;
			put_row(&json, query, row);
			fprintf(out, "%s\n  %s", separator, buffer_text(&json));
			separator = ",";
		}
	}
}

void report_write_json(const struct query *query, const struct report_style *style, FILE *out)
{
	auto_buffer struct buffer json = { 0 };
	struct cpu_figures figures;

	cpu_figures_init(&figures, query, false, report_history_ns(style));
	buffer_put_text(&json, "{\"recording\": ");
	put_recording(&json, query->profile, query->filter, figures.busy);
	buffer_put_text(&json, ",\n \"notes\": ");
	put_notes(&json, query, &figures);
	buffer_put_text(&json, ",\n \"stacks\": ");
	put_stacks(&json, query);
	buffer_put_text(&json, ",\n \"containers\": ");
	put_containers(&json, &figures.containers);
	buffer_put_text(&json, ",\n \"findings\": ");
	put_findings(&json, query->profile, &figures.findings);
	put_busiest(&json, &figures.containers);
	cpu_figures_deinit(&figures);
	fprintf(out, "%s,\n \"rows\": [", buffer_text(&json));
	write_rows(query, style, out);
	if (query->calls) {
		fputs("],\n \"calls\": [", out);
		write_rows(query->calls, style, out);
	}
	fputs("]}\n", out);
}
