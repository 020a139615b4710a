/* Editors and terminals change empty lines and indentation, so what a line holds says what it is. A
 * sample lasts up to the next line that is no part of it. */
#include "foreign/script_text.h"

#include <inttypes.h>

#include "base/number.h"
#include "foreign/given_rows.h"
#include "foreign/script_line.h"
#include "foreign/text_lines.h"
#include "store/decoder.h"

/* A frame that is not yet a row: an inlined one learns its object from its caller. */
struct given_frame {
	struct function_row function;
	struct line_row line;
	uint64_t address;
};

struct script_reader {
	struct text_lines lines;
	struct profile *profile;
	struct span_row span;
	row_id group;
	bool has_times;
	struct sample sample;           /* the open one, if it has an event */
	VEC(struct given_frame) frames; /* its frames, innermost first */
	bool has_callers;               /* its frames have lines of their own */
	struct buffer last_object;      /* most frames are in the object of the one before */
	bool last_was_kernel;
	row_id last_image;
	uint64_t first_left_out; /* the number of a line */
};

static row_id add_image(struct script_reader *reader, const struct script_frame *frame)
{
	bool is_kernel = given_address_is_kernel(frame->address);

	if (!reader->last_image || is_kernel != reader->last_was_kernel ||
	    !cur_equals(frame->object, buffer_text(&reader->last_object))) {
		reader->last_was_kernel = is_kernel;
		reader->last_object.len = 0;
		buffer_put(&reader->last_object, frame->object.at, frame->object.left);
		reader->last_image = profile_add_image(
			reader->profile,
			given_image(reader->profile, frame->object, frame->address));
	}
	return reader->last_image;
}

static void push_frame(struct script_reader *reader, const struct script_frame *frame)
{
	struct function_row function = { .start_off = UNKNOWN_START_OFF,
		                         .image = add_image(reader, frame) };

	if (!cur_equals(frame->name, UNKNOWN_NAME))
		function.name = given_string(reader->profile, frame->name);
	if (frame->is_inlined)
		function.start_off = INLINED_START_OFF;
	else if (frame->has_offset && frame->offset <= frame->address)
		function.start_off = frame->address - frame->offset;
	vec_push(&reader->frames, (struct given_frame){ function, .address = frame->address });
}

static row_id add_frame(struct profile *profile, struct given_frame *given)
{
	struct frame_row frame = { .off = given->address, .image = given->function.image };

	if (given->function.name)
		frame.function = profile_add_function(profile, given->function);
	given->line.function = given->function.name;
	if (given->line.file)
		frame.line = profile_add_line(profile, given->line);
	return profile_add_frame(profile, frame);
}

static int close_sample(struct script_reader *reader, struct error *err)
{
	struct profile *profile = reader->profile;
	const struct given_frame *caller = NULL;

	while (reader->frames.len) {
		struct given_frame *frame = &reader->frames.items[--reader->frames.len];

		if (frame->function.start_off == INLINED_START_OFF && caller &&
		    caller->address == frame->address)
			frame->function.image = caller->function.image;
		reader->sample.stack =
			profile_add_stack(profile, (struct stack_row){ reader->sample.stack,
		                                                       add_frame(profile, frame) });
		caller = frame;
	}
	if (reader->sample.event && !reader->sample.stack)
		reader->sample.stack = given_unknown_stack(profile);
	if (reader->sample.event)
		sample_log_append(&profile->samples, &reader->sample);
	reader->sample.event = 0;
	return given_check_size(profile, reader->lines.name, err);
}

/* The first sample's time tells one run from another, so a text that is given twice counts once. */
static void start_run(struct script_reader *reader, const struct script_header *first)
{
	struct host_row host = { .start_time = first->time, .start_monotonic = first->time };

	reader->has_times = true;
	reader->span = (struct span_row){ first->time, first->time,
		                          .host = profile_add_host(reader->profile, host) };
	reader->group = profile_add_container(reader->profile,
	                                      (struct container_row){ .host = reader->span.host });
}

/* The text states no rate. Without periods, it does not say how much time a sample is either. */
static row_id add_event(struct profile *profile, const struct script_header *header)
{
	struct cursor name = header->event;

	if (!name.left)
		name = cur_of_text(header->has_period ? UNKNOWN_NAME : COUNTS_EVENT);

	struct event_row event = { .name = given_string(profile, name) };
	struct cursor base = cur_until(&name, ':');

	if (!header->has_period && !cur_equals(base, COUNTS_EVENT))
		event.unit_name = profile_add_string(profile, COUNTS_EVENT);

	if (header->has_period &&
	    (cur_accept(&base, "cpu-clock") || cur_accept(&base, "task-clock")))
		event.unit = UNIT_NANOSECONDS;
	return profile_add_event(profile, event);
}

static void open_sample(struct script_reader *reader, const struct script_header *header)
{
	struct profile *profile = reader->profile;
	struct script_frame frame;

	if (header->has_time && !reader->has_times)
		start_run(reader, header);
	reader->span.begin_time = min_u64(reader->span.begin_time, header->time);
	reader->span.end_time = max_u64(reader->span.end_time, header->time);
	reader->sample = (struct sample){
		.time = header->time,
		.weight = header->has_period ? header->period : 1,
		.event = add_event(profile, header),
		.task = profile_add_task(
			profile, (struct task_row){ reader->group, header->pid, header->tid,
		                                    .comm = given_string(profile, header->comm) }),
		.cpu = header->cpu,
		.arguments = given_string(profile, header->trace),
	};
	/* prof script prints a folded stack once, with its count as the period. */
	if (cur_equals(header->event, COUNTS_EVENT))
		reader->sample.count = min_u64(reader->sample.weight, MAX_TOTAL_COUNT + 1);
	reader->has_callers = false;
	if (script_frame_parse(header->frame, &frame))
		push_frame(reader, &frame);
}

