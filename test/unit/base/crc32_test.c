#include <zlib.h>

#include "check.h"

#define MAX_BYTES 100

static uint32_t crc_by_bits(const uint8_t *bytes, size_t len)
{
	uint32_t crc = UINT32_MAX;

	for (size_t bit = 0; bit < 8 * len; bit++)
		crc = crc >> 1 ^ ((crc ^ bytes[bit / 8] >> bit % 8) & 1 ? 0xedb88320 : 0);
	return ~crc;
}

TEST(crc32_has_the_standard_check_value)
{
	CHECK_EQ(crc32(crc32(1, NULL, 0), (const Bytef *)"123456789", 9), 0xcbf43926);
}

TEST(crc32_is_the_same_wherever_the_bytes_are_split)
{
	uint8_t bytes[MAX_BYTES];

	for (size_t len = 0; len < MAX_BYTES; len++) {
		bytes[len] = (uint8_t)test_random();
		for (size_t cut = 0; cut <= len; cut++)
			CHECK_EQ(crc32_z(crc32_z(0, bytes, cut), bytes + cut, len - cut),
			         crc_by_bits(bytes, len));
	}
}
