/* A stream is a header, blocks, an index of the blocks' sizes, and a footer. Each is padded to
 * four bytes and has a checksum. */
#include "codec/xz.h"

#include <zlib.h>

#include "codec/lzma2.h"

#define CHECK_NONE 0x000
#define CHECK_CRC32 0x100
#define CHECK_CRC64 0x400
#define CRC64_POLYNOMIAL 0xc96c5795d7870f42

#define BLOCK_HAS_PACKED_SIZE 0x40
#define BLOCK_HAS_SIZE 0x80
#define FILTER_LZMA2 0x21
#define WORD_BYTES 4UL
#define MAX_BLOCKS 65536

struct stream {
	struct cursor in;
	uint16_t flags; /* one of the CHECK values */
	size_t max_len;
	struct buffer *out;
	uint64_t block_count;
	struct buffer records; /* what the index must say of the blocks so far */
	uint64_t crc64_table[256];
};

static void fill_crc64_table(uint64_t table[256])
{
	for (size_t byte = 0; byte < 256; byte++) {
		uint64_t crc = byte;

		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? CRC64_POLYNOMIAL : 0);
		table[byte] = crc;
	}
}

static uint64_t crc64_of(const uint64_t table[256], struct cursor bytes)
{
	uint64_t crc = UINT64_MAX;

	while (bytes.left)
		crc = table[(uint8_t)crc ^ cur_u8(&bytes)] ^ crc >> 8;
	return ~crc;
}

static uint32_t crc32_of(struct cursor bytes)
{
	return (uint32_t)crc32_z(0, bytes.at, bytes.left);
}

static void require(struct cursor *in, bool condition)
{
	if (!condition)
		cur_fail(in);
}

/* Takes `len` bytes and the CRC32 behind them. */
static struct cursor take_checked(struct cursor *in, uint64_t len)
{
	struct cursor bytes = cur_slice(in, len);

	require(in, cur_u32(in) == crc32_of(bytes));
	return bytes;
}

static size_t padding_of(size_t len)
{
	return -len % WORD_BYTES;
}

static int take_header(struct stream *stream, struct error *err)
{
	if (!cur_accept(&stream->in, "\3757zXZ") || cur_u8(&stream->in) != 0)
		return err_set(err, 0, "it is not in the xz format");

	struct cursor flags = take_checked(&stream->in, sizeof(stream->flags));

	stream->flags = cur_u16(&flags);
	if (stream->in.failed)
		return err_set(err, 0, "its xz header is damaged");
	if (stream->flags == CHECK_NONE || stream->flags == CHECK_CRC32 ||
	    stream->flags == CHECK_CRC64)
		return 0;
	err_set(err, 0, "its check is neither CRC32 nor CRC64");
	return err_fix(err, "pack it with xz --check=crc64");
}

/* The sizes that it may state are in the index too. The dictionary's size does not matter here. */
static int take_block_header(struct cursor *in, struct error *err)
{
	struct cursor header = take_checked(in, cur_peek(in) * WORD_BYTES);

	cur_u8(&header); /* its size */

	uint8_t flags = cur_u8(&header);

	if (flags & BLOCK_HAS_PACKED_SIZE)
		cur_uleb(&header);
	if (flags & BLOCK_HAS_SIZE)
		cur_uleb(&header);

	uint64_t filter = cur_uleb(&header);

	if (in->failed || header.failed)
		return err_set(err, 0, "a block's header is damaged");
	if (!(flags & ~(BLOCK_HAS_PACKED_SIZE | BLOCK_HAS_SIZE)) && filter == FILTER_LZMA2)
		return 0;
	err_set(err, 0, "it uses a filter other than LZMA2");
	return err_fix(err, "pack it with xz and no filter option");
}

static void take_check(struct stream *stream, struct cursor content)
{
	struct cursor *in = &stream->in;

	if (stream->flags == CHECK_CRC32)
		require(in, cur_u32(in) == crc32_of(content));
	else if (stream->flags == CHECK_CRC64)
		require(in, cur_u64(in) == crc64_of(stream->crc64_table, content));
}

static int take_block(struct stream *stream, struct error *err)
{
	struct cursor *in = &stream->in;
	size_t left_before = in->left;
	size_t start = stream->out->len;

	if (++stream->block_count > MAX_BLOCKS)
		return err_set(err, 0, "it has more than %d blocks", MAX_BLOCKS);
	if (take_block_header(in, err) < 0 ||
	    lzma2_decode(in, stream->max_len, stream->out, err) < 0)
		return -1;

	size_t padding = padding_of(left_before - in->left);

	require(in, cur_uint(in, padding) == 0);
	take_check(stream, cur_from(buffer_cursor(stream->out), start));
	if (in->failed)
		return err_set(err, 0, "a block fails its check");
	buffer_put_uleb(&stream->records, left_before - in->left - padding);
	buffer_put_uleb(&stream->records, stream->out->len - start);
	return 0;
}

static void put_crc32(struct buffer *buffer, struct cursor bytes)
{
	buffer_put_uint(buffer, crc32_of(bytes), sizeof(uint32_t));
}

/* The blocks decide every byte of the index and the footer, so these are built and compared. */
static bool has_right_ending(const struct stream *stream)
{
	auto_buffer struct buffer ending = { 0 };
	auto_buffer struct buffer footer = { 0 };

	buffer_put_byte(&ending, 0);
	buffer_put_uleb(&ending, stream->block_count);
	buffer_put(&ending, stream->records.bytes, stream->records.len);
	buffer_put_uint(&ending, 0, padding_of(ending.len));
	buffer_put_uint(&footer, ending.len / WORD_BYTES, sizeof(uint32_t));
	buffer_put_uint(&footer, stream->flags, sizeof(stream->flags));
	put_crc32(&ending, buffer_cursor(&ending));
	put_crc32(&ending, buffer_cursor(&footer));
	buffer_put(&ending, footer.bytes, footer.len);
	buffer_put_text(&ending, "YZ");
	return stream->in.left == ending.len &&
	       memcmp(stream->in.at, ending.bytes, ending.len) == 0;
}

static int take_stream(struct stream *stream, struct error *err)
{
	if (take_header(stream, err) < 0)
		return -1;
	while (cur_peek(&stream->in)) {
		if (take_block(stream, err) < 0)
			return -1;
	}
	if (!has_right_ending(stream))
		return err_set(err, 0, "it does not end with the index of its blocks");
	return 0;
}

int xz_decode(struct cursor in, size_t max_len, struct buffer *ret, struct error *err)
{
	struct stream stream = { .in = in, .max_len = max_len, .out = ret };

	ret->len = 0;
	fill_crc64_table(stream.crc64_table);

	int status = take_stream(&stream, err);

	buffer_deinit(&stream.records);
	if (status < 0)
		ret->len = 0;
	return status;
}
