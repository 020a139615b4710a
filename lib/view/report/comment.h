/* The lines of a report that are no rows. They start with '#'. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

/* Of text that goes to no terminal. */
#define PAGE_WIDTH 100

/* Lines that are broken between pieces. Set the first four. */
struct comment {
	struct buffer *out;
	size_t width;
	const char *separator;
	const char *continuation; /* starts each line after the first */
	size_t used;
	struct buffer piece; /* being put together, not yet escaped */
};

void comment_end_piece(struct comment *comment);
void comment_end(struct comment *comment);
/* Escapes the text, and breaks it between words. */
void comment_put_sentence(struct buffer *out, const char *text, size_t width);
/* With commas between the thousands, as in 15,452. */
void put_grouped(struct buffer *out, uint64_t number);
/* "1 sample", "2 branches". */
void put_counted(struct buffer *out, uint64_t count, const char *noun);
