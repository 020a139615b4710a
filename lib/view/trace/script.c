/* Other tools parse this layout by perf's blanks and colons, trailing ones included. The fields
 * that perf lacks come first, where those tools take them for a part of the command's name. */
#include "view/trace/script.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/escape.h"
#include "base/number.h"
#include "model/hit_values.h"
#include "view/branches.h"
#include "view/labels.h"
#include "view/names.h"
#include "view/time_order.h"
#include "view/trace/call_trace.h"
#include "view/walks.h"

#define COMM_COLUMNS 16
#define MAX_INDENTED_DEPTH 64

/* In the order of enum script_field. */
#define FIELD_NAMES                                                                                \
	"cid,container,comm,pid,tid,cpu,time,period,event,trace,ip,sym,symoff,dso,srcline"

struct printer {
	const struct profile *profile;
	const struct filter *filter;
	const struct script_style *style;
	FILE *out;
	row_id *labels;
	char **frame_texts;        /* for each frame, once it has been printed, but for a map's */
	struct call_trace *traces; /* for each task */
	uint64_t boot_time;
	uint32_t pid; /* of the sample at hand */
	struct buffer raw;
	struct buffer text;
};

static enum script_field find_field(const char *name)
{
	struct cursor names = cur_of_text(FIELD_NAMES);
	enum script_field field = 0;

	while (names.left && !cur_equals(cur_until(&names, ','), name))
		field++;
	return field;
}

static bool has_sign(const char *word)
{
	return word[0] == '+' || word[0] == '-';
}

int script_choose_fields(struct script_style *style, struct choices words, struct error *err)
{
	bool keeps_defaults = true;

	for (size_t i = 0; i < words.len; i++)
		keeps_defaults &= has_sign(words.words[i]);
	for (enum script_field field = 0; field < SCRIPT_FIELD_COUNT; field++)
		style->shows[field] = keeps_defaults && field >= SCRIPT_COMM &&
		                      field != SCRIPT_PID && field != SCRIPT_SRCLINE;
	for (size_t i = 0; i < words.len; i++) {
		const char *word = words.words[i];
		enum script_field field = find_field(word + has_sign(word));

		if (field == SCRIPT_FIELD_COUNT)
			return err_usage(err, "unknown field '%s'; -F takes " FIELD_NAMES, word);
		style->shows[field] = word[0] != '-';
	}
	return 0;
}

/* Valid until the next call. */
static const char *raw_name(struct printer *printer, name_fn name, row_id id)
{
	printer->raw.len = 0;
	name(printer->profile, id, &printer->raw);
	return buffer_text(&printer->raw);
}

/* Tools that parse this layout take a line that starts with a blank for a frame, and one with # for
 * a comment. A name that starts a line must begin with neither. */
static void put_leading_name(struct printer *printer, name_fn name, row_id id, size_t columns)
{
	const char *raw = raw_name(printer, name, id);

	for (size_t width = display_width(raw); width < columns; width++)
		buffer_put_byte(&printer->text, ' ');
	if (*raw == ' ' || *raw == '#')
		buffer_printf(&printer->text, "\\x%02x", *raw++);
	escape_for_terminal(&printer->text, raw);
	buffer_put_byte(&printer->text, ' ');
}

static void put_task(struct printer *printer, row_id id, bool is_one_line)
{
	const struct task_row *task = profile_task(printer->profile, id);
	const bool *shows = printer->style->shows;
	row_id label = printer->labels[task->container];
	struct buffer *text = &printer->text;

	if (shows[SCRIPT_CID])
		buffer_printf(text, "%" PRIu32 " ", label_cid(printer->profile, label));
	if (shows[SCRIPT_CONTAINER])
		put_leading_name(printer, name_container, label, 0);
	if (shows[SCRIPT_COMM])
		put_leading_name(printer, name_comm, id, is_one_line ? COMM_COLUMNS : 0);
	if (shows[SCRIPT_PID] && shows[SCRIPT_TID])
		buffer_printf(text, "%5" PRIu32 "/%-5" PRIu32 " ", task->pid, task->tid);
	else if (shows[SCRIPT_PID] || shows[SCRIPT_TID])
		buffer_printf(text, "%5" PRIu32 " ", shows[SCRIPT_PID] ? task->pid : task->tid);
}

static void put_time(struct printer *printer, uint64_t time)
{
	uint64_t uptime = time > printer->boot_time ? time - printer->boot_time : 0;
	bool is_fine = printer->style->shows_nanoseconds;

	buffer_printf(&printer->text, "%5" PRIu64 ".%0*" PRIu64 ": ", (uint64_t)(uptime / NS_PER_S),
	              is_fine ? 9 : 6, (uint64_t)(uptime % NS_PER_S / (is_fine ? 1 : NS_PER_US)));
}

