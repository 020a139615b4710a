/* For each function: a heading, its notes, its source, and its hottest addresses. Lines that are no
 * rows start with '#', as in a report. */
#include <inttypes.h>

#include "base/escape.h"
#include "view/annotate/annotation_write.h"
#include "view/annotate/listing.h"
#include "view/names.h"
#include "view/report/comment.h"
#include "view/text/shorten.h"

#define MAX_CONTAINERS_NAMED 3
#define MAX_ADDRESSES_SHOWN 10
#define MIN_INLINED_PERCENT 0.5
/* Interrupts give every function a few. */
#define MIN_CALLEES_PERCENT 5
#define INLINED_NAME_COLUMNS 40
#define PERCENT_COLUMNS 9
#define LINE_COLUMNS 7

struct page {
	const struct annotation *annotation;
	const struct annotated_function *function;
	FILE *out;
	struct buffer line; /* being put together, not yet escaped */
};

static void end_line(struct page *page)
{
	auto_buffer struct buffer escaped = { 0 };

	while (page->line.len && page->line.bytes[page->line.len - 1] == ' ')
		page->line.len--;
	escape_for_terminal(&escaped, buffer_text(&page->line));
	fprintf(page->out, "%s\n", buffer_text(&escaped));
	page->line.len = 0;
}

static void write_sentence(struct page *page, const char *text)
{
	auto_buffer struct buffer lines = { 0 };

	comment_put_sentence(&lines, text, PAGE_WIDTH);
	fputs(buffer_text(&lines), page->out);
}

static double percent_of(const struct page *page, const struct amount *amount)
{
	return amount_percent(*amount, page->function->amount);
}

static void put_containers(struct page *page)
{
	struct string_set names;

	string_set_init(&names);
	listing_add_containers(page->annotation->profile, page->function, &names);
	for (size_t i = 1; i < min_u64(names.strings.len, MAX_CONTAINERS_NAMED + 1); i++)
		buffer_printf(&page->line, "%s%s", i > 1 ? ", " : "  ", names.strings.items[i]);
	if (names.strings.len > MAX_CONTAINERS_NAMED + 1)
		buffer_printf(&page->line, " and %zu more",
		              names.strings.len - MAX_CONTAINERS_NAMED - 1);
	string_set_deinit(&names);
}

static void write_heading(struct page *page)
{
	const struct annotation *annotation = page->annotation;
	const struct annotated_function *function = page->function;
	const struct source_text *source = annotated_function_source(function, function->file);
	struct buffer *line = &page->line;

	buffer_printf(line, "# %s  ", function->name);
	name_image(annotation->profile, function->image, line);
	put_containers(page);
	end_line(page);
	buffer_put_text(line, "# ");
	put_counted(line, function->amount.samples, "sample");
	buffer_printf(line, "%s, %.2f%% of ", annotation->has_children ? " with its callees" : "",
	              amount_percent(function->amount, annotation->total));
	name_event(annotation->profile, annotation->event, line);
	if (function->inlined.samples)
		buffer_printf(line, "; %.2f%% of them where it was inlined",
		              percent_of(page, &function->inlined));
	end_line(page);
	if (source) {
		buffer_printf(line, "# Source: %s", source->found_at);
		end_line(page);
	}
	vec_each(note, &function->notes.strings)
		write_sentence(page, *note);
}

static void put_place(struct page *page, const struct annotated_line *line)
{
	if (!line->file) {
		buffer_put_text(&page->line, "(no line)");
		return;
	}
	name_path(profile_string(page->annotation->profile, line->file), &page->line);
	buffer_printf(&page->line, ":%" PRIu32, line->line);
}

/* For a line from elsewhere, whose indentation would mislead. */
static void put_place_and_text(struct page *page, const struct annotated_line *line)
{
	auto_buffer struct buffer expanded = { 0 };

	put_place(page, line);
	listing_put_text(&expanded, page->function, line);

	const char *text = buffer_text(&expanded);

	buffer_printf(&page->line, "  %s", text + strspn(text, " "));
}

