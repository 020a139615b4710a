/* LZMA2, the compression inside an xz block. */
#pragma once

#include "base/buffer.h"

/* Takes chunks up to the end marker and appends their content, until `out` would exceed max_len. */
int lzma2_decode(struct cursor *in, size_t max_len, struct buffer *out, struct error *err);
