#include "store/chunk.h"

#include "base/alloc.h"

/* The checksum is the header's last field, and covers what is before and after it. */
#define CRC_OFFSET (CHUNK_HEADER_SIZE - sizeof(uint32_t))

#define MIN_WINDOW_BITS 9
/* A smaller chunk shrinks by about a tenth, and its Huffman tables take a reader longer than all
 * its rows do. */
#define MIN_DEFLATED_BYTES 512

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
static bool deflate_payload(struct cursor payload, struct buffer *ret)
{
	int bits = window_bits_for(payload.left);
	z_stream stream = { .next_in = (Bytef *)payload.at,
		            .avail_in = (uInt)payload.left,
		            .next_out = buffer_room(ret, payload.left),
		            .avail_out = (uInt)payload.left };

	if (payload.left < MIN_DEFLATED_BYTES ||
	    deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, bits, bits - MIN_WINDOW_BITS + 1,
	                 Z_DEFAULT_STRATEGY) != Z_OK)
		return false;

	bool is_whole = deflate(&stream, Z_FINISH) == Z_STREAM_END;

	ret->len = stream.total_out;
	deflateEnd(&stream);
	return is_whole && ret->len < payload.left;
}

static void put_stored(struct buffer *out, uint32_t type, uint32_t sequence, struct cursor stored,
                       size_t payload_len)
{
	size_t start = out->len;

	buffer_put_text(out, CHUNK_MAGIC);
	buffer_put_uint(out, type, sizeof(uint32_t));
	buffer_put_uint(out, sequence, sizeof(uint32_t));
	buffer_put_uint(out, stored.left, sizeof(uint32_t));
	buffer_put_uint(out, payload_len, sizeof(uint32_t));
	buffer_put_uint(out, checksum(out->bytes + start, stored.at, stored.left),
	                sizeof(uint32_t));
	buffer_put(out, stored.at, stored.left);
}

void chunk_put(struct buffer *out, uint32_t type, uint32_t sequence, const struct buffer *payload)
{
	put_stored(out, type, sequence, buffer_cursor(payload), payload->len);
}

void chunks_deflate(struct cursor chunks, struct buffer *out)
{
	struct chunk_header header;

	while (chunk_parse_header(cur_slice(&chunks, CHUNK_HEADER_SIZE), &header)) {
		struct cursor payload = cur_slice(&chunks, header.payload_len);
		auto_buffer struct buffer deflated = { 0 };

		put_stored(out, header.type, header.sequence,
		           deflate_payload(payload, &deflated) ? buffer_cursor(&deflated) : payload,
		           payload.left);
	}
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

size_t chunk_distance_to_candidate(struct cursor bytes)
{
	struct cursor rest = cur_from(bytes, 1);

	return 1 + cur_until(&rest, CHUNK_MAGIC[0]).left;
}

static bool inflate_payload(struct chunk_unpacker *unpacker, struct cursor stored, uint32_t len)
{
	z_stream *inflater = &unpacker->inflater;

	if (inflater->state) {
		inflateReset(inflater);
	} else {
		inflater->zalloc = alloc_for_zlib;
		inflateInit(inflater);
	}
	inflater->next_in = (Bytef *)stored.at;
	inflater->avail_in = stored.left;
	inflater->next_out = buffer_room(&unpacker->inflated, len);
	inflater->avail_out = len;
	return inflate(inflater, Z_FINISH) == Z_STREAM_END && !inflater->avail_out;
}

bool chunk_unpack(struct chunk_unpacker *unpacker, const struct chunk_header *header,
                  struct cursor bytes, struct cursor *ret)
{
	const uint8_t *start = cur_take(&bytes, CHUNK_HEADER_SIZE);

	*ret = cur_slice(&bytes, header->stored_len);
	if (bytes.failed || checksum(start, ret->at, ret->left) != header->crc)
		return false;
	if (header->stored_len == header->payload_len)
		return true;
	if (!inflate_payload(unpacker, *ret, header->payload_len))
		return false;
	*ret = cur_make(unpacker->inflated.bytes, header->payload_len);
	return true;
}

void chunk_unpacker_deinit(struct chunk_unpacker *unpacker)
{
	inflateEnd(&unpacker->inflater);
	buffer_deinit(&unpacker->inflated);
}

bool chunks_inflate(struct cursor chunks, size_t most, struct buffer *out)
{
	struct chunk_unpacker unpacker = { 0 };
	struct chunk_header header;
	struct cursor payload;

	while (out->len <= most && chunk_parse_header(chunks, &header) &&
	       chunk_unpack(&unpacker, &header, chunks, &payload)) {
		put_stored(out, header.type, header.sequence, payload, payload.left);
		cur_take(&chunks, CHUNK_HEADER_SIZE + header.stored_len);
	}
	chunk_unpacker_deinit(&unpacker);
	return !chunks.left;
}