static void write_inlined_line(struct page *page, const struct annotated_line *line)
{
	auto_buffer struct buffer name = { 0 };
	auto_buffer struct buffer escaped = { 0 };

	buffer_printf(&page->line, "%*s", PERCENT_COLUMNS + LINE_COLUMNS + 1, "");
	for (uint32_t i = 0; i < line->depth; i++)
		buffer_put_text(&page->line, " |");
	buffer_printf(&page->line, " %.2f%%  ", percent_of(page, &line->amount));
	annotation_name_inlined(page->annotation, line, &name);
	escape_for_terminal(&escaped, buffer_text(&name));
	shorten_name(&page->line, buffer_text(&escaped), INLINED_NAME_COLUMNS);
	buffer_put_text(&page->line, "  ");
	put_place_and_text(page, line);
	end_line(page);
}

static void write_own_line(struct page *page, const struct annotated_line *line)
{
	bool is_at_home = line->file && line->file == page->function->file;

	if (line->amount.samples)
		put_percent(&page->line, percent_of(page, &line->amount), PERCENT_COLUMNS);
	else
		buffer_printf(&page->line, "%*s", PERCENT_COLUMNS, "");
	if (is_at_home)
		buffer_printf(&page->line, " %*" PRIu32 "  ", LINE_COLUMNS - 1, line->line);
	else
		buffer_printf(&page->line, "%*s  ", LINE_COLUMNS, "");
	if (!is_at_home || !listing_put_text(&page->line, page->function, line))
		put_place_and_text(page, line);
	end_line(page);
}

static void write_lines(struct page *page)
{
	const struct annotated_function *function = page->function;
	auto_vec line_list lines = listing_lines(function);
	const struct annotated_line *previous = NULL;

	fputs("#\n# Percent   Line  Source\n", page->out);
	vec_each(line, &lines) {
		if (line->depth) {
			if (percent_of(page, &line->amount) >= MIN_INLINED_PERCENT)
				write_inlined_line(page, line);
			continue;
		}
		if (previous && !previous->amount.samples && line->line > previous->line + 1)
			fprintf(page->out, "%*s\n", PERCENT_COLUMNS + LINE_COLUMNS, "...");
		write_own_line(page, line);
		previous = line;
	}
}

static void write_addresses(struct page *page)
{
	const struct profile *profile = page->annotation->profile;
	const struct annotated_function *function = page->function;
	struct string_set commands;

	fputs("#\n# Percent  Address\n", page->out);
	for (size_t i = 0; i < min_u64(function->addresses.len, MAX_ADDRESSES_SHOWN); i++) {
		const struct annotated_address *address = &function->addresses.items[i];

		put_percent(&page->line, percent_of(page, &address->amount), PERCENT_COLUMNS);
		buffer_put_text(&page->line, "  ");
		name_address(profile, address->frame, &page->line);
		buffer_put_text(&page->line, "  ");
		listing_name_offset(profile, address->frame, &page->line);
		buffer_put_text(&page->line, "  ");
		if (function->file)
			name_source_line(profile, address->frame, &page->line);
		end_line(page);
	}
	string_set_init(&commands);
	listing_add_commands(profile, function, MAX_ADDRESSES_SHOWN, &commands);
	if (commands.strings.len > 1)
		fputs("#\n# For the instructions:\n", page->out);
	for (size_t i = 1; i < commands.strings.len; i++) {
		buffer_put_text(&page->line, commands.strings.items[i]);
		end_line(page);
	}
	string_set_deinit(&commands);
}

void annotation_write_text(const struct annotation *annotation, FILE *out)
{
	struct page page = { .annotation = annotation, .out = out };

	vec_each(function, &annotation->functions) {
		page.function = function;
		if (function != annotation->functions.items)
			fputc('\n', out);
		write_heading(&page);
		if (function->file)
			write_lines(&page);
		if (function->addresses.len)
			write_addresses(&page);
	}
	if (!annotation->has_children &&
	    amount_percent(annotation->callees, annotation->functions.items[0].amount) >=
	            MIN_CALLEES_PERCENT) {
		buffer_put_text(&page.line, "#\n# What it calls has ");
		put_counted(&page.line, annotation->callees.samples, "sample");
		fprintf(out, "%s more: add --children.\n", buffer_text(&page.line));
	}
	buffer_deinit(&page.line);
}
