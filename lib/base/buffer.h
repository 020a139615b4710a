/* Bytes being put together. A zeroed buffer is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/cursor.h"
#include "base/error.h"

struct buffer {
	uint8_t *bytes;
	size_t len;
	size_t cap;
};

/* Makes room for `len` more bytes and returns where they go. It does not count them. */
uint8_t *buffer_room(struct buffer *buffer, size_t len);
void buffer_put(struct buffer *buffer, const void *bytes, size_t len);
void buffer_put_byte(struct buffer *buffer, uint8_t byte);
void buffer_put_text(struct buffer *buffer, const char *text);
/* A code point; one past Unicode's last is taken modulo 2^21. */
void buffer_put_utf8(struct buffer *buffer, uint32_t code);
void buffer_put_uleb(struct buffer *buffer, uint64_t value);
/* The low `width` bytes of value, little-endian. */
void buffer_put_uint(struct buffer *buffer, uint64_t value, size_t width);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* The content as a C string, valid until the next change. */
char *buffer_text(struct buffer *buffer);
void buffer_deinit(struct buffer *buffer);

static inline struct cursor buffer_cursor(const struct buffer *buffer)
{
	return cur_make(buffer->bytes, buffer->len);
}

#define auto_buffer __attribute__((cleanup(buffer_deinit)))
