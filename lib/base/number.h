/* Small arithmetic that C lacks. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define KIB 1024ULL
#define MIB (1024 * KIB)
#define CACHE_LINE_BYTES 64

/* Starts to fetch them into the CPU's cache. */
static inline void prefetch_bytes(const void *bytes, size_t len)
{
	for (size_t at = 0; at < len; at += CACHE_LINE_BYTES)
		__builtin_prefetch((const char *)bytes + at);
}

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

/* -1, 0 or 1, for sorting. */
static inline int compare_u64(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* Zigzag coding gives small negative numbers short varints. */
static inline uint64_t zigzag_encode(uint64_t value)
{
	return (value << 1) ^ (0 - (value >> 63));
}

static inline uint64_t zigzag_decode(uint64_t code)
{
	return (code >> 1) ^ (0 - (code & 1));
}
