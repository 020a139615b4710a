#include "store/folded_text.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/number.h"
#include "store/chunk.h"
#include "store/decoder.h"

#define UTF8_MARK "\xef\xbb\xbf"
#define MAX_LINE_BYTES (4 * MIB)
#define MAX_TEXT_BYTES (1024 * MIB)
#define MAX_STACK_ROWS (1U << 24)
#define MAX_COUNT 1000000000000000ULL
/* Each count becomes that many samples. Larger totals, such as nanoseconds, are scaled down. */
#ifndef MAX_SAMPLES
#define MAX_SAMPLES 20000000
#endif

struct counted_stack {
	row_id stack;
	uint64_t count;
};

struct text_reader {
	const char *name;
	struct profile *profile;
	row_id user_image;
	row_id kernel_image;
	uint64_t line_number;
	VEC(struct counted_stack) stacks;
	double total;
};

static uint8_t last_byte(struct cursor text)
{
	struct cursor last = cur_from(text, text.left - 1);

	return cur_peek(&last);
}

static struct cursor trimmed(struct cursor text)
{
	cur_accept(&text, UTF8_MARK);
	cur_skip_blanks(&text);
	while (is_blank(last_byte(text)))
		text.left--;
	return text;
}

/* The bytes before the first line feed or carriage return. */
static size_t line_length(struct cursor text)
{
	size_t len = 0;

	while (text.left && cur_peek(&text) != '\n' && cur_u8(&text) != '\r')
		len++;
	return len;
}

/* Takes the count off the end of the line. A fraction is rounded. */
static bool take_count(struct cursor *line, uint64_t *ret)
{
	struct cursor stack = *line;

	while (stack.left && !is_blank(last_byte(stack)))
		stack.left--;

	struct cursor number = cur_from(*line, stack.left);

	*ret = cur_number(&number, 10);
	if (cur_accept(&number, ".")) {
		*ret += cur_peek(&number) >= '5' && *ret < MAX_COUNT;
		while (cur_peek(&number) >= '0' && cur_peek(&number) <= '9')
			cur_u8(&number);
	}
	*line = trimmed(stack);
	return !number.failed && !number.left && *ret <= MAX_COUNT;
}

static bool is_skipped(struct cursor line)
{
	return !line.left || cur_peek(&line) == '#';
}

static bool is_utf16(struct cursor start)
{
	return cur_accept(&start, "\xff\xfe") || cur_accept(&start, "\xfe\xff");
}

bool folded_text_starts(struct cursor start)
{
	uint64_t count;

	/* A recording that came through ssh may follow a login banner, which is text too. */
	if (start.left && memmem(start.at, start.left, CHUNK_MAGIC, CHUNK_MAGIC_SIZE))
		return false;
	while (start.left && !is_utf16(start)) {
		struct cursor line = trimmed(cur_slice(&start, line_length(start)));

		if (is_skipped(line)) {
			cur_u8(&start);
			continue;
		}
		return !memchr(line.at, '\0', line.left) &&
		       ((!start.left && memchr(line.at, ';', line.left)) ||
		        (take_count(&line, &count) && line.left));
	}
	return is_utf16(start);
}

static bool take_suffix(struct cursor *name, const char *suffix)
{
	size_t len = strlen(suffix);
	bool has_it = name->left > len && cur_ends_with(*name, suffix);

	name->left -= has_it ? len : 0;
	return has_it;
}

static row_id add_frame(const struct text_reader *reader, struct cursor name)
{
	struct profile *profile = reader->profile;
	row_id image = take_suffix(&name, "_[k]") ? reader->kernel_image : reader->user_image;
	auto_free char *text = cur_dup(name);
	struct function_row function = { .image = image,
		                         .name = profile_add_string(profile, text) };

	return profile_add_frame(
		profile, (struct frame_row){ .image = image,
	                                     .function = profile_add_function(profile, function) });
}

static int add_line(struct text_reader *reader, struct cursor line, struct error *err)
{
	struct counted_stack counted = { 0 };

	if (is_skipped(line))
		return 0;
	if (memchr(line.at, '\0', line.left) || !take_count(&line, &counted.count)) {
		err_set(err, 0, "line %" PRIu64 " of %s is no folded stack", reader->line_number,
		        reader->name);
		return err_fix(err, "write it as main;parse;read 42, or remove it");
	}
	for (size_t depth = 1; line.left; depth++) {
		struct cursor name = cur_until(&line, ';');

		if (depth > STACK_DEPTH_MAX)
			return err_set(err, 0,
			               "line %" PRIu64 " of %s has more than %d frames; shorten it",
			               reader->line_number, reader->name, STACK_DEPTH_MAX);
		if (name.left)
			counted.stack = profile_add_stack(
				reader->profile,
				(struct stack_row){ counted.stack, add_frame(reader, name) });
	}
	vec_push(&reader->stacks, counted);
	reader->total += (double)counted.count;
	return 0;
}