static void put_event(struct printer *printer, const struct sample *sample)
{
	const bool *shows = printer->style->shows;
	struct buffer *text = &printer->text;

	if (shows[SCRIPT_CPU])
		buffer_printf(text, "[%03" PRIu32 "] ", sample->cpu);
	if (shows[SCRIPT_TIME])
		put_time(printer, sample->time);
	if (shows[SCRIPT_PERIOD])
		buffer_printf(text, "%10" PRIu64 " ", sample->weight);
	if (shows[SCRIPT_EVENT]) {
		escape_for_terminal(text, raw_name(printer, name_event, sample->event));
		buffer_put_text(text, ": ");
	}
	if (shows[SCRIPT_TRACE]) {
		escape_for_terminal(text, profile_string(printer->profile, sample->arguments));
		values_put_text(profile_values(printer->profile, sample->values), text);
	}
}

/* Collapsers tell generated code by the path of its process's map, and take a name in brackets for
 * the kernel's. */
static bool is_of_map(const struct profile *profile, row_id frame)
{
	const struct image_row *image =
		profile_image(profile, profile_frame(profile, frame)->image);

	return strcmp(profile_string(profile, image->path), JIT_PATH) == 0;
}

static void describe_frame(struct printer *printer, row_id id, struct buffer *out)
{
	const struct profile *profile = printer->profile;
	const struct frame_row *frame = profile_frame(profile, id);
	const struct function_row *function = profile_function(profile, frame->function);
	const struct image_row *image = profile_image(profile, frame->image);
	const bool *shows = printer->style->shows;
	bool is_inlined = frame_is_inlined(profile, id);
	uint64_t off = frame->off + (frame->is_return != 0);

	if (shows[SCRIPT_IP])
		buffer_printf(out, "%16" PRIx64, off + image->bias);
	if (shows[SCRIPT_SYM]) {
		buffer_put_byte(out, ' ');
		escape_for_terminal(out, function->name ? profile_string(profile, function->name)
		                                        : UNKNOWN_NAME);
		if (shows[SCRIPT_SYMOFF] && function->name && off >= function->start_off &&
		    image->kind != IMAGE_SOURCE)
			buffer_printf(out, "+0x%" PRIx64, off - function->start_off);
	}
	if (shows[SCRIPT_DSO]) {
		const char *path =
			image->path ? profile_string(profile, image->path) : UNKNOWN_NAME;

		buffer_put_text(out, " (");
		if (is_of_map(profile, id))
			buffer_printf(out, "/tmp/perf-%" PRIu32 ".map", printer->pid);
		else
			escape_for_terminal(out, is_inlined ? "inlined" : path);
		buffer_put_byte(out, ')');
	}
	if (shows[SCRIPT_SRCLINE]) {
		buffer_put_text(out, "\n  ");
		escape_for_terminal(out, raw_name(printer, name_source_line, id));
	}
}

static void put_frame(struct printer *printer, const char *before, row_id frame)
{
	buffer_put_text(&printer->text, before);
	if (!printer->frame_texts[frame] && is_of_map(printer->profile, frame)) {
		describe_frame(printer, frame, &printer->text);
		return;
	}
	if (!printer->frame_texts[frame]) {
		auto_buffer struct buffer text = { 0 };

		describe_frame(printer, frame, &text);
		printer->frame_texts[frame] = xstrdup(buffer_text(&text));
	}
	buffer_put_text(&printer->text, printer->frame_texts[frame]);
}

static void put_stack(struct printer *printer, const struct sample *sample)
{
	const bool *shows = printer->style->shows;

	for (row_id id = sample->stack; id; id = profile_stack(printer->profile, id)->parent)
		put_frame(printer, "\n\t", profile_stack(printer->profile, id)->frame);
	if (stack_is_cut(sample) && shows[SCRIPT_SYM])
		buffer_printf(&printer->text, "\n\t%s " CUT_FRAME_NAME "%s",
		              shows[SCRIPT_IP] ? "               0" : "",
		              shows[SCRIPT_DSO] ? " ([unknown])" : "");
	buffer_put_byte(&printer->text, '\n');
}

static void start_branch_line(struct printer *printer, const struct sample *branch)
{
	put_task(printer, branch->task, true);
	if (printer->style->shows[SCRIPT_TIME])
		put_time(printer, branch->time);
}

static void put_branch(struct printer *printer, const struct sample *branch)
{
	static const char *const kinds[] = {
		[BRANCH_UNKNOWN] = "branch",
		[BRANCH_JUMP] = "jump",
		[BRANCH_CALL] = "call",
		[BRANCH_RETURN] = "return",
	};
	struct edge edge = edge_of(printer->profile, branch);

	start_branch_line(printer, branch);
	if (printer->style->shows[SCRIPT_EVENT])
		buffer_printf(
			&printer->text, "%-6s ",
			kinds[branch->branch < COUNT_OF(kinds) ? branch->branch : BRANCH_UNKNOWN]);
	put_frame(printer, "", edge.from);
	put_frame(printer, " => ", edge.to);
	buffer_put_byte(&printer->text, '\n');
}

