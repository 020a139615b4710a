/* A profile knows only the lines that have samples. Where the function begins and ends is guessed
 * from its name and the source's indentation, which serves every language. A wrong guess shows a
 * few lines too many or too few, and changes no figure. */
#include "view/annotate/listing.h"

#include <inttypes.h>

#include "base/escape.h"
#include "view/annotate/function_finder.h"
#include "view/names.h"

#define CONTEXT_LINES 3
#define MAX_UNSAMPLED_LINES 40
#define MAX_LINES_TO_HEAD 2000
#define MAX_SHOWN_LINE_BYTES 400
#define TAB_COLUMNS 8

/* Lines count from 1. One that is not there is empty. */
static struct cursor text_at(const struct source_text *source, uint32_t line)
{
	return line && line <= source->lines.len ? source->lines.items[line - 1] : cur_of_text("");
}

static void put_expanded(struct buffer *out, struct cursor text)
{
	size_t start = out->len;

	while (text.left && out->len - start < MAX_SHOWN_LINE_BYTES) {
		uint8_t byte = cur_u8(&text);

		buffer_put_byte(out, byte == '\t' ? ' ' : byte);
		while (byte == '\t' && (out->len - start) % TAB_COLUMNS)
			buffer_put_byte(out, ' ');
	}
	if (text.left)
		buffer_put_text(out, "...");
}

/* SIZE_MAX for a line that tells nothing: a blank one, a comment or directive with '#', or one that
 * goes on with a function's head. */
static size_t indentation_of(const struct source_text *source, uint32_t line)
{
	auto_buffer struct buffer expanded = { 0 };

	put_expanded(&expanded, text_at(source, line));

	const char *text = buffer_text(&expanded);
	size_t blanks = strspn(text, " ");

	return strchr("#{)", text[blanks]) ? SIZE_MAX : blanks;
}

/* The nearest line with the function's name that `line` is indented under; or 0. */
static uint32_t find_head(const struct source_text *source, const char *function, uint32_t line)
{
	auto_free char *name = function_bare_name(function);
	size_t least = SIZE_MAX;

	for (uint32_t tried = 0; line && *name && tried < MAX_LINES_TO_HEAD; tried++, line--) {
		struct cursor text = text_at(source, line);
		size_t indentation = indentation_of(source, line);

		if (indentation == SIZE_MAX || indentation > least)
			continue;
		/* A recursive call has the name too, but nothing is indented under it. */
		if (memmem(text.at, text.left, name, strlen(name)) &&
		    indentation_of(source, line + 1) > indentation)
			return line;
		/* A label may stand at the margin. */
		if (!cur_ends_with(text, ":"))
			least = indentation;
	}
	return 0;
}

static bool closes_block(struct cursor text)
{
	cur_skip_blanks(&text);
	return cur_peek(&text) == '}' || cur_equals(text, "end");
}

/* The last line that is indented under `head`, or the one that closes it. At least `line`. */
static uint32_t find_end(const struct source_text *source, uint32_t head, uint32_t line)
{
	size_t outer = indentation_of(source, head);
	uint32_t end = line;

	for (line += line == head; line <= source->lines.len; line++) {
		size_t indentation = indentation_of(source, line);

		if (indentation <= outer)
			return closes_block(text_at(source, line)) ? line : end;
		if (indentation != SIZE_MAX)
			end = line;
	}
	return end;
}

/* From `first` up to `end`, without that. */
static void add_unsampled(line_list *list, const struct source_text *source, uint64_t first,
                          uint64_t end)
{
	end = min_u64(end, source->lines.len + 1);
	for (uint64_t line = first; line < end; line++) {
		if (end - first <= MAX_UNSAMPLED_LINES || line - first < CONTEXT_LINES ||
		    end - line <= CONTEXT_LINES)
			vec_push(list, (struct annotated_line){ .file = source->path,
			                                        .line = (uint32_t)line });
	}
}

line_list listing_lines(const struct annotated_function *function)
{
	const struct source_text *source = annotated_function_source(function, function->file);
	line_list list = { 0 };
	uint32_t head = 0;
	uint32_t previous = 0;

	vec_each(line, &function->lines) {
		if (source && !line->depth && line->file == function->file) {
			uint64_t first = (uint64_t)previous + 1;

			if (!previous) {
				head = find_head(source, function->name, line->line);
				first = head ? head
				             : max_u64(line->line, CONTEXT_LINES + 1) -
				                        CONTEXT_LINES;
			}
			add_unsampled(&list, source, first, line->line);
			previous = line->line;
		}
		vec_push(&list, *line);
	}
	if (source && previous) {
		uint64_t end = head ? find_end(source, head, previous)
		                    : (uint64_t)previous + CONTEXT_LINES;

		add_unsampled(&list, source, (uint64_t)previous + 1, end + 1);
	}
	return list;
}

bool listing_put_text(struct buffer *out, const struct annotated_function *function,
                      const struct annotated_line *line)
{
	const struct source_text *source = annotated_function_source(function, line->file);

	if (!source || line->line > source->lines.len)
		return false;
	put_expanded(out, text_at(source, line->line));
	return true;
}

void listing_name_offset(const struct profile *profile, row_id id, struct buffer *out)
{
	const struct frame_row *frame = profile_frame(profile, id);
	uint64_t start_off = profile_function(profile, frame->function)->start_off;

	name_frame(profile, id, out);
	if (frame->function && start_off != UNKNOWN_START_OFF)
		buffer_printf(out, "+0x%" PRIx64, frame->off - start_off);
}

/* objdump has to start at an instruction, and only the start of a symbol is known to be one. The
 * kernel's addresses are relative, so there it goes by the symbol's name. */
static void put_command(struct buffer *out, const struct profile *profile, row_id id,
                        const char *program)
{
	const struct frame_row *frame = profile_frame(profile, id);
	const struct function_row *symbol = profile_function(profile, frame->function);
	uint64_t start_vaddr = symbol->start_off + profile_image(profile, frame->image)->bias;

	buffer_put_text(out, "objdump -dlC ");
	if (frame_is_kernel(profile, id)) {
		buffer_put_text(out, "--disassemble=");
		escape_for_shell(out, profile_string(profile, symbol->name));
	} else {
		buffer_printf(out, "--start-address=0x%" PRIx64 " --stop-address=0x%" PRIx64,
		              start_vaddr, start_vaddr + symbol->size);
	}
	/* A word that starts with '-' would be an option, and one with '@' a file of options. */
	buffer_put_text(out, strchr("-@", program[0]) ? " ./" : " ");
	escape_for_shell(out, program);
}

void listing_add_commands(const struct profile *profile, const struct annotated_function *function,
                          size_t count, struct string_set *commands)
{
	for (size_t i = 0; function->program && i < min_u64(count, function->addresses.len); i++) {
		row_id frame = function->addresses.items[i].frame;
		auto_buffer struct buffer command = { 0 };

		if (!profile_function(profile, profile_frame(profile, frame)->function)->size)
			continue;
		put_command(&command, profile, frame, function->program);
		string_set_add(commands, buffer_text(&command));
	}
}

void listing_add_containers(const struct profile *profile,
                            const struct annotated_function *function, struct string_set *names)
{
	vec_each(label, &function->labels) {
		auto_buffer struct buffer name = { 0 };

		name_container(profile, *label, &name);
		string_set_add(names, buffer_text(&name));
	}
}
