/* The data is a run of literal bytes and of matches, which repeat earlier output. Each of their
 * bits is range coded under a probability that adapts as it is used. The whole output stays in
 * memory and so serves as the dictionary. */
#include "codec/lzma2.h"

#include "base/number.h"

#define PROBABILITY_BITS 11
#define CERTAIN (1U << PROBABILITY_BITS)
#define ADAPTION_SHIFT 5
#define MIN_RANGE (1U << 24)

#define STATES 12
#define FIRST_STATE_AFTER_MATCH 7
#define MAX_CONTEXT_BITS 4
#define CONTEXTS (1U << MAX_CONTEXT_BITS)
#define RECENT_DISTANCES 4
#define MIN_MATCH 2
#define LENGTH_CLASSES 4
#define SLOT_BITS 6
#define FIRST_SLOT_WITH_BITS 4
#define FIRST_FAR_SLOT 14
#define NEAR_DISTANCES 128
#define ALIGN_BITS 4

/* A chunk's first byte, or the least one of a range. Each LZMA kind resets more than the last. */
enum chunk_kind {
	CHUNK_END = 0,
	CHUNK_STORED_NEW_DICTIONARY = 1,
	CHUNK_STORED = 2,
	CHUNK_LZMA = 0x80,
	CHUNK_NEW_STATE = 0xa0,
	CHUNK_NEW_PROPERTIES = 0xc0,
	CHUNK_NEW_DICTIONARY = 0xe0,
};

struct length_model {
	uint16_t is_over_short;
	uint16_t is_long;
	uint16_t short_tree[CONTEXTS][8];
	uint16_t middle_tree[CONTEXTS][8];
	uint16_t long_tree[256];
};

/* Each probability is stored as its distance from one half, so that zeroes are the first state. */
struct model {
	uint16_t is_match[STATES][CONTEXTS];
	uint16_t is_repeat[STATES];
	uint16_t is_older_than[RECENT_DISTANCES - 1][STATES];
	uint16_t has_length[STATES][CONTEXTS];
	uint16_t slot[LENGTH_CLASSES][1U << SLOT_BITS];
	uint16_t near[NEAR_DISTANCES];
	uint16_t align[1U << ALIGN_BITS];
	uint16_t literal[CONTEXTS][3][256];
	struct length_model match_length;
	struct length_model repeat_length;
	uint32_t distances[RECENT_DISTANCES]; /* each less one, the latest first */
	unsigned state;                       /* sums up the kinds of the last few items */
};

struct decoder {
	struct cursor in;
	uint32_t range;
	uint32_t code;
	struct buffer *out;
	size_t dictionary_start;
	bool has_dictionary;
	bool has_properties;
	unsigned previous_byte_bits;
	unsigned literal_position_bits;
	unsigned position_bits;
	struct model model;
};

static void refill(struct decoder *decoder)
{
	if (decoder->range < MIN_RANGE) {
		decoder->range <<= 8;
		decoder->code = decoder->code << 8 | cur_u8(&decoder->in);
	}
}

static unsigned take_bit(struct decoder *decoder, uint16_t *probability)
{
	uint32_t of_zero = (uint16_t)(*probability + CERTAIN / 2);
	uint32_t bound = (decoder->range >> PROBABILITY_BITS) * of_zero;
	bool bit = decoder->code >= bound;

	if (bit) {
		decoder->range -= bound;
		decoder->code -= bound;
		*probability -= of_zero >> ADAPTION_SHIFT;
	} else {
		decoder->range = bound;
		*probability += (CERTAIN - of_zero) >> ADAPTION_SHIFT;
	}
	refill(decoder);
	return bit;
}

static uint32_t take_even_bits(struct decoder *decoder, unsigned count)
{
	uint32_t value = 0;

	while (count--) {
		decoder->range >>= 1;
		value <<= 1;
		if (decoder->code >= decoder->range) {
			decoder->code -= decoder->range;
			value |= 1;
		}
		refill(decoder);
	}
	return value;
}

