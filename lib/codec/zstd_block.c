/* A block holds literals, which are bytes that were not seen before, and then sequences. Each
 * sequence says to copy so many of the literals, and then a match: so many bytes of the content,
 * from an offset before its present end. The literals that are left over end the block. */
#include "codec/zstd_block.h"

#include "base/number.h"

#define LONG_COUNT_BASE 0x7f00

enum literals_type {
	LITERALS_RAW,
	LITERALS_RLE,
	LITERALS_CODED,
	LITERALS_TREELESS
};
enum table_mode {
	TABLE_PREDEFINED,
	TABLE_RLE,
	TABLE_DESCRIBED,
	TABLE_REPEATED
};

/* A length's symbol stands for the least length of a range, and extra bits add to that. */
static const uint32_t least_literal_len[] = {
	0,  1,  2,  3,  4,  5,  6,  7,  8,   9,   10,  11,   12,   13,   14,   15,    16,    18,
	20, 22, 24, 28, 32, 40, 48, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768, 65536,
};
static const uint8_t literal_len_bits[] = {
	[16] = 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
};
static const uint32_t least_match_len[] = {
	3,  4,  5,  6,  7,  8,  9,  10,  11,  12,  13,   14,   15,   16,   17,    18,    19,    20,
	21, 22, 23, 24, 25, 26, 27, 28,  29,  30,  31,   32,   33,   34,   35,    37,    39,    41,
	43, 47, 51, 59, 67, 83, 99, 131, 259, 515, 1027, 2051, 4099, 8195, 16387, 32771, 65539,
};
static const uint8_t match_len_bits[] = {
	[32] = 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16,
};

static const struct field_code {
	uint8_t symbol_count;
	uint8_t max_log;
	uint8_t predefined_log;
	int16_t predefined_shares[COUNT_OF(least_match_len)];
} field_codes[] = {
	[ZSTD_LITERAL_LEN] = { COUNT_OF(least_literal_len),
	                       9,
	                       6,
	                       { 4, 3, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 1, 1,  1,  2,  2,
	                         2, 2, 2, 2, 2, 2, 2, 3, 2, 1, 1, 1, 1, 1, -1, -1, -1, -1 } },
	[ZSTD_OFFSET] = { 32, 8, 5, { 1, 1, 1, 1, 1, 1, 2, 2, 2, 1,  1,  1,  1,  1, 1,
	                              1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1 } },
	[ZSTD_MATCH_LEN] = { COUNT_OF(least_match_len),
	                     9,
	                     6,
	                     { 1, 4, 3, 2, 2, 2, 2, 2, 2, 1, 1,  1,  1,  1,  1,  1,  1, 1,
	                       1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,  1,  1,  1,  1,  1,  1, 1,
	                       1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -1, -1, -1, -1, -1, -1, -1 } },
};

struct output {
	const uint8_t *oldest; /* the first byte that a match may copy */
	uint8_t *at;
	const uint8_t *end;
	struct cursor literals;
};

void zstd_blocks_init(struct zstd_blocks *blocks)
{
	blocks->recent_offsets[0] = 1;
	blocks->recent_offsets[1] = 4;
	blocks->recent_offsets[2] = 8;
	blocks->huffman.max_bits = 0;
	for (size_t field = 0; field < ZSTD_FIELD_COUNT; field++)
		blocks->tables[field].is_set = false;
}

static bool decode_stream(const struct huffman_table *table, struct cursor stream, uint8_t *out,
                          size_t len)
{
	struct bits bits = bits_make(stream);
	unsigned max_bits = table->max_bits;

	for (size_t i = 0; i < len; i++) {
		struct huffman_code code = table->codes[bits_peek(&bits, max_bits)];

		out[i] = code.symbol;
		bits.left -= code.bit_count;
	}
	return bits.left == 0;
}

/* Each stream but the last has its size in front, and holds an equal part, rounded up. */
static bool decode_streams(struct zstd_blocks *blocks, struct cursor in, size_t count, size_t len)
{
	struct cursor sizes = cur_slice(&in, (count - 1) * sizeof(uint16_t));
	size_t part = (len + count - 1) / count;

	if (!blocks->huffman.max_bits || part * (count - 1) > len)
		return false;
	for (size_t i = 0; i < count; i++) {
		struct cursor stream = cur_slice(&in, sizes.left ? cur_u16(&sizes) : in.left);

		if (!decode_stream(&blocks->huffman, stream, blocks->literals + i * part,
		                   min_u64(part, len - i * part)))
			return false;
	}
	return true;
}

static size_t take_coded_literals(struct zstd_blocks *blocks, struct cursor *in,
                                  enum literals_type type, unsigned format)
{
	unsigned size_bits = format < 2 ? 10 : 6 + 4 * format;
	uint64_t sizes = cur_uint(in, (4 + 2 * size_bits) / 8) >> 4;
	size_t len = sizes & ((1U << size_bits) - 1);
	struct cursor coded = cur_slice(in, sizes >> size_bits);

	if (type == LITERALS_CODED)
		huffman_read(&blocks->huffman, &coded);
	if (len > ZSTD_MAX_BLOCK_BYTES || !decode_streams(blocks, coded, format ? 4 : 1, len))
		cur_fail(in);
	return len;
}

