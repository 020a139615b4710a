/* The content is cut into stripes of four words, and each word goes into a lane of its own. At the
 * end the lanes are merged, and then the bytes that did not fill a stripe. */
#include "codec/zstd_checksum.h"

#define PRIME_1 0x9e3779b185ebca87ULL
#define PRIME_2 0xc2b2ae3d27d4eb4fULL
#define PRIME_3 0x165667b19e3779f9ULL
#define PRIME_4 0x85ebca77c2b2ae63ULL
#define PRIME_5 0x27d4eb2f165667c5ULL
#define STRIPE_BYTES (ZSTD_CHECKSUM_LANES * sizeof(uint64_t))

static uint64_t rotate(uint64_t word, unsigned by)
{
	return word << by | word >> (64 - by);
}

static uint64_t mix(uint64_t lane, uint64_t word)
{
	return rotate(lane + word * PRIME_2, 31) * PRIME_1;
}

void zstd_checksum_init(struct zstd_checksum *sum)
{
	*sum = (struct zstd_checksum){ .lanes = { PRIME_1 + PRIME_2, PRIME_2, 0, -PRIME_1 } };
}

static void add_stripe(struct zstd_checksum *sum, const uint8_t *stripe)
{
	for (size_t i = 0; i < ZSTD_CHECKSUM_LANES; i++) {
		uint64_t word;

		__builtin_memcpy(&word, stripe + i * sizeof(word), sizeof(word));
		sum->lanes[i] = mix(sum->lanes[i], word);
	}
}

void zstd_checksum_add(struct zstd_checksum *sum, struct cursor bytes)
{
	uint8_t *stripe = (uint8_t *)sum->stripe;

	while (bytes.left) {
		if (sum->len % STRIPE_BYTES == 0 && bytes.left >= STRIPE_BYTES) {
			add_stripe(sum, cur_take(&bytes, STRIPE_BYTES));
			sum->len += STRIPE_BYTES;
			continue;
		}
		stripe[sum->len++ % STRIPE_BYTES] = cur_u8(&bytes);
		if (sum->len % STRIPE_BYTES == 0)
			add_stripe(sum, stripe);
	}
}

static uint64_t merge_lanes(const uint64_t *lanes)
{
	uint64_t hash = rotate(lanes[0], 1) + rotate(lanes[1], 7) + rotate(lanes[2], 12) +
	                rotate(lanes[3], 18);

	for (size_t i = 0; i < ZSTD_CHECKSUM_LANES; i++)
		hash = (hash ^ mix(0, lanes[i])) * PRIME_1 + PRIME_4;
	return hash;
}

uint32_t zstd_checksum_value(const struct zstd_checksum *sum)
{
	struct cursor rest = cur_make(sum->stripe, sum->len % STRIPE_BYTES);
	uint64_t hash = (sum->len < STRIPE_BYTES ? PRIME_5 : merge_lanes(sum->lanes)) + sum->len;

	while (rest.left >= sizeof(uint64_t))
		hash = rotate(hash ^ mix(0, cur_u64(&rest)), 27) * PRIME_1 + PRIME_4;
	if (rest.left >= sizeof(uint32_t))
		hash = rotate(hash ^ cur_u32(&rest) * PRIME_1, 23) * PRIME_2 + PRIME_3;
	while (rest.left)
		hash = rotate(hash ^ cur_u8(&rest) * PRIME_5, 11) * PRIME_1;
	hash = (hash ^ hash >> 33) * PRIME_2;
	hash = (hash ^ hash >> 29) * PRIME_3;
	return (uint32_t)(hash ^ hash >> 32);
}
