/* One compressed block of a zstd frame. */
#pragma once

#include "codec/zstd_tables.h"

#define ZSTD_MAX_BLOCK_BYTES (128U << 10)
/* Bytes are copied in chunks, so a copy may read and write this far past its end. */
#define ZSTD_SPARE_BYTES 16

/* The three numbers of a sequence, in the order of their tables. */
enum zstd_field {
	ZSTD_LITERAL_LEN,
	ZSTD_OFFSET,
	ZSTD_MATCH_LEN,
	ZSTD_FIELD_COUNT
};

/* What a block may take over from those before it in the frame, and room to work in. */
struct zstd_blocks {
	uint32_t recent_offsets[3];
	struct fse_table tables[ZSTD_FIELD_COUNT];
	struct huffman_table huffman;
	uint8_t literals[ZSTD_MAX_BLOCK_BYTES + ZSTD_SPARE_BYTES];
};

/* At the start of each frame. */
void zstd_blocks_init(struct zstd_blocks *blocks);
/* Returns the length of the content, or -1 if the block is damaged. `out` has room for the largest
 * block and the spare bytes, and `history_len` bytes of earlier content lie before it. */
long zstd_block_decode(struct zstd_blocks *blocks, struct cursor in, uint8_t *out,
                       size_t history_len);
