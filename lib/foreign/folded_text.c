/* A line becomes one entry of the log, which stands for as many samples as its count. Nothing in
 * the text says which of its fields are containers or commands, so all are frames. */
#include "foreign/folded_text.h"

#include <inttypes.h>

#include "base/decimal.h"
#include "base/number.h"
#include "foreign/given_rows.h"
#include "foreign/text_lines.h"
#include "store/decoder.h"

#define MAX_STACK_LINES (1U << 24)
/* A double holds every whole number up to here. */
#define MAX_COUNT 1e15
#define MAX_EXPONENT 99
/* Beside such a sum, fractions do not show, and millionths would not fit. */
#define MAX_TOTAL_WITH_FRACTIONS 1e13

struct counted_stack {
	row_id stack;
	double count;
};

struct folded_reader {
	struct text_lines lines;
	struct profile *profile;
	row_id user_image;
	row_id kernel_image;
	VEC(struct counted_stack) stacks;
	double total;
	uint64_t banner_lines;
	bool has_callers;
	bool has_lone_count; /* a line does not end in two */
	/* These are numbers of lines, or 0. */
	uint64_t first_stack;
	uint64_t last_of_banner;
	uint64_t first_fraction;
	uint64_t possible_title;
};

/* awk and Python write large and small numbers with an exponent. */
static bool parse_count(struct cursor word, double *ret)
{
	if (!decimal_take(&word, ret))
		return false;
	if (cur_accept(&word, "e") || cur_accept(&word, "E")) {
		bool is_negative = cur_accept(&word, "-");

		cur_accept(&word, "+");
		for (uint64_t i = min_u64(cur_number(&word, 10), MAX_EXPONENT); i; i--)
			*ret = is_negative ? *ret / 10 : *ret * 10;
	}
	return !word.failed && !word.left && *ret <= MAX_COUNT;
}

bool folded_line_has_count(struct cursor line)
{
	double count;

	return parse_count(text_take_last_word(&line), &count);
}

static uint64_t rounded(double value)
{
	return (uint64_t)(value + 0.5);
}

static row_id add_frame(const struct folded_reader *reader, struct cursor name)
{
	struct profile *profile = reader->profile;
	bool is_kernel = !cur_equals(name, "_[k]") && cur_accept_suffix(&name, "_[k]");
	struct function_row function = {
		.start_off = UNKNOWN_START_OFF,
		.image = is_kernel ? reader->kernel_image : reader->user_image,
		.name = given_string(profile, name),
	};

	return profile_add_frame(
		profile, (struct frame_row){ .image = function.image,
	                                     .function = profile_add_function(profile, function) });
}

static int add_stack(struct folded_reader *reader, struct cursor names, double count,
                     struct error *err)
{
	struct counted_stack counted = { .count = count };

	for (size_t depth = 1; names.left; depth++) {
		struct cursor name = cur_until(&names, ';');

		if (depth > STACK_DEPTH_MAX)
			return text_lines_refuse(&reader->lines, "has more than 65536 frames",
			                         "shorten it", err);
		if (name.left)
			counted.stack = profile_add_stack(
				reader->profile,
				(struct stack_row){ counted.stack, add_frame(reader, name) });
	}
	/* Collapsers write a lone count for the samples that have no stack. */
	if (!counted.stack)
		counted.stack = given_unknown_stack(reader->profile);
	vec_push(&reader->stacks, counted);
	reader->total += count;
	if (reader->stacks.len > MAX_STACK_LINES)
		return text_lines_refuse(&reader->lines, "makes it too large",
		                         "folded text may have 16 million stacks", err);
	return given_check_size(reader->profile, reader->lines.name, err);
}

/* With a semicolon, it is rather the first piece of a stack that a terminal wrapped. */
static int skip_banner(struct folded_reader *reader, struct cursor line, struct error *err)
{
	if (!reader->first_stack && !text_has_byte(line, ';') &&
	    ++reader->banner_lines <= MAX_BANNER_LINES) {
		reader->last_of_banner = reader->lines.number;
		return 0;
	}

	struct cursor word = text_take_last_word(&line);

	if (line.left && cur_peek(&word) >= '+' && cur_peek(&word) <= '9')
		return text_lines_refuse(&reader->lines, "has a count that prof cannot read",
		                         "write one from 0 to 10^15, such as 1234 or 0.5", err);
	return text_lines_refuse(&reader->lines, "is no folded stack",
	                         "write it as main;parse;read 42, join it to the next if a "
	                         "terminal wrapped it, or remove it",
	                         err);
}

