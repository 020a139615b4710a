/* Hashes for tables in memory. They are not stable between releases: store none. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
	__uint128_t product =
		(__uint128_t)(hash ^ word ^ 0x2545f4914f6cdd1dULL) * 0x9e3779b97f4a7c15ULL;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_seeded(uint64_t seed, const void *bytes, size_t len)
{
	const uint8_t *at = bytes;
	uint64_t hash = seed ^ len;
	uint64_t word;

	for (; len >= sizeof(word); len -= sizeof(word)) {
		__builtin_memcpy(&word, at, sizeof(word));
		hash = hash_mix(hash, word);
		at += sizeof(word);
	}
	word = 0;
	for (size_t i = 0; i < len; i++)
		word = word << 8 | at[i];
	return hash_mix(hash, word);
}

static inline uint64_t hash_bytes(const void *bytes, size_t len)
{
	return hash_seeded(0, bytes, len);
}
