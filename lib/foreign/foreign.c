#include "foreign/foreign.h"

#include "base/number.h"
#include "foreign/folded_text.h"
#include "foreign/pprof_file.h"
#include "foreign/pprof_samples.h"
#include "foreign/script_line.h"
#include "foreign/script_text.h"
#include "foreign/text_lines.h"
#include "store/chunk.h"

#define PEEK_BYTES 65536
#define OLD_PPROF                                                                                  \
	"in an old form of pprof; convert it with go tool pprof -proto, or fetch it without "      \
	"?debug="
#define LOWEST_CODE_ADDRESS 0x1000
#define MAGIC(text) text, sizeof(text) - 1

static const struct unread_format {
	const char *magic;
	size_t len;
	const char *what;
} unread_formats[] = {
	{ MAGIC("\xff\xfe"), UTF_16_ADVICE },
	{ MAGIC("\xfe\xff"), UTF_16_ADVICE },
	{ MAGIC("\x28\xb5\x2f\xfd"), "compressed with zstd; pipe it through zstd -dc, and name -" },
	{ MAGIC("\xfd\x37zXZ"), "compressed with xz; pipe it through xz -dc, and name -" },
	{ MAGIC("PK\3\4"), "a zip archive; unpack it" },
	{ MAGIC("{\""),
	  "JSON; have its profiler write pprof or folded stacks, as py-spy does with -f raw" },
	{ MAGIC("heap profile: "), OLD_PPROF },
	{ MAGIC("goroutine profile: "), OLD_PPROF },
	{ MAGIC("--- contention"), OLD_PPROF },
	{ MAGIC("--- mutex:"), OLD_PPROF },
	{ MAGIC("--- heapz"), OLD_PPROF },
	{ MAGIC("threadcreate profile: "), OLD_PPROF },
	{ MAGIC("\0\0\0\0\0\0\0\0\3\0"), OLD_PPROF }, /* from gperftools */
};

static const char *unread_format_of(struct cursor start)
{
	for (size_t i = 0; i < COUNT_OF(unread_formats); i++) {
		const struct unread_format *format = &unread_formats[i];

		if (start.left >= format->len && memcmp(start.at, format->magic, format->len) == 0)
			return format->what;
	}
	return NULL;
}

static int refuse_format(struct stream *stream, const char *name, struct profile *profile,
                         struct error *err)
{
	(void)profile;
	return err_set(err, 0, "%s is %s", name, unread_format_of(stream_peek(stream, PEEK_BYTES)));
}

/* Its count may be misspelt, or lie beyond the bytes at hand. */
static bool is_meant_as_stack(struct cursor line)
{
	uint8_t last = text_last_byte(line);

	return text_has_byte(line, ';') &&
	       ((last >= '0' && last <= '9') || line.left > PEEK_BYTES / 2);
}

static bool has_several_words(struct cursor line)
{
	cur_word(&line);
	return line.left;
}

/* A banner may come first, and may end in a number, so the first line that leaves no doubt holds.
 */
static foreign_reader reader_for_lines(struct text_lines *lines)
{
	foreign_reader likely = NULL;
	bool follows_header = false;
	size_t banner_lines = 0;
	struct script_header header;
	struct script_frame frame;
	struct cursor line;
	struct error ignored;

	while (banner_lines <= MAX_BANNER_LINES && text_lines_next(lines, &line, &ignored) > 0) {
		bool is_frame = script_frame_parse(line, &frame);

		if (line_is_remark(line))
			continue;
		if (script_header_parse(line, true, &header) &&
		    (header.tid || !is_meant_as_stack(line)))
			return script_text_read;
		if (is_meant_as_stack(line))
			return folded_text_read;
		if (follows_header && is_frame)
			return script_text_read;
		follows_header = script_header_parse(line, false, &header);
		if (folded_line_has_count(line) && has_several_words(line))
			likely = folded_text_read;
		else if (is_frame && frame.name.left && frame.address >= LOWEST_CODE_ADDRESS)
			likely = script_text_read;
		else
			banner_lines++;
	}
	return likely;
}

foreign_reader foreign_reader_for(struct stream *stream)
{
	struct cursor start = stream_peek(stream, PEEK_BYTES);
	struct stream copy = stream_of_bytes(start);
	struct text_lines lines = { .stream = &copy, .name = "" };

	/* A recording that came through ssh may follow a login banner, which is text too. */
	if (!start.left || memmem(start.at, start.left, CHUNK_MAGIC, CHUNK_MAGIC_SIZE))
		return NULL;
	if (pprof_file_starts(start))
		return pprof_read;
	if (unread_format_of(start))
		return refuse_format;

	foreign_reader reader = reader_for_lines(&lines);

	text_lines_deinit(&lines);
	return reader;
}

bool foreign_has_addresses(struct stream *stream)
{
	foreign_reader reader = foreign_reader_for(stream);

	return reader == pprof_read || reader == script_text_read;
}
