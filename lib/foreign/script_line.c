#include "foreign/script_line.h"

#include "base/clock.h"
#include "foreign/text_lines.h"

/* perf aligns these to the right. Each width has the blank before it. */
#define PERIOD_COLUMNS 11
#define ADDRESS_COLUMNS 17
#define NANOSECOND_DIGITS 9
#define MAX_SECONDS 10000000000ULL

/* What of `whole` comes before `rest`, which is its end. */
static struct cursor part_before(struct cursor whole, struct cursor rest)
{
	return cur_slice(&whole, whole.left - rest.left);
}

/* "81.500000:" */
static bool parse_time(struct cursor word, uint64_t *ret)
{
	uint64_t seconds = cur_number(&word, 10);
	uint64_t ns;

	if (!cur_accept(&word, ".") || !cur_accept_suffix(&word, ":") || seconds > MAX_SECONDS ||
	    word.left > NANOSECOND_DIGITS || !word_is_number(word, 10, &ns))
		return false;
	for (size_t digits = word.left; digits < NANOSECOND_DIGITS; digits++)
		ns *= 10;
	*ret = seconds * NS_PER_S + ns;
	return true;
}

/* A task that is late in its exit has the id -1. */
static uint32_t take_id(struct cursor *word)
{
	return cur_accept(word, "-1") ? 0 : (uint32_t)cur_number(word, 10);
}

/* "4712" or "4711/4712". A lone id is the thread's, unless -F said otherwise. */
static bool parse_ids(struct cursor word, struct script_header *header)
{
	uint32_t first = take_id(&word);
	bool has_pid = cur_accept(&word, "/");
	uint32_t tid = has_pid ? take_id(&word) : first;

	if (word.failed || word.left)
		return false;
	header->pid = has_pid ? first : 0;
	header->tid = tid;
	return true;
}

static bool parse_cpu(struct cursor word, struct script_header *header)
{
	if (!cur_accept(&word, "[") || !cur_accept_suffix(&word, "]"))
		return false;
	header->cpu = take_id(&word);
	return !word.failed && !word.left;
}

/* A command may end in a number, so the last id holds. Returns whether there is one. */
static bool parse_task(struct cursor text, struct script_header *header)
{
	bool has_ids = false;

	header->comm = text_trimmed(text);
	for (struct cursor rest = text; rest.left;) {
		struct cursor before = text_trimmed(part_before(text, rest));
		struct cursor word = cur_word(&rest);

		if (parse_ids(word, header)) {
			header->comm = before;
			has_ids = true;
		} else if (parse_cpu(word, header) && !has_ids) {
			header->comm = before;
		}
	}
	return has_ids;
}

/* The frame starts at the last address that has an object, or else at the last of all, since those
 * of data may come before and after it. Without perf's columns, as after a copy from a web page,
 * only a frame that comes at once, with its object, can be told. */
static void split_trace_and_frame(struct cursor text, struct script_header *header)
{
	struct cursor frame = cur_from(text, text.left);
	const uint8_t *last_object = text.left ? memrchr(text.at, ')', text.left) : NULL;
	uint64_t address;

	for (struct cursor rest = text; rest.left;) {
		struct cursor start = rest;
		struct cursor word = cur_word(&rest);

		/* The target of a branch follows. */
		if (cur_equals(word, "=>") && frame.left) {
			header->frame = text_trimmed(part_before(frame, start));
			return;
		}
		if (word_is_number(word, 16, &address) &&
		    (start.left - rest.left >= ADDRESS_COLUMNS ||
		     (start.left == text.left && last_object)) &&
		    (!frame.left || !last_object || rest.at <= last_object))
			frame = start;
	}
	header->trace = text_trimmed(part_before(text, frame));
	header->frame = text_trimmed(frame);
}

static bool take_event(struct cursor *text, struct script_header *header)
{
	struct cursor rest = *text;
	struct cursor word = cur_word(&rest);

	if (!cur_accept_suffix(&word, ":") || !word.left)
		return false;
	header->event = word;
	*text = rest;
	return true;
}

