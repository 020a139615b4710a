#include "view/report/comment.h"

#include <inttypes.h>
#include <string.h>

#include "base/escape.h"
#include "view/notes/file_notes.h"

void comment_end_piece(struct comment *comment)
{
	auto_buffer struct buffer escaped = { 0 };
	const char *lead = comment->used ? comment->separator : "# ";

	escape_for_terminal(&escaped, buffer_text(&comment->piece));
	comment->piece.len = 0;

	size_t width = display_width(buffer_text(&escaped));

	if (!width)
		return;
	if (comment->used && comment->used + strlen(lead) + width > comment->width) {
		buffer_put_byte(comment->out, '\n');
		lead = comment->continuation;
		comment->used = 0;
	}
	buffer_printf(comment->out, "%s%s", lead, buffer_text(&escaped));
	comment->used += strlen(lead) + width;
}

void comment_end(struct comment *comment)
{
	comment_end_piece(comment);
	if (comment->used)
		buffer_put_byte(comment->out, '\n');
	buffer_deinit(&comment->piece);
}

void comment_put_sentence(struct buffer *out, const char *text, size_t width)
{
	struct comment comment = {
		.out = out, .width = width, .separator = " ", .continuation = "#   "
	};
	const char *command = strstr(text, DEBUG_DIR_COMMAND);

	if (!command)
		command = strstr(text, DEBUGINFOD_COMMAND);
	/* A command stays on one line, so that it can be copied. */
	for (; *text; text++) {
		if (*text == ' ' && (!command || text < command))
			comment_end_piece(&comment);
		else
			buffer_put_byte(&comment.piece, (uint8_t)*text);
	}
	comment_end(&comment);
}

void put_grouped(struct buffer *out, uint64_t number)
{
	uint64_t scale = 1;

	while (number / scale >= 1000)
		scale *= 1000;
	buffer_printf(out, "%" PRIu64, number / scale);
	for (scale /= 1000; scale; scale /= 1000)
		buffer_printf(out, ",%03" PRIu64, number / scale % 1000);
}

void put_counted(struct buffer *out, uint64_t count, const char *noun)
{
	const char *plural = noun[strlen(noun) - 1] == 'h' ? "es" : "s";

	put_grouped(out, count);
	buffer_printf(out, " %s%s", noun, count == 1 ? "" : plural);
}
