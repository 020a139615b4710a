/* How the structs of model/rows.h map to the numbered tables and columns of a recording. Writing,
 * checking references and merging all follow it. */
#pragma once

#include "model/profile.h"

/* These continue enum table. */
enum {
	TARGET_STRING = TABLE_COUNT,
	TARGET_NONE,
};

/* Stored in recordings. */
enum coding {
	CODING_PLAIN,
	CODING_DELTA,
	CODING_COUNT,
};

struct column {
	uint8_t number;
	uint8_t offset;
	uint8_t width;  /* 4 or 8 */
	uint8_t coding; /* the one that the writer uses */
	uint8_t target; /* what its values are ids of: an enum table or a TARGET_ */
};

struct table_schema {
	uint8_t number;
	uint8_t row_size;
	const struct column *columns; /* ends with number 0 */
};

/* The tables of enum table, then the samples. */
#define SCHEMA_SAMPLES TABLE_COUNT
extern const struct table_schema schema[SCHEMA_SAMPLES + 1];

/* Limits the memory that one chunk can ask of a reader. */
#define ROWS_PER_CHUNK_MAX 16384

static inline uint64_t column_get(const struct column *column, const uint8_t *row)
{
	const void *field = row + column->offset;

	return column->width == sizeof(uint32_t) ? *(const uint32_t *)field
	                                         : *(const uint64_t *)field;
}

static inline void column_set(const struct column *column, uint8_t *row, uint64_t value)
{
	void *field = row + column->offset;

	if (column->width == sizeof(uint32_t))
		*(uint32_t *)field = (uint32_t)value;
	else
		*(uint64_t *)field = value;
}
