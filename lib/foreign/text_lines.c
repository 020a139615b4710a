#include "foreign/text_lines.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/number.h"

#define NO_BREAK_SPACE "\xc2\xa0"
#define ESCAPE "\x1b"
#define MAX_LINE_BYTES (4 * MIB)
#define MAX_TEXT_BYTES (4096 * MIB)
#define MAX_CLEANED_BYTES (512 * MIB)

uint8_t text_last_byte(struct cursor text)
{
	struct cursor last = cur_from(text, text.left - 1);

	return cur_peek(&last);
}

bool text_has_byte(struct cursor text, char byte)
{
	return text.left && memchr(text.at, byte, text.left);
}

struct cursor text_trimmed(struct cursor text)
{
	cur_skip_blanks(&text);
	while (is_blank(text_last_byte(text)))
		text.left--;
	return text;
}

struct cursor text_take_last_word(struct cursor *text)
{
	struct cursor before = *text;

	while (before.left && !is_blank(text_last_byte(before)))
		before.left--;

	struct cursor word = cur_from(*text, before.left);

	*text = text_trimmed(before);
	return word;
}

bool word_is_number(struct cursor word, unsigned base, uint64_t *ret)
{
	*ret = cur_number(&word, base);
	return !word.failed && !word.left;
}

/* "$ cat stacks", "me@node:~$" or "[root@node tmp]# cat stacks". Without the @, a Scala object's
 * name would be one too. */
static bool is_prompt(struct cursor line)
{
	bool has_host = false;

	if (cur_accept(&line, "$"))
		return !line.left || (is_blank(cur_peek(&line)) && !text_has_byte(line, ';'));
	while (line.left) {
		uint8_t byte = cur_u8(&line);

		if (byte == ';')
			return false;
		has_host |= byte == '@';
		if (has_host && (byte == '$' || byte == '#' || byte == '%') &&
		    (!line.left || cur_peek(&line) == ' '))
			return true;
	}
	return false;
}

bool line_is_remark(struct cursor line)
{
	return cur_accept(&line, "#") || cur_accept(&line, "```") || is_prompt(line);
}

/* Colours and cursor moves end in a letter, and a window's title in a bell. */
static bool skip_terminal_control(struct cursor *text)
{
	if (cur_accept(text, ESCAPE "]")) {
		cur_until(text, '\a');
		return true;
	}
	if (!cur_accept(text, ESCAPE "["))
		return false;
	while (text->left && cur_u8(text) < '@')
		continue;
	return true;
}

/* Valid until the next call. */
static struct cursor cleaned(struct text_lines *lines, struct cursor text)
{
	lines->cleaned.len = 0;
	while (text.left) {
		if (cur_accept(&text, NO_BREAK_SPACE))
			buffer_put_byte(&lines->cleaned, ' ');
		else if (!cur_accept(&text, BYTE_ORDER_MARK) && !skip_terminal_control(&text))
			buffer_put_byte(&lines->cleaned, cur_u8(&text));
	}
	return buffer_cursor(&lines->cleaned);
}

struct line_scan {
	size_t len;    /* before the first line feed or carriage return */
	bool is_plain; /* there is nothing to clean */
};

static struct line_scan scan_line(struct cursor text)
{
	struct line_scan scan = { .is_plain = true };

	for (; scan.len < text.left; scan.len++) {
		uint8_t byte = text.at[scan.len];

		if (byte >= ' ' && byte <= '~')
			continue;
		if (byte == '\n' || byte == '\r')
			break;
		scan.is_plain &= byte == '\t';
	}
	return scan;
}

/* Two bytes more show the line's whole end. */
static struct cursor peek_line(struct stream *stream, struct line_scan *ret)
{
	struct cursor text = stream_peek(stream, 1);

	for (size_t before = 0;; text = stream_peek(stream, 2 * before + 1)) {
		*ret = scan_line(text);
		if (ret->len + 2 < text.left || ret->len > MAX_LINE_BYTES || text.left == before)
			return text;
		before = text.left;
	}
}

int text_lines_refuse(const struct text_lines *lines, const char *what, const char *fix,
                      struct error *err)
{
	return err_set(err, 0, "line %" PRIu64 " of %s %s; %s", lines->number, lines->name, what,
	               fix);
}

/* Returns 0 at the end. */
static int take_line(struct text_lines *lines, struct cursor *ret, struct error *err)
{
	struct line_scan scan;
	struct cursor text = peek_line(lines->stream, &scan);
	size_t before = text.left;

	*ret = cur_slice(&text, scan.len);
	if (!before)
		return stream_check_end(lines->stream, lines->name, err);
	/* ssh -t doubles the carriage return of text that had one. */
	if (!cur_accept(&text, "\r\r\n") && !cur_accept(&text, "\r\n") && text.left)
		cur_u8(&text);
	stream_skip(lines->stream, before - text.left);
	lines->number++;
	if (scan.len > MAX_LINE_BYTES || lines->stream->offset > MAX_TEXT_BYTES)
		return text_lines_refuse(lines, "makes it too large",
		                         "text may have 4 MiB in a line, and 4 GiB in all", err);
	if (!scan.is_plain && memchr(ret->at, '\0', ret->left))
		return text_lines_refuse(lines, "has zero bytes",
		                         "it is damaged, or is " UTF_16_ADVICE, err);
	*ret = text_trimmed(scan.is_plain ? *ret : cleaned(lines, *ret));
	return stream_refuse_bomb(lines->stream, lines->name, err) < 0 ? -1 : 1;
}

int text_lines_next(struct text_lines *lines, struct cursor *ret, struct error *err)
{
	int status;

	lines->follows_empty = false;
	while ((status = take_line(lines, ret, err)) > 0 && !ret->left)
		lines->follows_empty = true;
	return status;
}

void text_lines_deinit(struct text_lines *lines)
{
	buffer_deinit(&lines->cleaned);
}

static int read_cleaned(struct text_lines *lines, struct buffer *ret, struct error *err)
{
	struct cursor line;
	int status;

	while ((status = text_lines_next(lines, &line, err)) > 0) {
		buffer_put(ret, line.at, line.left);
		buffer_put_byte(ret, '\n');
		if (ret->len > MAX_CLEANED_BYTES)
			return err_set(err, EFBIG, "cannot read %s", lines->name);
	}
	return status;
}

int text_open_cleaned(const char *path, struct error *err)
{
	auto_close int fd = open(path, O_RDONLY | O_NOCTTY | O_CLOEXEC);
	auto_buffer struct buffer text = { 0 };
	struct stream stream = { .fd = fd };
	struct text_lines lines = { .stream = &stream, .name = path };
	int status = read_cleaned(&lines, &text, err);

	text_lines_deinit(&lines);
	stream_deinit(&stream);
	if (status < 0)
		return -1;

	auto_close int copy = memfd_create("text", MFD_CLOEXEC);

	if (copy < 0 || write_all(copy, text.bytes, text.len) < 0 || lseek(copy, 0, SEEK_SET) < 0)
		return err_set(err, errno, "cannot copy %s", path);
	return take_fd(&copy);
}
