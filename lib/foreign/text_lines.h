/* The lines of a text that a user hands over, as they were before an editor or a terminal had them:
 * without their line ends, byte-order marks, colours and outer blanks. Set `stream` and `name` in a
 * zeroed struct. */
#pragma once

#include "store/stream.h"

#define UTF_16_ADVICE "UTF-16 text; convert it with iconv -f UTF-16 -t UTF-8"

struct text_lines {
	struct stream *stream;
	const char *name;
	uint64_t number;    /* of the last line that was given */
	bool follows_empty; /* an empty line came before it */
	struct buffer cleaned;
};

/* Gives the next line that is not empty, valid until the next call. Returns 0 at the end. */
int text_lines_next(struct text_lines *lines, struct cursor *ret, struct error *err);
/* "line N of NAME WHAT; FIX" */
int text_lines_refuse(const struct text_lines *lines, const char *what, const char *fix,
                      struct error *err);
void text_lines_deinit(struct text_lines *lines);
/* A file in memory with those lines, for a parser that is made for the kernel's own text. */
int text_open_cleaned(const char *path, struct error *err);

/* A comment, a shell's prompt, or the fence of a block of Markdown. */
bool line_is_remark(struct cursor line);
struct cursor text_trimmed(struct cursor text);
bool text_has_byte(struct cursor text, char byte);
/* 0 if there is none. */
uint8_t text_last_byte(struct cursor text);
/* Takes the last word off the text, and the blanks before it. */
struct cursor text_take_last_word(struct cursor *text);
/* False unless all of the word is digits. */
bool word_is_number(struct cursor word, unsigned base, uint64_t *ret);