/* The bits so far, behind a leading 1, choose the probability of the next. */
static uint32_t take_tree(struct decoder *decoder, uint16_t *tree, unsigned bits)
{
	uint32_t node = 1;

	while (node < 1U << bits)
		node = node << 1 | take_bit(decoder, &tree[node]);
	return node - (1U << bits);
}

static uint32_t take_reversed_tree(struct decoder *decoder, uint16_t *tree, unsigned bits)
{
	uint32_t forward = take_tree(decoder, tree, bits);
	uint32_t value = 0;

	for (; bits--; forward >>= 1)
		value = value << 1 | (forward & 1);
	return value;
}

static size_t position(const struct decoder *decoder)
{
	return decoder->out->len - decoder->dictionary_start;
}

static unsigned low_bits(size_t value, unsigned count)
{
	return value & ((1U << count) - 1);
}

/* Distance 0 is the last byte. Before the dictionary lie zeroes. */
static uint8_t byte_at(const struct decoder *decoder, uint32_t distance)
{
	const struct buffer *out = decoder->out;

	return distance < position(decoder) ? out->bytes[out->len - distance - 1] : 0;
}

/* After a match, the byte that would have continued it guides the bits until one differs. */
static void take_literal(struct decoder *decoder)
{
	static const uint8_t next_state[STATES] = { 0, 0, 0, 0, 1, 2, 3, 4, 5, 6, 4, 5 };
	struct model *model = &decoder->model;
	unsigned place = low_bits(position(decoder), decoder->literal_position_bits);
	unsigned context = (place << 8 | byte_at(decoder, 0)) >> (8 - decoder->previous_byte_bits);
	bool is_guided = model->state >= FIRST_STATE_AFTER_MATCH;
	unsigned guide = is_guided ? byte_at(decoder, model->distances[0]) : 0;
	unsigned node = 1;

	for (int shift = 7; shift >= 0; shift--) {
		unsigned expected = (guide >> shift) & 1;
		uint16_t *tree = model->literal[context][is_guided ? 1 + expected : 0];
		unsigned bit = take_bit(decoder, &tree[node]);

		node = node << 1 | bit;
		is_guided = is_guided && bit == expected;
	}
	decoder->out->bytes[decoder->out->len++] = (uint8_t)node;
	model->state = next_state[model->state];
}

static uint32_t take_length(struct decoder *decoder, struct length_model *model, unsigned context)
{
	if (!take_bit(decoder, &model->is_over_short))
		return MIN_MATCH + take_tree(decoder, model->short_tree[context], 3);
	if (!take_bit(decoder, &model->is_long))
		return MIN_MATCH + 8 + take_tree(decoder, model->middle_tree[context], 3);
	return MIN_MATCH + 16 + take_tree(decoder, model->long_tree, 8);
}

/* The slot gives a distance's two highest bits and how many follow. */
static uint32_t take_distance(struct decoder *decoder, uint32_t length)
{
	struct model *model = &decoder->model;
	size_t length_class = min_u64(length - MIN_MATCH, LENGTH_CLASSES - 1);
	uint32_t slot = take_tree(decoder, model->slot[length_class], SLOT_BITS);

	if (slot < FIRST_SLOT_WITH_BITS)
		return slot;

	unsigned bits = slot / 2 - 1;
	uint32_t distance = (2 | (slot & 1)) << bits;

	if (slot < FIRST_FAR_SLOT)
		return distance + take_reversed_tree(decoder, &model->near[distance], bits);
	distance += take_even_bits(decoder, bits - ALIGN_BITS) << ALIGN_BITS;
	return distance + take_reversed_tree(decoder, model->align, ALIGN_BITS);
}

static void make_latest(struct model *model, size_t replaced, uint32_t distance)
{
	for (; replaced; replaced--)
		model->distances[replaced] = model->distances[replaced - 1];
	model->distances[0] = distance;
}

