/* The framing of a recording (docs/format.md): a header with a checksum, then a payload. */
#pragma once

#include <zlib.h>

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

/* Setting zlib up costs as much as inflating a small chunk. A zeroed one is ready. */
struct chunk_unpacker {
	z_stream inflater;
	struct buffer inflated;
};

/* Appends a chunk that is not deflated. */
void chunk_put(struct buffer *out, uint32_t type, uint32_t sequence, const struct buffer *payload);
/* Appends chunks from chunk_put, each deflated if that is worth it. */
void chunks_deflate(struct cursor chunks, struct buffer *out);
/* Undoes that. False at anything but a sound chunk, or once `out` has more than `most` bytes. */
bool chunks_inflate(struct cursor chunks, size_t most, struct buffer *out);
/* False if the bytes are too few, lack the magic or state impossible lengths. */
bool chunk_parse_header(struct cursor bytes, struct chunk_header *ret);
/* How far it is from the first byte to the next one that could start a chunk. */
size_t chunk_distance_to_candidate(struct cursor bytes);
/* `bytes` start with the header. False if the chunk is damaged. The payload lies in those bytes, or
 * in the unpacker until its next use. */
bool chunk_unpack(struct chunk_unpacker *unpacker, const struct chunk_header *header,
                  struct cursor bytes, struct cursor *ret);
void chunk_unpacker_deinit(struct chunk_unpacker *unpacker);