static void put_call(struct printer *printer, const struct sample *branch,
                     const struct trace_line *line)
{
	static const char *const remarks[] = {
		[ARRIVAL_CALL] = "",
		[ARRIVAL_TAIL_CALL] = " [tail call]",
		[ARRIVAL_RUNNING] = " [running]",
		[ARRIVAL_UNCALLED] = " [not called]",
		[ARRIVAL_UNWOUND] = " [unwound to]",
	};
	struct buffer *text = &printer->text;
	row_id image = profile_frame(printer->profile, line->frame)->image;

	start_branch_line(printer, branch);
	buffer_printf(text, "%*s", 2 * (int)min_u64(line->depth, MAX_INDENTED_DEPTH), "");
	if (line->depth > MAX_INDENTED_DEPTH)
		buffer_printf(text, "[depth %zu] ", line->depth);
	escape_for_terminal(text, raw_name(printer, name_frame, line->frame));
	if (printer->style->shows[SCRIPT_DSO]) {
		buffer_put_text(text, " (");
		escape_for_terminal(text, raw_name(printer, name_image, image));
		buffer_put_byte(text, ')');
	}
	buffer_printf(text, "%s\n", remarks[line->arrival]);
}

static bool print_branch(struct printer *printer, const struct sample *branch)
{
	struct call_trace *trace = &printer->traces[branch->task];
	bool shows_calls = printer->style->shows_calls;
	bool passes = filter_passes(printer->filter, branch);

	/* A call's depth depends on every earlier branch of its thread, also on those that the
	 * filter hides. */
	if (shows_calls)
		call_trace_follow(trace, printer->profile, branch);
	printer->text.len = 0;
	if (branch->follows_gap && filter_passes_thread(printer->filter, branch)) {
		start_branch_line(printer, branch);
		buffer_put_text(&printer->text, "[gap]\n");
	}
	if (passes && !shows_calls)
		put_branch(printer, branch);
	for (size_t i = 0; passes && i < trace->line_count; i++)
		put_call(printer, branch, &trace->lines[i]);
	return !printer->text.len ||
	       fwrite(printer->text.bytes, printer->text.len, 1, printer->out) == 1;
}

static bool print_sample(const struct sample *sample, void *context)
{
	struct printer *printer = context;
	const bool *shows = printer->style->shows;
	bool shows_frames =
		shows[SCRIPT_IP] || shows[SCRIPT_SYM] || shows[SCRIPT_DSO] || shows[SCRIPT_SRCLINE];
	bool has_callers = sample->walk_end != WALK_NOT_TRIED || sample->count ||
	                   profile_stack(printer->profile, sample->stack)->parent;
	bool is_one_line = !shows_frames || !has_callers || printer->style->hides_callers;

	printer->pid = profile_task(printer->profile, sample->task)->pid;
	if (event_is_branch(printer->profile, sample->event))
		return print_branch(printer, sample);
	if (!filter_passes(printer->filter, sample))
		return true;
	printer->text.len = 0;
	put_task(printer, sample->task, is_one_line);
	put_event(printer, sample);
	if (!is_one_line)
		put_stack(printer, sample);
	else if (shows_frames)
		put_frame(printer, " ", filter_frame_of(printer->filter, sample));
	buffer_put_byte(&printer->text, '\n');
	return fwrite(printer->text.bytes, printer->text.len, 1, printer->out) == 1;
}

/* All runs are shown on the clock of the machine that booted first, so that times never fall. */
static uint64_t earliest_boot(const struct profile *profile)
{
	uint64_t earliest = 0;

	for (row_id id = 1; id < profile_count(profile, TABLE_HOST); id++) {
		const struct host_row *host = profile_host(profile, id);
		uint64_t boot = host->start_time - min_u64(host->start_monotonic, host->start_time);

		if (id == 1 || boot < earliest)
			earliest = boot;
	}
	return earliest;
}

void script_write(const struct profile *profile, const struct filter *filter,
                  const struct script_style *style, FILE *out)
{
	row_id frame_count = profile_count(profile, TABLE_FRAME);
	row_id task_count = profile_count(profile, TABLE_TASK);
	struct printer printer = {
		.profile = profile,
		.filter = filter,
		.style = style,
		.out = out,
		.labels = labels_resolve(profile),
		.frame_texts = (char **)xcalloc(frame_count, sizeof(char *)),
		.traces = xcalloc(task_count, sizeof(struct call_trace)),
		.boot_time = earliest_boot(profile),
	};

	time_order_each(&profile->samples, print_sample, &printer);
	for (row_id frame = 0; frame < frame_count; frame++)
		free(printer.frame_texts[frame]);
	free((void *)printer.frame_texts);
	for (row_id task = 0; task < task_count; task++)
		call_trace_deinit(&printer.traces[task]);
	free(printer.traces);
	free(printer.labels);
	buffer_deinit(&printer.raw);
	buffer_deinit(&printer.text);
}
