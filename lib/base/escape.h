/* Names from a target are arbitrary bytes. These functions keep them text. */
#pragma once

#include "base/buffer.h"

#define SHELL_SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:@+-"

/* Appends `text`. Control bytes and invalid UTF-8 become \xNN. C1 controls and the characters that
 * reorder or break a line become \uNNNN. Escaping the result again changes nothing. */
void escape_for_terminal(struct buffer *out, const char *text);
/* Appends a JSON string with its quotes. A byte of invalid UTF-8 becomes the text \xNN, so that
 * different names stay different. */
void escape_for_json(struct buffer *out, const char *text);
/* Appends one word for a POSIX shell, in quotes if it needs them. */
void escape_for_shell(struct buffer *out, const char *text);
/* The terminal columns that escaped text takes, for aligning tables. It knows the common wide and
 * combining ranges only. */
size_t display_width(const char *text);
/* How much of the start is printable ASCII, as nearly all of most names is. */
size_t plain_len(const char *text);
