#include "codec/zstd_tables.h"

#include "base/number.h"

#define FSE_MIN_LOG 5
#define FSE_MAX_SYMBOLS 64
#define RARE (-1)

#define WEIGHTS_MAX_LOG 6
#define MAX_WEIGHTS 255 /* the last of the 256 is never stored */
#define FIRST_PLAIN_HEADER 128

static unsigned highest_bit(uint32_t value)
{
	return 31 - __builtin_clz(value);
}

/* The highest bit that is set marks the end. Without one, the stream is used up from the start. */
struct bits bits_make(struct cursor bytes)
{
	uint8_t last = bytes.left ? bytes.at[bytes.left - 1] : 0;

	return (struct bits){ bytes,
		              last ? (int64_t)(bytes.left - 1) * 8 + highest_bit(last) : -1 };
}

uint64_t bits_near_edge(struct cursor bytes, int64_t first)
{
	struct cursor rest = cur_from(bytes, first < 0 ? 0 : first / 8);
	uint64_t word = cur_uint(&rest, min_u64(rest.left, sizeof(word)));

	return first < 0 ? word << min_u64(-first, 32) : word >> first % 8;
}

void fse_build(struct fse_table *table, unsigned log, const int16_t *shares, size_t symbol_count)
{
	uint16_t next_rank[FSE_MAX_SYMBOLS];
	size_t size = 1U << log;
	size_t first_rare = size;
	size_t at = 0;

	table->is_set = true;
	table->log = log;
	/* Rare symbols take the last states, and the others are scattered over the rest. */
	for (size_t symbol = 0; symbol < symbol_count; symbol++) {
		next_rank[symbol] = shares[symbol] == RARE ? 1 : shares[symbol];
		if (shares[symbol] == RARE)
			table->states[--first_rare].symbol = symbol;
	}
	for (size_t symbol = 0; symbol < symbol_count; symbol++) {
		for (int i = 0; i < shares[symbol]; i++) {
			table->states[at].symbol = symbol;
			do
				at = (at + size / 2 + size / 8 + 3) & (size - 1);
			while (at >= first_rare);
		}
	}
	/* A symbol with n states ranks them from n to 2n - 1. Shifted up to between `size` and
	 * twice that, the ranks divide all states among them as successors. */
	for (struct fse_state *state = table->states; state < table->states + size; state++) {
		unsigned rank = next_rank[state->symbol]++;

		state->bit_count = log - highest_bit(rank);
		state->base = (rank << state->bit_count) - size;
	}
}

/* A description is read forward, unlike the streams. `at` counts its bits. */
static unsigned take_forward(struct cursor in, size_t *at, unsigned count)
{
	*at += count;
	return bits_near_edge(in, (int64_t)(*at - count)) & ((1U << count) - 1);
}

/* A number up to `most`. Since that seldom fills its bits, the lowest numbers do with one less. */
static unsigned take_up_to(struct cursor in, size_t *at, unsigned most)
{
	unsigned short_bits = highest_bit(most);
	unsigned short_count = (2U << short_bits) - 1 - most;
	unsigned value = take_forward(in, at, short_bits);

	if (value >= short_count && take_forward(in, at, 1))
		value += (1U << short_bits) - short_count;
	return value;
}

/* How many more symbols have no share, after one that has none. */
static size_t take_gap(struct cursor in, size_t *at)
{
	size_t gap = 0;
	unsigned step;

	do {
		step = take_forward(in, at, 2);
		gap += step;
	} while (step == 3);
	return gap;
}

void fse_read(struct fse_table *table, struct cursor *in, unsigned max_log, size_t symbol_count)
{
	int16_t shares[FSE_MAX_SYMBOLS] = { 0 };
	size_t at = 0;
	unsigned log = FSE_MIN_LOG + take_forward(*in, &at, 4);
	unsigned unshared = 1U << log;

	for (size_t symbol = 0; unshared && symbol < symbol_count; symbol++) {
		int share = (int)take_up_to(*in, &at, unshared + 1) - 1;

		shares[symbol] = share;
		unshared -= share == RARE ? 1 : share;
		if (!share)
			symbol += take_gap(*in, &at);
	}
	if (cur_take(in, (at + 7) / 8) && !unshared && log <= max_log)
		fse_build(table, log, shares, symbol_count);
	else
		cur_fail(in);
}

/* Two states take turns, until one of them asks for more bits than are left. Returns the number of
 * weights, or 0. */
static size_t read_coded_weights(struct cursor in, uint8_t *weights)
{
	struct fse_table table;
	struct fse_state states[2];

	fse_read(&table, &in, WEIGHTS_MAX_LOG, HUFFMAN_MAX_BITS + 1);
	if (in.failed)
		return 0;

	struct bits bits = bits_make(in);

	for (size_t i = 0; i < COUNT_OF(states); i++)
		states[i] = fse_first(&table, &bits);
	for (size_t count = 0; count + 2 <= MAX_WEIGHTS && bits.left >= 0; count++) {
		weights[count] = states[count % 2].symbol;
		weights[count + 1] = states[(count + 1) % 2].symbol;
		states[count % 2] = fse_next(&table, states[count % 2], &bits);
		if (bits.left < 0)
			return count + 2;
	}
	return 0;
}

static size_t read_weights(struct cursor *in, uint8_t *weights)
{
	size_t header = cur_u8(in);

	if (header < FIRST_PLAIN_HEADER)
		return read_coded_weights(cur_slice(in, header), weights);

	size_t count = header - FIRST_PLAIN_HEADER + 1;

	for (size_t i = 0; i < count; i += 2) {
		uint8_t pair = cur_u8(in);

		weights[i] = pair >> 4;
		weights[i + 1] = pair & 0xf;
	}
	return count;
}

/* How many of the table's entries a symbol of this weight takes. */
static unsigned entries_of(unsigned weight)
{
	return (1U << weight) / 2;
}

/* The entries are in the order of weights, and then of symbols. */
static void fill_codes(struct huffman_table *table, const uint8_t *weights, size_t count)
{
	struct huffman_code *code = table->codes;

	for (unsigned weight = 1; weight <= table->max_bits; weight++) {
		for (size_t symbol = 0; symbol < count; symbol++) {
			for (size_t i = 0; weights[symbol] == weight && i < entries_of(weight); i++)
				*code++ = (struct huffman_code){ symbol,
					                         table->max_bits + 1 - weight };
		}
	}
}

void huffman_read(struct huffman_table *table, struct cursor *in)
{
	uint8_t weights[MAX_WEIGHTS + 1];
	size_t count = read_weights(in, weights);
	unsigned taken = 0;

	for (size_t i = 0; i < count; i++)
		taken += entries_of(weights[i]);

	/* The last symbol takes the entries that are missing to a power of two. */
	unsigned max_bits = highest_bit(taken | 1) + 1;
	unsigned missing = (1U << max_bits) - taken;

	if (!taken || max_bits > HUFFMAN_MAX_BITS || missing & (missing - 1)) {
		cur_fail(in);
		return;
	}
	weights[count] = highest_bit(missing) + 1;
	table->max_bits = max_bits;
	fill_codes(table, weights, count + 1);
}