/* A name may end in a number, and a title may look like a stack of one frame. Only the other lines
 * can tell. */
static void watch_for_doubts(struct folded_reader *reader, struct cursor names, double count)
{
	uint64_t number = reader->lines.number;

	if (!reader->first_stack) {
		reader->first_stack = number;
		if (!text_has_byte(names, ';') &&
		    (text_has_byte(names, ' ') || cur_ends_with(names, ":")))
			reader->possible_title = number;
	}
	if (!reader->first_fraction && count != (double)rounded(count))
		reader->first_fraction = number;

	reader->has_callers |= text_has_byte(names, ';');
	reader->has_lone_count |= !folded_line_has_count(names);
}

static int add_line(struct folded_reader *reader, struct cursor line, struct error *err)
{
	struct cursor names = line;
	double count;

	if (line_is_remark(line))
		return 0;
	if (!parse_count(text_take_last_word(&names), &count))
		return skip_banner(reader, line, err);
	watch_for_doubts(reader, names, count);
	return add_stack(reader, names, count, err);
}

static int refuse_two_counts(struct folded_reader *reader, struct error *err)
{
	reader->lines.number = reader->first_stack;
	return text_lines_refuse(&reader->lines, "and the rest have two counts, as from difffolded",
	                         "give prof diff the two files that it was made of, or put a ; "
	                         "after a name that ends in a number",
	                         err);
}

static void add_notes(const struct folded_reader *reader, bool has_fractions)
{
	const char *name = reader->lines.name;

	if (reader->last_of_banner)
		given_note(reader->profile,
		           "The text up to line %" PRIu64 " of %s has no count, and was left out.",
		           reader->last_of_banner, name);
	if (reader->possible_title && reader->has_callers)
		given_note(reader->profile,
		           "Line %" PRIu64
		           " of %s was read as a stack: remove it if it is a title.",
		           reader->possible_title, name);
	if (has_fractions)
		given_note(reader->profile,
		           "Counts have fractions, first in line %" PRIu64
		           " of %s: shares keep six "
		           "decimals of them, but numbers of samples are rounded.",
		           reader->first_fraction, name);
}

static int add_samples(const struct folded_reader *reader, struct error *err)
{
	struct profile *profile = reader->profile;
	struct task_row task = { .comm = profile_add_string(profile, "[folded]") };
	struct event_row event = {
		.period = 1,
		.name = profile_add_string(profile, COUNTS_EVENT),
		.has_fractions = reader->first_fraction && reader->total < MAX_TOTAL_WITH_FRACTIONS,
	};
	struct sample sample = { .event = profile_add_event(profile, event),
		                 .task = profile_add_task(profile, task) };

	vec_each(counted, &reader->stacks) {
		sample.stack = counted->stack;
		sample.count = max_u64(rounded(counted->count), 1);
		sample.weight = rounded(counted->count * (event.has_fractions ? MILLIONTHS : 1));
		if (sample.weight)
			sample_log_append(&profile->samples, &sample);
		if (given_check_size(profile, reader->lines.name, err) < 0)
			return -1;
	}
	add_notes(reader, event.has_fractions);
	return 0;
}

static int read_lines(struct folded_reader *reader, struct error *err)
{
	struct cursor line;
	int status;

	while ((status = text_lines_next(&reader->lines, &line, err)) > 0) {
		if (add_line(reader, line, err) < 0)
			return -1;
	}
	if (status < 0)
		return -1;
	if (reader->first_stack && !reader->has_lone_count)
		return refuse_two_counts(reader, err);
	return add_samples(reader, err);
}

static row_id add_image(struct profile *profile, const char *path)
{
	return profile_add_image(profile, given_image(profile, cur_of_text(path), 0));
}

int folded_text_read(struct stream *stream, const char *name, struct profile *profile,
                     struct error *err)
{
	struct folded_reader reader = {
		.lines = { stream, name },
		.profile = profile,
		.user_image = add_image(profile, UNKNOWN_NAME),
		.kernel_image = add_image(profile, KERNEL_PATH),
	};
	int status = read_lines(&reader, err);

	vec_free(&reader.stacks);
	text_lines_deinit(&reader.lines);
	return status;
}
