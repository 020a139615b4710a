/* pprof's profile.proto inside gzip. Only what a passing sample refers to is written. */
#include "export/pprof.h"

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

#define GZIP_MEMORY_LEVEL 8
#define GZIP_MEMBER_SIZE (1U << 28)

#define NUMBERS(...) (const uint64_t[]){ __VA_ARGS__ }, COUNT_OF(((uint64_t[]){ __VA_ARGS__ }))

struct function {
	uint32_t system_name;
	uint32_t file;
	uint32_t object; /* "[libc.so.6]" if the system's name is only an address; else 0 */
};

struct image_use {
	uint64_t end;     /* past its last offset in use */
	uint64_t samples; /* of which it is the program */
	bool is_program;
};

/* The ids of locations and mappings are those of frames and images, plus one. */
struct writer {
	const struct profile *profile;
	struct buffer message;
	struct buffer *gzipped;
	size_t plain_bytes; /* that went into it */
	struct string_set strings;
	struct row_set functions;
	row_id *labels;
	bool *is_located; /* for each frame */
	struct image_use *images;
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
                     uint32_t object, const struct line_row *line)
{
	struct function function = { system_name, add_string(writer, line->file), object };
	uint32_t id = row_set_add(&writer->functions, &function);

	put_numbers(location, LOCATION_LINE, NUMBERS(id, line->line));
}

static void put_location(struct writer *writer, row_id id)
{
	const struct profile *profile = writer->profile;
	const struct frame_row *frame = profile_frame(profile, id);
	row_id innermost = lines_nest_too_deeply(profile, frame->line) ? 0 : frame->line;
	const struct line_row *line = profile_line(profile, innermost);
	uint64_t *end = &writer->images[frame->image].end;
	uint32_t object =
		frame_is_named(profile, id) ? 0 : add_name(writer, name_frame_or_image, id);
	auto_buffer struct buffer location = { 0 };

	*end = max_u64(*end, min_u64(frame->off, UINT64_MAX - 1) + 1);
	put_number(&location, MESSAGE_ID, id + 1);
	put_number(&location, LOCATION_MAPPING, frame->image + 1);
	put_number(&location, LOCATION_ADDRESS,
	           frame->off + profile_image(profile, frame->image)->bias);
	for (; line->caller; line = profile_line(profile, line->caller)) {
		if (line->function)
			put_line(writer, &location, add_string(writer, line->function), 0, line);
	}
	put_line(writer, &location, add_name(writer, name_frame, id), object, line);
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
	put_line(writer, &location, add_text(writer, CUT_FRAME_NAME), 0, &(struct line_row){ 0 });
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
	const struct label_row *names = profile_label(writer->profile, label);
	row_id host = profile_container(writer->profile, task->container)->host;

	put_label(writer, sample, "host",
	          add_string(writer, profile_host(writer->profile, host)->name), 0);
	put_label(writer, sample, "container", add_name(writer, name_container, label), 0);
	put_label(writer, sample, "pod", add_string(writer, names->pod), 0);
	put_label(writer, sample, "image", add_string(writer, names->image), 0);
	put_label(writer, sample, "thread", add_name(writer, name_comm, id), 0);
	put_label(writer, sample, "pid", 0, task->pid);
	put_label(writer, sample, "tid", 0, task->tid);
}

/* A recording does not say which file a process executed. Like pprof, we go by the name. */
static bool is_program(const struct profile *profile, row_id id)
{
	const struct image_row *image = profile_image(profile, id);
	const char *path = profile_string(profile, image->path);

	return image->kind == IMAGE_FILE && !cur_ends_with(cur_of_text(path), ".so") &&
	       !strstr(path, ".so.");
}

static void put_sample(struct writer *writer, const struct thread_stack *key, struct amount amount)
{
	auto_buffer struct buffer sample = { 0 };
	row_id id = key->stack;
	row_id program = 0;

	/* A sample without a stack gets the unknown frame. */
	do {
		const struct stack_row *stack = profile_stack(writer->profile, id);
		row_id image = profile_frame(writer->profile, stack->frame)->image;

		if (!writer->is_located[stack->frame])
			put_location(writer, stack->frame);
		writer->is_located[stack->frame] = true;
		put_number(&sample, SAMPLE_LOCATION, stack->frame + 1);
		if (writer->images[image].is_program)
			program = image;
		id = stack->parent;
	} while (id);
	if (program)
		writer->images[program].samples += amount.samples;
	if (key->is_cut)
		put_number(&sample, SAMPLE_LOCATION, cut_location(writer));
	put_number(&sample, SAMPLE_VALUE, amount.samples);
	put_number(&sample, SAMPLE_VALUE, whole_weight(amount));
	if (key->task)
		put_labels(writer, &sample, key->task);
	put_bytes(&writer->message, SAMPLE, sample.bytes, sample.len);
}

