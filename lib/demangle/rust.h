/* The parts of demangle_rust. After a failure, `out` may hold the start of a name. */
#pragma once

#include "base/buffer.h"

#define RUST_MAX_NAME_BYTES 65536
#define RUST_LAST_CHARACTER 0x10ffff

/* Takes what follows "_R", up to any suffix. */
bool rust_put_v0(struct cursor symbol, struct buffer *out);
/* A type's letter and a value in hexadecimal. */
bool rust_put_literal(struct cursor text, struct buffer *out);
/* As UTF-8. False for control characters and for numbers that are no characters. */
bool rust_put_character(uint64_t code, struct buffer *out);
/* RFC 3492, with '_' in place of '-'. */
bool rust_put_punycode(struct cursor text, struct buffer *out);