static int add_caller(struct script_reader *reader, const struct script_frame *frame,
                      struct error *err)
{
	if (!reader->sample.event)
		return text_lines_refuse(
			&reader->lines, "is a frame of no sample",
			"copy whole samples, and keep time or event in perf script -F", err);
	/* What the header's line ended in was then the address of data, or a part of the trace. */
	if (!reader->has_callers)
		reader->frames.len = 0;
	reader->has_callers = true;
	/* Among frames with objects, a bare address is that of -F +phys_addr. */
	if (reader->frames.len && reader->last_object.len && !frame->name.left &&
	    !frame->object.left)
		return 0;
	if (reader->frames.len == STACK_DEPTH_MAX)
		return text_lines_refuse(&reader->lines, "is in a stack of more than 65536 frames",
		                         "shorten it with perf script --max-stack", err);
	push_frame(reader, frame);
	return 0;
}

/* -F +srcline prints "parse.c:12" below a frame, or "libc.so.6[2d3a]" where it has no line. */
static bool take_source_line(struct script_reader *reader, struct cursor text)
{
	if (!reader->frames.len)
		return false;

	struct given_frame *frame = &reader->frames.items[reader->frames.len - 1];

	if (cur_accept_suffix(&text, " (inlined)"))
		frame->function.start_off = INLINED_START_OFF;

	const uint8_t *colon = text.left ? memrchr(text.at, ':', text.left) : NULL;
	struct cursor file = cur_slice(&text, colon ? (size_t)(colon - text.at) : 0);
	uint64_t number;

	if (!cur_accept(&text, ":") || !word_is_number(text, 10, &number))
		return text_last_byte(text) == ']';
	if (number)
		frame->line = (struct line_row){ .file = given_string(reader->profile, file),
			                         .line = (uint32_t)number };
	return true;
}

/* Only their count of lost samples is of use. */
static bool take_side_band(struct script_reader *reader, const struct script_header *header,
                           struct cursor line)
{
	const char *mark = "PERF_RECORD_";
	struct cursor event = header->event;
	struct cursor rest = header->trace.left && !event.left ? header->trace : line;
	uint64_t lost;

	if (!cur_accept(&event, mark) && !cur_accept(&rest, mark))
		return false;
	if (cur_accept(&rest, "LOST ") && word_is_number(text_take_last_word(&rest), 10, &lost))
		reader->span.lost_samples += (uint32_t)lost;
	return true;
}

/* A terminal shows perf's warnings among the samples. In the middle of a stack, such a line may as
 * well be the rest of a frame. */
static int leave_out(struct script_reader *reader, struct error *err)
{
	if (reader->sample.event && !reader->lines.follows_empty)
		return text_lines_refuse(&reader->lines, "is neither a sample nor a frame",
		                         "join it to the one before if a terminal wrapped it, or "
		                         "take its field out of -F",
		                         err);
	if (!reader->first_left_out)
		reader->first_left_out = reader->lines.number;
	return close_sample(reader, err);
}

static int add_line(struct script_reader *reader, struct cursor line, struct error *err)
{
	struct script_header header;
	struct script_frame frame;
	struct cursor start = line;

	/* -F +srccode starts a line of source with a bar. */
	if (cur_accept(&start, "|") || script_line_is_other_field(line))
		return 0;

	bool is_header =
		!cur_accept(&start, "# ") && script_header_parse(line, reader->has_times, &header);

	if (!is_header)
		header = (struct script_header){ 0 };
	if (take_side_band(reader, &header, line))
		return close_sample(reader, err);
	if (is_header) {
		if (close_sample(reader, err) < 0)
			return -1;
		open_sample(reader, &header);
		return 0;
	}
	if (script_frame_parse(line, &frame))
		return add_caller(reader, &frame, err);
	if (line_is_remark(line) || take_source_line(reader, line))
		return 0;
	return leave_out(reader, err);
}

static int read_lines(struct script_reader *reader, struct error *err)
{
	struct cursor line;
	int status;

	while ((status = text_lines_next(&reader->lines, &line, err)) > 0) {
		if (add_line(reader, line, err) < 0)
			return -1;
	}
	if (status < 0 || close_sample(reader, err) < 0)
		return -1;
	/* With --reltime and --deltatime the times start at 0, and do not say when the samples
	 * were. */
	if (reader->span.begin_time)
		profile_add_span(reader->profile, reader->span);
	if (reader->first_left_out)
		given_note(reader->profile,
		           "Text that is no sample was left out, first in line %" PRIu64 " of %s.",
		           reader->first_left_out, reader->lines.name);
	return 0;
}

int script_text_read(struct stream *stream, const char *name, struct profile *profile,
                     struct error *err)
{
	struct script_reader reader = { .lines = { stream, name }, .profile = profile };
	int status = read_lines(&reader, err);

	vec_free(&reader.frames);
	buffer_deinit(&reader.last_object);
	text_lines_deinit(&reader.lines);
	return status;
}