/* An address can be all digits too, but it is wider than a period. */
static void parse_after_time(struct cursor text, struct script_header *header)
{
	struct cursor rest = text;

	header->has_period = word_is_number(cur_word(&rest), 10, &header->period) &&
	                     text.left - rest.left < ADDRESS_COLUMNS;
	if (!header->has_period)
		rest = text;
	take_event(&rest, header);
	split_trace_and_frame(rest, header);
}

/* Only its width tells a period from a thread's id. */
static bool parse_without_time(struct cursor line, struct script_header *header)
{
	struct cursor rest = line;
	struct cursor task = part_before(line, rest);

	while (rest.left && !take_event(&rest, header)) {
		cur_word(&rest);
		task = part_before(line, rest);
	}

	struct cursor shorter = task;

	header->has_period = word_is_number(text_take_last_word(&shorter), 10, &header->period) &&
	                     task.left - shorter.left >= PERIOD_COLUMNS;
	split_trace_and_frame(rest, header);
	return (parse_task(header->has_period ? shorter : task, header) || header->has_period) &&
	       header->comm.left && header->event.left;
}

bool script_header_parse(struct cursor line, bool needs_time, struct script_header *ret)
{
	*ret = (struct script_header){ 0 };
	for (struct cursor rest = line; rest.left;) {
		struct cursor task = part_before(line, rest);

		if (!parse_time(cur_word(&rest), &ret->time))
			continue;
		ret->has_time = true;
		parse_task(task, ret);
		parse_after_time(rest, ret);
		return true;
	}
	return !needs_time && parse_without_time(line, ret);
}

/* Takes " (OBJECT)" off the end. Parentheses nest in "(/bin/app (deleted))". */
static struct cursor take_parentheses(struct cursor *text)
{
	struct cursor before = *text;
	size_t depth = 0;

	while (before.left && (depth || before.left == text->left)) {
		uint8_t byte = text_last_byte(before);

		depth += (size_t)(byte == ')') - (byte == '(');
		before.left--;
	}

	struct cursor inside = cur_from(*text, before.left);

	if (!is_blank(text_last_byte(before)) || !cur_accept(&inside, "(") ||
	    !cur_accept_suffix(&inside, ")"))
		return cur_of_text("");
	*text = before;
	return inside;
}

/* Takes "+0x16" off the end, if it is there. */
static bool take_offset(struct cursor *text, uint64_t *ret)
{
	const uint8_t *plus = text->left ? memrchr(text->at, '+', text->left) : NULL;
	struct cursor digits = cur_from(*text, plus ? (size_t)(plus - text->at) : 0);
	struct cursor before = part_before(*text, digits);

	if (!cur_accept(&digits, "+0x") || !word_is_number(digits, 16, ret))
		return false;
	*text = before;
	return true;
}

/* An instruction and registers follow the innermost frame, or the last. */
static bool starts_other_field(struct cursor word)
{
	return cur_equals(word, "insn:") || cur_equals(word, "ilen:") || cur_accept(&word, "ABI:");
}

bool script_line_is_other_field(struct cursor line)
{
	return starts_other_field(cur_word(&line));
}

/* Those fields tell where they start. Others can be told only if they follow an object's path. */
static struct cursor without_other_fields(struct cursor line)
{
	struct cursor frame = line;

	for (struct cursor rest = line; rest.left;) {
		struct cursor before = part_before(line, rest);

		if (starts_other_field(cur_word(&rest)))
			return before;
	}
	while (frame.left && text_last_byte(frame) != ')')
		frame.left--;

	struct cursor name = frame;
	struct cursor object = take_parentheses(&name);

	return cur_peek(&object) == '/' || cur_peek(&object) == '[' ? frame : line;
}

bool script_frame_parse(struct cursor line, struct script_frame *ret)
{
	uint64_t offset_in_object;

	*ret = (struct script_frame){ 0 };
	if (!word_is_number(cur_word(&line), 16, &ret->address))
		return false;
	line = without_other_fields(line);
	ret->object = take_parentheses(&line);
	take_offset(&ret->object, &offset_in_object);
	ret->is_inlined = cur_equals(ret->object, "inlined");
	if (ret->is_inlined)
		ret->object.left = 0;
	ret->name = text_trimmed(line);
	ret->has_offset = take_offset(&ret->name, &ret->offset);
	return true;
}
