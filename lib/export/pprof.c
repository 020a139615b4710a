/* pprof's profile.proto inside gzip. Only what a passing sample refers to is written. */
#include "export/formats.h"

#include <string.h>
#include <zlib.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/escape.h"
#include "base/number.h"
#include "codec/pprof_fields.h"
#include "demangle/demangle.h"
#include "view/labels.h"
#include "view/names.h"
#include "view/walks.h"

#define GZIP_WINDOW_BITS (MAX_WBITS + 16)
#define GZIP_MEMORY_LEVEL 8
#define GZIP_MEMBER_SIZE (1U << 28)

#define NUMBERS(...) (const uint64_t[]){ __VA_ARGS__ }, COUNT_OF(((uint64_t[]){ __VA_ARGS__ }))

struct function {
	uint32_t system_name;
	uint32_t file;
};

/* The ids of locations and mappings are those of frames and images, plus one. */
struct writer {
	const struct profile *profile;
	struct buffer message;
	struct string_set strings;
	struct row_set functions;
	row_id *labels;
	bool *is_located;     /* for each frame */
	uint64_t *image_ends; /* for each image: past its last offset in use */
};

static void put_number(struct buffer *out, unsigned field, uint64_t value)
{
	buffer_put_uleb(out, field << WIRE_TYPE_BITS);
	buffer_put_uleb(out, value);
}

static void put_bytes(struct buffer *out, unsigned field, const void *bytes, size_t len)
{
	buffer_put_uleb(out, field << WIRE_TYPE_BITS | WIRE_BYTES);
	buffer_put_uleb(out, len);
	buffer_put(out, bytes, len);
}

/* A message whose fields are numbered from 1 on. */
static void put_numbers(struct buffer *out, unsigned field, const uint64_t *numbers, size_t count)
{
	auto_buffer struct buffer inner = { 0 };

	for (unsigned i = 0; i < count; i++) {
		if (numbers[i])
			put_number(&inner, i + 1, numbers[i]);
	}
	put_bytes(out, field, inner.bytes, inner.len);
}

/* Protocol buffers demand UTF-8, and pprof prints names as they are. */
static uint32_t add_text(struct writer *writer, const char *text)
{
	auto_buffer struct buffer escaped = { 0 };

	escape_for_terminal(&escaped, text);
	return string_set_add(&writer->strings, buffer_text(&escaped));
}

static uint32_t add_string(struct writer *writer, string_id id)
{
	return add_text(writer, profile_string(writer->profile, id));
}

static uint32_t add_name(struct writer *writer, name_fn name, row_id id)
{
	auto_buffer struct buffer text = { 0 };

	name(writer->profile, id, &text);
	return add_text(writer, buffer_text(&text));
}

static void put_line(struct writer *writer, struct buffer *location, uint32_t system_name,
                     const struct line_row *line)
{
	struct function function = { system_name, add_string(writer, line->file) };
	uint32_t id = row_set_add(&writer->functions, &function);

	put_numbers(location, LOCATION_LINE, NUMBERS(id, line->line));
}

static void put_location(struct writer *writer, row_id id)
{
	const struct profile *profile = writer->profile;
	const struct frame_row *frame = profile_frame(profile, id);
	row_id innermost = lines_nest_too_deeply(profile, frame->line) ? 0 : frame->line;
	const struct line_row *line = profile_line(profile, innermost);
	uint64_t *end = &writer->image_ends[frame->image];
	auto_buffer struct buffer location = { 0 };

	*end = max_u64(*end, min_u64(frame->off, UINT64_MAX - 1) + 1);
	put_number(&location, MESSAGE_ID, id + 1);
	put_number(&location, LOCATION_MAPPING, frame->image + 1);
	put_number(&location, LOCATION_ADDRESS,
	           frame->off + profile_image(profile, frame->image)->bias);
	for (; line->caller; line = profile_line(profile, line->caller)) {
		if (line->function)
			put_line(writer, &location, add_string(writer, line->function), line);
	}
	put_line(writer, &location, add_name(writer, name_frame, id), line);
	put_bytes(&writer->message, LOCATION, location.bytes, location.len);
}