static void put_types(struct writer *writer, const struct pprof_content *content)
{
	const struct event_row *event = &content->event;
	uint32_t samples = add_text(writer, content->count_type);
	uint32_t count = add_text(writer, "count");
	uint32_t type = add_text(writer, event->unit == UNIT_NANOSECONDS ? "cpu" : content->type);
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

/* pprof opens the file at a mapping's path to find missing names, and on the reader's machine that
 * may be another build. So each mapping claims to have all its names and lines. */
static void put_mapping(struct writer *writer, row_id id)
{
	const struct image_row *image = profile_image(writer->profile, id);
	uint64_t end = writer->images[id].end;

	if (!end)
		return;

	uint32_t path = add_string(writer, image->path);
	uint32_t build_id = add_string(writer, image->build_id);

	put_numbers(&writer->message, MAPPING,
	            NUMBERS(id + 1, image->bias, image->bias + end, 0, path, build_id, true, true,
	                    true, true));
}

/* Readers take the first mapping for the main file, so that is the program with most samples. */
static void put_mappings(struct writer *writer)
{
	row_id count = profile_count(writer->profile, TABLE_IMAGE);
	row_id first = 0;

	for (row_id id = 1; id < count; id++) {
		if (writer->images[id].samples > writer->images[first].samples)
			first = id;
	}
	put_mapping(writer, first);
	for (row_id id = 0; id < count; id++) {
		if (id != first)
			put_mapping(writer, id);
	}
}

static void put_functions(struct writer *writer)
{
	for (uint32_t id = 1; id < writer->functions.len; id++) {
		const struct function *function = row_set_at(&writer->functions, id);
		auto_buffer struct buffer readable = { 0 };
		char *const *texts = writer->strings.strings.items;
		uint32_t name = function->system_name;

		if (function->object)
			buffer_printf(&readable, "%s %s", texts[name], texts[function->object]);
		if (function->object || demangle(texts[name], &readable))
			name = add_text(writer, buffer_text(&readable));
		put_numbers(&writer->message, FUNCTION,
		            NUMBERS(id, name, function->system_name, function->file));
	}
}

/* gzip members can be joined, so a message of any size is packed in parts. */
static void gzip_message(struct writer *writer)
{
	z_stream stream = { .next_in = writer->message.bytes,
		            .avail_in = (uInt)writer->message.len,
		            .zalloc = alloc_for_zlib };

	deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS,
	             GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
	for (int status = Z_OK; status == Z_OK;) {
		stream.next_out = buffer_room(writer->gzipped, BUFSIZ);
		stream.avail_out = BUFSIZ;
		status = deflate(&stream, Z_FINISH);
		writer->gzipped->len += BUFSIZ - stream.avail_out;
	}
	deflateEnd(&stream);
	writer->plain_bytes += writer->message.len;
	writer->message.len = 0;
}

size_t pprof_encode(const struct profile *profile, const struct pprof_content *content,
                    struct buffer *out)
{
	row_id image_count = profile_count(profile, TABLE_IMAGE);
	struct writer writer = {
		.profile = profile,
		.gzipped = out,
		.labels = labels_resolve(profile),
		.is_located = xcalloc(profile_count(profile, TABLE_FRAME), sizeof(bool)),
		.images = xcalloc(image_count, sizeof(struct image_use)),
	};

	string_set_init(&writer.strings);
	row_set_init(&writer.functions, sizeof(struct function));
	for (row_id id = 0; id < image_count; id++)
		writer.images[id].is_program = is_program(profile, id);
	put_types(&writer, content);
	if (content->has_estimates)
		put_number(&writer.message, COMMENT, add_text(&writer, ESTIMATE_REMARK));
	if (content->begin_time <= content->end_time) {
		put_number(&writer.message, TIME_NANOS, content->begin_time);
		put_number(&writer.message, DURATION_NANOS,
		           content->end_time - content->begin_time);
	}
	put_cut_location(&writer);
	for (size_t i = 0; i < content->count; i++) {
		if (content->amounts[i].samples)
			put_sample(&writer, &content->stacks[i], content->amounts[i]);
		if (writer.message.len > GZIP_MEMBER_SIZE)
			gzip_message(&writer);
	}
	put_mappings(&writer);
	put_functions(&writer);
	vec_each(text, &writer.strings.strings)
		put_bytes(&writer.message, STRING_TABLE, *text, strlen(*text));
	gzip_message(&writer);
	string_set_deinit(&writer.strings);
	row_set_deinit(&writer.functions);
	buffer_deinit(&writer.message);
	free(writer.labels);
	free(writer.is_located);
	free(writer.images);
	return writer.plain_bytes;
}

void pprof_content_init(struct pprof_content *content, const struct profile *profile,
                        const struct filter *filter, row_id event)
{
	uint64_t begin = UINT64_MAX;
	uint64_t end = 0;

	for (row_id id = 1; id < profile_count(profile, TABLE_SPAN); id++) {
		begin = min_u64(begin, profile_span(profile, id)->begin_time);
		end = max_u64(end, profile_span(profile, id)->end_time);
	}
	content->event = *profile_event(profile, event);
	content->count_type = "samples";
	content->has_estimates = export_has_estimates(profile, filter, event);
	content->begin_time = max_u64(begin, filter->first_time);
	content->end_time = min_u64(end, filter->last_time);
}

void pprof_write(const struct profile *profile, const struct filter *filter, FILE *out)
{
	auto_buffer struct buffer type = { 0 };
	auto_buffer struct buffer gzipped = { 0 };
	struct pprof_content content;
	struct tally sums;
	row_id event = thread_stacks_sum(profile, filter, &sums);

	pprof_content_init(&content, profile, filter, event);
	name_event(profile, event, &type);
	content.type = buffer_text(&type);
	pprof_content_take(&content, &sums);
	pprof_encode(profile, &content, &gzipped);
	fwrite(gzipped.bytes, 1, gzipped.len, out);
	tally_deinit(&sums);
}