/* Puts the literals into `blocks`, and returns their number. */
static size_t take_literals(struct zstd_blocks *blocks, struct cursor *in)
{
	enum literals_type type = cur_peek(in) & 3;
	unsigned format = cur_peek(in) >> 2 & 3;

	if (type == LITERALS_CODED || type == LITERALS_TREELESS)
		return take_coded_literals(blocks, in, type, format);

	size_t len = format & 1 ? cur_uint(in, 2 + format / 2) >> 4 : cur_uint(in, 1) >> 3;
	const uint8_t *stored = cur_take(in, type == LITERALS_RLE ? 1 : len);

	if (!stored || len > ZSTD_MAX_BLOCK_BYTES)
		cur_fail(in);
	else if (type == LITERALS_RLE)
		memset(blocks->literals, *stored, len);
	else
		memcpy(blocks->literals, stored, len);
	return len;
}

static size_t take_sequence_count(struct cursor *in)
{
	size_t first = cur_u8(in);

	if (first == 0xff)
		return LONG_COUNT_BASE + cur_u16(in);
	return first < 0x80 ? first : (first - 0x80) << 8 | cur_u8(in);
}

static void take_table(struct fse_table *table, struct cursor *in, enum table_mode mode,
                       const struct field_code *code)
{
	if (mode == TABLE_PREDEFINED) {
		fse_build(table, code->predefined_log, code->predefined_shares, code->symbol_count);
	} else if (mode == TABLE_DESCRIBED) {
		fse_read(table, in, code->max_log, code->symbol_count);
	} else if (mode == TABLE_RLE) {
		table->log = 0;
		table->states[0] = (struct fse_state){ .symbol = cur_u8(in) };
		table->is_set = table->states[0].symbol < code->symbol_count;
	}
	if (!table->is_set)
		cur_fail(in);
}

static void take_tables(struct zstd_blocks *blocks, struct cursor *in)
{
	uint8_t modes = cur_u8(in);

	if (modes & 3) /* reserved */
		cur_fail(in);
	for (size_t field = 0; field < ZSTD_FIELD_COUNT; field++)
		take_table(&blocks->tables[field], in, modes >> (6 - 2 * field) & 3,
		           &field_codes[field]);
}

/* The values 1 to 3 choose a recent offset. Straight after a match the latest one would be of no
 * use, so they then choose the two others, and the latest less one. */
static uint32_t resolve_offset(uint32_t recent[3], uint32_t value, bool has_literals)
{
	uint32_t rank = value - has_literals;
	uint32_t offset = value > 3 ? value - 3 : rank == 3 ? recent[0] - 1 : recent[rank];

	if (rank >= 2)
		recent[2] = recent[1];
	if (rank >= 1)
		recent[1] = recent[0];
	recent[0] = offset;
	return offset;
}

/* The source must not start within a chunk's length before the destination. */
static void copy_chunks(uint8_t *to, const uint8_t *from, size_t len)
{
	size_t done = 0;

	do {
		__builtin_memcpy(to + done, from + done, ZSTD_SPARE_BYTES);
		done += ZSTD_SPARE_BYTES;
	} while (done < len);
}

/* A match that is longer than its offset repeats itself. */
static void copy_match(uint8_t *to, size_t offset, size_t len)
{
	const uint8_t *from = to - offset;

	if (offset >= ZSTD_SPARE_BYTES) {
		copy_chunks(to, from, len);
		return;
	}
	for (size_t i = 0; i < len; i++)
		to[i] = from[i];
}

static bool put_sequence(struct output *out, size_t literal_len, size_t offset, size_t match_len)
{
	const uint8_t *literals = cur_take(&out->literals, literal_len);

	if (!literals || literal_len + match_len > (size_t)(out->end - out->at))
		return false;
	copy_chunks(out->at, literals, literal_len);
	out->at += literal_len;
	if (!offset || offset > (size_t)(out->at - out->oldest))
		return false;
	copy_match(out->at, offset, match_len);
	out->at += match_len;
	return true;
}

/* The three codes and their extra bits share one stream, in an order that the format lays down. */
static bool put_sequences(struct zstd_blocks *blocks, struct bits bits, size_t count,
                          struct output *out)
{
	const struct fse_table *tables = blocks->tables;
	struct fse_state literal = fse_first(&tables[ZSTD_LITERAL_LEN], &bits);
	struct fse_state offset = fse_first(&tables[ZSTD_OFFSET], &bits);
	struct fse_state match = fse_first(&tables[ZSTD_MATCH_LEN], &bits);

	for (;;) {
		uint32_t value = (1U << offset.symbol) + bits_take(&bits, offset.symbol);
		size_t match_len = least_match_len[match.symbol] +
		                   bits_take(&bits, match_len_bits[match.symbol]);
		size_t literal_len = least_literal_len[literal.symbol] +
		                     bits_take(&bits, literal_len_bits[literal.symbol]);

		if (!put_sequence(out, literal_len,
		                  resolve_offset(blocks->recent_offsets, value, literal_len > 0),
		                  match_len))
			return false;
		if (!--count)
			return bits.left == 0;
		literal = fse_next(&tables[ZSTD_LITERAL_LEN], literal, &bits);
		match = fse_next(&tables[ZSTD_MATCH_LEN], match, &bits);
		offset = fse_next(&tables[ZSTD_OFFSET], offset, &bits);
	}
}

long zstd_block_decode(struct zstd_blocks *blocks, struct cursor in, uint8_t *out,
                       size_t history_len)
{
	struct output output = {
		.oldest = out - history_len,
		.at = out,
		.end = out + ZSTD_MAX_BLOCK_BYTES,
		.literals = cur_make(blocks->literals, take_literals(blocks, &in)),
	};
	size_t count = take_sequence_count(&in);

	if (count)
		take_tables(blocks, &in);
	if (in.failed || (count ? !put_sequences(blocks, bits_make(in), count, &output) : in.left))
		return -1;
	if (output.literals.left > (size_t)(output.end - output.at))
		return -1;
	memcpy(output.at, output.literals.at, output.literals.left);
	return output.at + output.literals.left - out;
}