static uint64_t cut_location(const struct writer *writer)
{
	return profile_count(writer->profile, TABLE_FRAME) + 1;
}

static void put_cut_location(struct writer *writer)
{
	auto_buffer struct buffer location = { 0 };

	put_number(&location, MESSAGE_ID, cut_location(writer));
	put_line(writer, &location, add_text(writer, CUT_FRAME_NAME), &(struct line_row){ 0 });
	put_bytes(&writer->message, LOCATION, location.bytes, location.len);
}

static void put_label(struct writer *writer, struct buffer *sample, const char *key, uint32_t text,
                      uint32_t number)
{
	uint32_t name = add_text(writer, key);

	if (text || number)
		put_numbers(sample, SAMPLE_LABEL, NUMBERS(name, text, number));
}

static void put_labels(struct writer *writer, struct buffer *sample, row_id id)
{
	const struct task_row *task = profile_task(writer->profile, id);
	row_id label = writer->labels[task->container];
	string_id pod = profile_label(writer->profile, label)->pod;

	put_label(writer, sample, "container", add_name(writer, name_container, label), 0);
	put_label(writer, sample, "pod", add_string(writer, pod), 0);
	put_label(writer, sample, "thread", add_name(writer, name_comm, id), 0);
	put_label(writer, sample, "pid", 0, task->pid);
	put_label(writer, sample, "tid", 0, task->tid);
}

static void put_sample(struct writer *writer, const struct thread_stack *key, struct amount amount)
{
	auto_buffer struct buffer sample = { 0 };
	row_id id = key->stack;

	/* A sample without a stack gets the unknown frame. */
	do {
		const struct stack_row *stack = profile_stack(writer->profile, id);

		if (!writer->is_located[stack->frame])
			put_location(writer, stack->frame);
		writer->is_located[stack->frame] = true;
		put_number(&sample, SAMPLE_LOCATION, stack->frame + 1);
		id = stack->parent;
	} while (id);
	if (key->is_cut)
		put_number(&sample, SAMPLE_LOCATION, cut_location(writer));
	put_number(&sample, SAMPLE_VALUE, amount.samples);
	put_number(&sample, SAMPLE_VALUE, whole_weight(amount));
	put_labels(writer, &sample, key->task);
	put_bytes(&writer->message, SAMPLE, sample.bytes, sample.len);
}

static void put_types(struct writer *writer, row_id id)
{
	const struct event_row *event = profile_event(writer->profile, id);
	uint32_t samples = add_text(writer, "samples");
	uint32_t count = add_text(writer, "count");
	uint32_t type = event->unit == UNIT_NANOSECONDS ? add_text(writer, "cpu")
	                                                : add_name(writer, name_event, id);
	uint32_t unit = event_weighs_time(event) ? add_text(writer, "nanoseconds") : count;

	if (event->unit_name)
		unit = add_string(writer, event->unit_name);
	if (event->has_fractions)
		unit = add_text(writer, MILLIONTHS_NAME);
	if (event->unit == UNIT_BYTES) {
		type = add_text(writer, "inuse_space");
		unit = add_text(writer, "bytes");
	}
	put_numbers(&writer->message, SAMPLE_TYPE, NUMBERS(samples, count));
	put_numbers(&writer->message, SAMPLE_TYPE, NUMBERS(type, unit));
	put_numbers(&writer->message, PERIOD_TYPE, NUMBERS(type, unit));
	if (event->unit == UNIT_NANOSECONDS && event->frequency)
		put_number(&writer->message, PERIOD, NS_PER_S / event->frequency);
	else if (event->unit != UNIT_BYTES)
		put_number(&writer->message, PERIOD, event->period);
}

