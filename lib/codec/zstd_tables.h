/* zstd's two entropy codes, Huffman and FSE (finite state entropy): their tables, and the streams
 * of bits that they are read from. A fault in a table's description fails its cursor. */
#pragma once

#include "base/cursor.h"

#define FSE_MAX_LOG 9
#define HUFFMAN_MAX_BITS 11

/* A stream that is read from its last bit to its first. Zeroes lie before the first, and a reader
 * that has taken any of them finds `left` below zero. */
struct bits {
	struct cursor bytes;
	int64_t left;
};

/* A state of the code stands for a symbol. The next state is `base` plus so many bits. */
struct fse_state {
	uint16_t base;
	uint8_t bit_count;
	uint8_t symbol;
};

struct fse_table {
	bool is_set;
	unsigned log; /* of the number of states */
	struct fse_state states[1 << FSE_MAX_LOG];
};

/* Indexed by the next `max_bits` bits, of which the symbol's code takes `bit_count`. */
struct huffman_table {
	unsigned max_bits; /* 0 until it is set */
	struct huffman_code {
		uint8_t symbol;
		uint8_t bit_count;
	} codes[1 << HUFFMAN_MAX_BITS];
};

struct bits bits_make(struct cursor bytes);
/* At least 32 bits from this one upward, with zeroes for those outside the bytes. */
uint64_t bits_near_edge(struct cursor bytes, int64_t first);

/* The next `count` bits, at most 32. */
static inline uint32_t bits_peek(const struct bits *bits, unsigned count)
{
	int64_t first = bits->left - count;
	uint64_t word;

	if (__builtin_expect((uint64_t)first / 8 + sizeof(word) <= bits->bytes.left, true)) {
		__builtin_memcpy(&word, bits->bytes.at + (uint64_t)first / 8, sizeof(word));
		word >>= (uint64_t)first % 8;
	} else {
		word = bits_near_edge(bits->bytes, first);
	}
	return (uint32_t)(word & ((1ULL << count) - 1));
}

static inline uint32_t bits_take(struct bits *bits, unsigned count)
{
	uint32_t value = bits_peek(bits, count);

	bits->left -= count;
	return value;
}

static inline struct fse_state fse_first(const struct fse_table *table, struct bits *bits)
{
	return table->states[bits_take(bits, table->log)];
}

static inline struct fse_state fse_next(const struct fse_table *table, struct fse_state state,
                                        struct bits *bits)
{
	return table->states[state.base + bits_take(bits, state.bit_count)];
}

/* Takes a table's description, which may have at most 64 symbols. */
void fse_read(struct fse_table *table, struct cursor *in, unsigned max_log, size_t symbol_count);
/* `shares` has each symbol's number of states, which add up to 1 << log. A symbol that is too rare
 * to deserve its one state has -1. */
void fse_build(struct fse_table *table, unsigned log, const int16_t *shares, size_t symbol_count);
void huffman_read(struct huffman_table *table, struct cursor *in);
