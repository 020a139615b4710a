/* The framing of a recording (docs/format.md): a header with a checksum, then a payload. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/number.h"

#define FORMAT_VERSION 1
#define CHUNK_MAGIC "\x89PRF"
#define CHUNK_MAGIC_SIZE 4
#define CHUNK_HEADER_SIZE 24
#define CHUNK_PAYLOAD_MAX (16 * MIB)

enum chunk_type {
	CHUNK_SEGMENT = 1,
	CHUNK_STRINGS,
	CHUNK_ROWS,
	CHUNK_END,
};

struct chunk_header {
	uint32_t type;
	uint32_t sequence;
	uint32_t stored_len; /* less than payload_len if it is deflated, else equal */
	uint32_t payload_len;
	uint32_t crc;
};

/* Appends a chunk that is not deflated. */
void chunk_put(struct buffer *out, uint32_t type, uint32_t sequence, const struct buffer *payload);
/* Appends chunks from chunk_put, each deflated if that makes it shorter. */
void chunks_deflate(struct cursor chunks, struct buffer *out);
/* False if the bytes are too few, lack the magic or state impossible lengths. */
bool chunk_parse_header(struct cursor bytes, struct chunk_header *ret);
/* `bytes` start with the header. Replaces the content of `ret`; false if the chunk is damaged. */
bool chunk_unpack(const struct chunk_header *header, struct cursor bytes, struct buffer *ret);