static void put_times(struct writer *writer, const struct filter *filter)
{
	uint64_t begin = UINT64_MAX;
	uint64_t end = 0;

	for (row_id id = 1; id < profile_count(writer->profile, TABLE_SPAN); id++) {
		begin = min_u64(begin, profile_span(writer->profile, id)->begin_time);
		end = max_u64(end, profile_span(writer->profile, id)->end_time);
	}
	begin = max_u64(begin, filter->first_time);
	end = min_u64(end, filter->last_time);
	if (begin > end)
		return;
	put_number(&writer->message, TIME_NANOS, begin);
	put_number(&writer->message, DURATION_NANOS, end - begin);
}

/* pprof opens the file at a mapping's path to find missing names, and on the reader's machine that
 * may be another build. So each mapping claims to have all its names and lines. */
static void put_mappings(struct writer *writer)
{
	for (row_id id = 0; id < profile_count(writer->profile, TABLE_IMAGE); id++) {
		const struct image_row *image = profile_image(writer->profile, id);
		uint64_t end = writer->image_ends[id];

		if (!end)
			continue;

		uint32_t path = add_string(writer, image->path);
		uint32_t build_id = add_string(writer, image->build_id);

		put_numbers(&writer->message, MAPPING,
		            NUMBERS(id + 1, image->bias, image->bias + end, 0, path, build_id, true,
		                    true, true, true));
	}
}

static void put_functions(struct writer *writer)
{
	for (uint32_t id = 1; id < writer->functions.len; id++) {
		const struct function *function = row_set_at(&writer->functions, id);
		auto_buffer struct buffer readable = { 0 };
		uint32_t name = function->system_name;

		if (demangle(writer->strings.strings.items[name], &readable))
			name = add_text(writer, buffer_text(&readable));
		put_numbers(&writer->message, FUNCTION,
		            NUMBERS(id, name, function->system_name, function->file));
	}
}

/* gzip members can be joined, so a message of any size goes out in parts. */
static void write_gzipped(struct buffer *message, FILE *out)
{
	z_stream stream = { .next_in = message->bytes,
		            .avail_in = (uInt)message->len,
		            .zalloc = alloc_for_zlib };
	uint8_t block[BUFSIZ];

	deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
	             GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
	for (int status = Z_OK; status == Z_OK;) {
		stream.next_out = block;
		stream.avail_out = sizeof(block);
		status = deflate(&stream, Z_FINISH);
		fwrite(block, 1, sizeof(block) - stream.avail_out, out);
	}
	deflateEnd(&stream);
	message->len = 0;
}

void pprof_write(const struct profile *profile, const struct filter *filter, FILE *out)
{
	auto_free row_id *labels = labels_resolve(profile);
	auto_free bool *is_located = xcalloc(profile_count(profile, TABLE_FRAME), sizeof(bool));
	auto_free uint64_t *ends = xcalloc(profile_count(profile, TABLE_IMAGE), sizeof(*ends));
	struct writer writer = {
		.profile = profile, .labels = labels, .is_located = is_located, .image_ends = ends
	};
	struct tally sums;

	string_set_init(&writer.strings);
	row_set_init(&writer.functions, sizeof(struct function));

	row_id event = thread_stacks_sum(profile, filter, &sums);

	put_types(&writer, event);
	if (export_has_estimates(profile, filter, event))
		put_number(&writer.message, COMMENT, add_text(&writer, ESTIMATE_REMARK));
	put_times(&writer, filter);
	put_cut_location(&writer);
	for (uint32_t i = 0; i < sums.amounts.len; i++) {
		if (sums.amounts.items[i].samples)
			put_sample(&writer, row_set_at(&sums.keys, i), sums.amounts.items[i]);
		if (writer.message.len > GZIP_MEMBER_SIZE)
			write_gzipped(&writer.message, out);
	}
	put_mappings(&writer);
	put_functions(&writer);
	vec_each(text, &writer.strings.strings)
		put_bytes(&writer.message, STRING_TABLE, *text, strlen(*text));
	write_gzipped(&writer.message, out);
	tally_deinit(&sums);
	string_set_deinit(&writer.strings);
	row_set_deinit(&writer.functions);
	buffer_deinit(&writer.message);
}
