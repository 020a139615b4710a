/* Fits text that is already escaped into a terminal's columns. Text that fits is appended as it
 * is. Otherwise "…" stands for each part that was left out. */
#pragma once

#include "base/buffer.h"

/* For a function. Template arguments and parameter lists go first, and then the outer namespaces
 * and packages, so that the function's own name is the last to be cut. */
void shorten_name(struct buffer *out, const char *escaped, size_t width);
/* For other text, such as a container's name or a path. It keeps both ends. */
void shorten_middle(struct buffer *out, const char *escaped, size_t width);
