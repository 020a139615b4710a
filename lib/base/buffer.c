#include "base/buffer.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/vec.h"

#define ULEB_MAX_BYTES 10
#define USUAL_TEXT_BYTES 128

uint8_t *buffer_room(struct buffer *buffer, size_t len)
{
	if (!buffer->bytes || len > buffer->cap - buffer->len)
		buffer->bytes = vec_grow(buffer->bytes, &buffer->cap, buffer->len + len, 1);
	return buffer->bytes + buffer->len;
}

/* musl's memcpy takes longer to start than a name takes to copy. The last word may overlap. */
static void copy_bytes(uint8_t *to, const uint8_t *from, size_t len)
{
	const size_t word = sizeof(uint64_t);

	if (len > USUAL_TEXT_BYTES) {
		memcpy(to, from, len);
	} else if (len >= word) {
		for (size_t at = 0; at + word < len; at += word)
			__builtin_memcpy(to + at, from + at, word);
		__builtin_memcpy(to + len - word, from + len - word, word);
	} else {
		while (len--)
			*to++ = *from++;
	}
}

void buffer_put(struct buffer *buffer, const void *bytes, size_t len)
{
	if (len)
		copy_bytes(buffer_room(buffer, len), bytes, len);
	buffer->len += len;
}

void buffer_put_byte(struct buffer *buffer, uint8_t byte)
{
	*buffer_room(buffer, 1) = byte;
	buffer->len++;
}

void buffer_put_text(struct buffer *buffer, const char *text)
{
	buffer_put(buffer, text, strlen(text));
}

void buffer_put_utf8(struct buffer *buffer, uint32_t code)
{
	static const uint8_t leads[] = { 0x00, 0xc0, 0xe0, 0xf0 };
	int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	buffer_put_byte(buffer, leads[following] | (code & 0x1fffff) >> (6 * following));
	while (following-- > 0)
		buffer_put_byte(buffer, 0x80 | ((code >> (6 * following)) & 0x3f));
}

void buffer_put_uleb(struct buffer *buffer, uint64_t value)
{
	uint8_t *out = buffer_room(buffer, ULEB_MAX_BYTES);
	size_t len = 0;

	for (; value >= 0x80; value >>= 7)
		out[len++] = (uint8_t)(value | 0x80);
	out[len++] = (uint8_t)value;
	buffer->len += len;
}

void buffer_put_uint(struct buffer *buffer, uint64_t value, size_t width)
{
	for (size_t i = 0; i < width; i++)
		buffer_put_byte(buffer, (uint8_t)(value >> (8 * i)));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	char usual[USUAL_TEXT_BYTES];
	va_list args;

	va_start(args, format);
	int len = vsnprintf(usual, sizeof(usual), format, args);
	va_end(args);
	if (len <= 0)
		return;

	size_t size = (size_t)len + 1;
	char *room = (char *)buffer_room(buffer, size);

	if (size <= sizeof(usual)) {
		memcpy(room, usual, size);
	} else {
		va_start(args, format);
		vsnprintf(room, size, format, args);
		va_end(args);
	}
	buffer->len += (size_t)len;
}

char *buffer_text(struct buffer *buffer)
{
	*buffer_room(buffer, 1) = '\0';
	return (char *)buffer->bytes;
}

void buffer_deinit(struct buffer *buffer)
{
	free(buffer->bytes);
	*buffer = (struct buffer){ 0 };
}
