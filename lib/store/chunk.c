#include "store/chunk.h"

#include <zlib.h>

/* The checksum is the header's last field, and covers what is before and after it. */
#define CRC_OFFSET (CHUNK_HEADER_SIZE - sizeof(uint32_t))

#define MIN_WINDOW_BITS 9

static uint32_t checksum(const uint8_t *header, const uint8_t *stored, size_t stored_len)
{
	uLong crc = crc32(0, header, CRC_OFFSET);

	return (uint32_t)(stored_len ? crc32(crc, stored, (uInt)stored_len) : crc);
}

/* zlib's tables are cleared for each chunk, so a small chunk gets small ones. */
static int window_bits_for(size_t len)
{
	int bits = MIN_WINDOW_BITS;

	while (bits < MAX_WBITS && (size_t)1 << bits < len)
		bits++;
	return bits;
}

/* Fails unless the result is shorter. The recorder's CPU time matters more than the last tenth. */
static bool deflate_payload(const struct buffer *payload, struct buffer *ret)
{
	int bits = window_bits_for(payload->len);
	z_stream stream = { .next_in = payload->bytes,
		            .avail_in = (uInt)payload->len,
		            .next_out = buffer_room(ret, payload->len),
		            .avail_out = (uInt)payload->len };

	if (payload->len <= CHUNK_HEADER_SIZE ||
	    deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, bits, bits - MIN_WINDOW_BITS + 1,
	                 Z_DEFAULT_STRATEGY) != Z_OK)
		return false;

	bool is_whole = deflate(&stream, Z_FINISH) == Z_STREAM_END;

	ret->len = stream.total_out;
	deflateEnd(&stream);
	return is_whole && ret->len < payload->len;
}

void chunk_put(struct buffer *out, uint32_t type, uint32_t sequence, const struct buffer *payload)
{
	auto_buffer struct buffer deflated = { 0 };
	const struct buffer *stored = deflate_payload(payload, &deflated) ? &deflated : payload;
	size_t start = out->len;

	buffer_put_text(out, CHUNK_MAGIC);
	buffer_put_uint(out, type, sizeof(uint32_t));
	buffer_put_uint(out, sequence, sizeof(uint32_t));
	buffer_put_uint(out, stored->len, sizeof(uint32_t));
	buffer_put_uint(out, payload->len, sizeof(uint32_t));
	buffer_put_uint(out, checksum(out->bytes + start, stored->bytes, stored->len),
	                sizeof(uint32_t));
	buffer_put(out, stored->bytes, stored->len);
}

bool chunk_parse_header(struct cursor bytes, struct chunk_header *ret)
{
	if (!cur_accept(&bytes, CHUNK_MAGIC))
		return false;
	ret->type = cur_u32(&bytes);
	ret->sequence = cur_u32(&bytes);
	ret->stored_len = cur_u32(&bytes);
	ret->payload_len = cur_u32(&bytes);
	ret->crc = cur_u32(&bytes);
	return !bytes.failed && ret->stored_len <= ret->payload_len &&
	       ret->payload_len <= CHUNK_PAYLOAD_MAX;
}

bool chunk_unpack(const struct chunk_header *header, struct cursor bytes, struct buffer *ret)
{
	const uint8_t *start = cur_take(&bytes, CHUNK_HEADER_SIZE);
	const uint8_t *stored = cur_take(&bytes, header->stored_len);
	uLongf len = header->payload_len;

	ret->len = 0;
	if (bytes.failed || checksum(start, stored, header->stored_len) != header->crc)
		return false;
	if (header->stored_len == header->payload_len) {
		buffer_put(ret, stored, len);
		return true;
	}
	if (uncompress(buffer_room(ret, len), &len, stored, header->stored_len) != Z_OK)
		return false;
	ret->len = len;
	return len == header->payload_len;
}