static struct cursor peek_line(struct stream *stream)
{
	struct cursor text = stream_peek(stream, 1);
	size_t len = line_length(text);

	/* One byte more shows whether a line feed follows a carriage return. */
	while (len + 1 >= text.left && len <= MAX_LINE_BYTES) {
		size_t before = text.left;

		text = stream_peek(stream, 2 * before + 1);
		len = line_length(text);
		if (text.left == before)
			break;
	}
	return text;
}

static int refuse_size(const struct text_reader *reader, struct error *err)
{
	err_set(err, 0, "%s is too large at line %" PRIu64, reader->name, reader->line_number);
	return err_fix(err, "folded text may have 4 MiB in a line, 1 GiB in all, and 16 million "
	                    "lines or distinct stacks");
}

static int read_lines(struct text_reader *reader, struct stream *stream, struct error *err)
{
	for (struct cursor text = peek_line(stream); text.left; text = peek_line(stream)) {
		size_t before = text.left;
		struct cursor line = cur_slice(&text, line_length(text));

		reader->line_number++;
		if (line.left > MAX_LINE_BYTES)
			return refuse_size(reader, err);
		if (add_line(reader, trimmed(line), err) < 0)
			return -1;
		cur_accept(&text, "\r");
		cur_accept(&text, "\n");
		stream_skip(stream, before - text.left);
		if (stream->offset > MAX_TEXT_BYTES || reader->line_number > MAX_STACK_ROWS ||
		    profile_count(reader->profile, TABLE_STACK) - 1 > MAX_STACK_ROWS)
			return refuse_size(reader, err);
	}
	if (stream->errnum || stream->has_bad_gzip) {
		err_set(err, stream->errnum, "cannot read %s to its end", reader->name);
		return err_fix(err, "copy it again");
	}
	return 0;
}

/* Nothing in the text says which of its fields are containers or commands, so all are frames. */
static struct sample first_sample(struct profile *profile)
{
	struct event_row event = { .period = 1, .name = profile_add_string(profile, "samples") };
	struct task_row task = { .comm = profile_add_string(profile, "[folded]") };

	return (struct sample){ .weight = 1,
		                .event = profile_add_event(profile, event),
		                .task = profile_add_task(profile, task) };
}

static void add_samples(const struct text_reader *reader)
{
	struct sample sample = first_sample(reader->profile);
	uint64_t divisor = 1;
	uint64_t owed = 0;

	while (reader->total / (double)divisor > MAX_SAMPLES)
		divisor *= 10;
	vec_each(counted, &reader->stacks) {
		sample.stack = counted->stack;
		for (owed += counted->count; owed >= divisor; owed -= divisor)
			sample_log_append(&reader->profile->samples, &sample);
	}
	if (divisor > 1) {
		auto_free char *note = xasprintf("the counts of %s were divided by %" PRIu64,
		                                 reader->name, divisor);

		profile_add_note_text(reader->profile, 0, note);
	}
}

static row_id add_image(struct profile *profile, enum image_kind kind, const char *path)
{
	return profile_add_image(
		profile,
		(struct image_row){ .kind = kind, .path = profile_add_string(profile, path) });
}

int folded_text_read(struct stream *stream, const char *name, struct profile *profile,
                     struct error *err)
{
	struct text_reader reader = {
		.name = name,
		.profile = profile,
		.user_image = add_image(profile, IMAGE_UNKNOWN, "[unknown]"),
		.kernel_image = add_image(profile, IMAGE_KERNEL, "[kernel.kallsyms]"),
	};

	if (is_utf16(stream_peek(stream, 2)))
		return err_set(err, 0,
		               "%s is UTF-16 text; convert it with iconv -f UTF-16 -t UTF-8", name);

	int status = read_lines(&reader, stream, err);

	if (status == 0)
		add_samples(&reader);
	vec_free(&reader.stacks);
	if (status == 0 && profile->samples.len > SAMPLES_MAX)
		return decoder_refuse_size(name, err);
	return status;
}