/* Returns the length, and leaves the distance as the latest. */
static uint32_t take_match(struct decoder *decoder, unsigned context)
{
	struct model *model = &decoder->model;
	unsigned state = model->state;
	bool follows_literal = state < FIRST_STATE_AFTER_MATCH;
	size_t age = 0;

	if (!take_bit(decoder, &model->is_repeat[state])) {
		uint32_t length = take_length(decoder, &model->match_length, context);

		make_latest(model, RECENT_DISTANCES - 1, take_distance(decoder, length));
		model->state = follows_literal ? 7 : 10;
		return length;
	}
	while (age < RECENT_DISTANCES - 1 && take_bit(decoder, &model->is_older_than[age][state]))
		age++;
	if (!age && !take_bit(decoder, &model->has_length[state][context])) {
		model->state = follows_literal ? 9 : 11;
		return 1;
	}
	make_latest(model, age, model->distances[age]);
	model->state = follows_literal ? 8 : 11;
	return take_length(decoder, &model->repeat_length, context);
}

/* The buffer has room up to `end`. */
static bool take_items(struct decoder *decoder, size_t end)
{
	struct model *model = &decoder->model;
	struct buffer *out = decoder->out;

	while (out->len < end && !decoder->in.failed) {
		unsigned context = low_bits(position(decoder), decoder->position_bits);

		if (!take_bit(decoder, &model->is_match[model->state][context])) {
			take_literal(decoder);
			continue;
		}

		uint32_t length = take_match(decoder, context);

		if (model->distances[0] >= position(decoder) || length > end - out->len)
			return false;
		for (; length--; out->len++)
			out->bytes[out->len] = out->bytes[out->len - model->distances[0] - 1];
	}
	return !decoder->in.failed && !decoder->in.left && !decoder->code;
}

static size_t take_size(struct cursor *in)
{
	return (size_t)__builtin_bswap16(cur_u16(in)) + 1;
}

static void set_properties(struct decoder *decoder, uint8_t packed)
{
	decoder->previous_byte_bits = packed % 9;
	decoder->literal_position_bits = packed / 9 % 5;
	decoder->position_bits = packed / (9 * 5);
	decoder->has_properties =
		decoder->position_bits <= MAX_CONTEXT_BITS &&
		decoder->previous_byte_bits + decoder->literal_position_bits <= MAX_CONTEXT_BITS;
}

static bool take_lzma_chunk(struct decoder *decoder, struct cursor *in, uint8_t kind, size_t size)
{
	size_t packed_size = take_size(in);

	if (kind >= CHUNK_NEW_PROPERTIES)
		set_properties(decoder, cur_u8(in));
	if (kind >= CHUNK_NEW_STATE)
		memset(&decoder->model, 0, sizeof(decoder->model));
	decoder->in = cur_slice(in, packed_size);
	if (!decoder->has_properties || cur_u8(&decoder->in) != 0)
		return false;
	decoder->range = UINT32_MAX;
	decoder->code = __builtin_bswap32(cur_u32(&decoder->in));
	buffer_room(decoder->out, size);
	return take_items(decoder, decoder->out->len + size);
}

static bool take_chunk(struct decoder *decoder, struct cursor *in, uint8_t kind, size_t size)
{
	if (kind == CHUNK_STORED_NEW_DICTIONARY || kind >= CHUNK_NEW_DICTIONARY) {
		decoder->dictionary_start = decoder->out->len;
		decoder->has_dictionary = true;
		decoder->has_properties = false;
	}
	if (!decoder->has_dictionary)
		return false;
	if (kind >= CHUNK_LZMA)
		return take_lzma_chunk(decoder, in, kind, size);

	const uint8_t *stored = cur_take(in, size);

	if (!stored || kind > CHUNK_STORED)
		return false;
	buffer_put(decoder->out, stored, size);
	return true;
}

int lzma2_decode(struct cursor *in, size_t max_len, struct buffer *out, struct error *err)
{
	struct decoder decoder = { .out = out };

	for (uint8_t kind = cur_u8(in); kind != CHUNK_END; kind = cur_u8(in)) {
		size_t size = take_size(in) + (kind >= CHUNK_LZMA ? low_bits(kind, 5) << 16 : 0);

		if (out->len + size > max_len)
			return err_set(err, 0, "it unpacks to more than %zu bytes", max_len);
		if (!take_chunk(&decoder, in, kind, size))
			cur_fail(in);
	}
	return in->failed ? err_set(err, 0, "its compressed bytes are damaged") : 0;
}
