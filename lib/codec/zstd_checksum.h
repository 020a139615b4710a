/* The checksum of a zstd frame: the low half of XXH64 with the seed 0. */
#pragma once

#include "base/cursor.h"

#define ZSTD_CHECKSUM_LANES 4

struct zstd_checksum {
	uint64_t lanes[ZSTD_CHECKSUM_LANES];
	uint64_t len;
	uint64_t stripe[ZSTD_CHECKSUM_LANES]; /* the bytes that do not fill one yet */
};

void zstd_checksum_init(struct zstd_checksum *sum);
void zstd_checksum_add(struct zstd_checksum *sum, struct cursor bytes);
uint32_t zstd_checksum_value(const struct zstd_checksum *sum);
