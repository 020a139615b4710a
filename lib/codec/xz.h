/* Unpacks one xz stream as the xz tool writes it by default: LZMA2 without other filters, checked
 * by CRC64, CRC32 or nothing. */
#pragma once

#include "base/buffer.h"

/* Replaces the buffer's content, by at most max_len bytes. On failure it is empty. */
int xz_decode(struct cursor in, size_t max_len, struct buffer *ret, struct error *err);
