/* The CRC of gzip. zlib's own brings 13 KiB, most of it tables, so the linker gets this one
 * instead, also for zlib's calls. It works out its tables when the program starts. */
#include <stdint.h>
#include <zlib.h>

#define POLYNOMIAL 0xedb88320
#define STEP_BYTES 16

/* [n][byte] is what `byte` adds to the CRC if n more bytes follow it. So the bytes of one step are
 * looked up side by side, and none waits for the one before. */
static uint32_t tables[STEP_BYTES][256];

static uint32_t add_byte(uint32_t crc, uint8_t byte)
{
	return crc >> 8 ^ tables[0][(uint8_t)crc ^ byte];
}

__attribute__((constructor)) static void fill_tables(void)
{
	for (uint32_t byte = 0; byte < 256; byte++) {
		uint32_t crc = byte;

		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? POLYNOMIAL : 0);
		tables[0][byte] = crc;
	}
	for (int n = 1; n < STEP_BYTES; n++)
		for (int byte = 0; byte < 256; byte++)
			tables[n][byte] = add_byte(tables[n - 1][byte], 0);
}

static uint32_t add_step(uint32_t crc, const uint8_t *bytes)
{
	uint32_t sum = 0;

	/* Only the first four bytes meet the CRC so far, so they come last. */
#pragma GCC unroll 16
	for (int i = STEP_BYTES - 1; i >= 0; i--)
		sum ^= tables[STEP_BYTES - 1 - i][bytes[i] ^ (i < 4 ? (uint8_t)(crc >> 8 * i) : 0)];
	return sum;
}

uLong crc32_z(uLong crc, const Bytef *buf, z_size_t len)
{
	uint32_t state = ~(uint32_t)crc;

	/* This is how zlib asks for the first value. */
	if (!buf)
		return 0;
	for (; len >= STEP_BYTES; len -= STEP_BYTES, buf += STEP_BYTES)
		state = add_step(state, buf);
	while (len--)
		state = add_byte(state, *buf++);
	return ~state;
}

uLong crc32(uLong crc, const Bytef *buf, uInt len)
{
	return crc32_z(crc, buf, len);
}
