/* Within a segment, strings and rows are numbered in the order in which they were written. The
 * profile may hold them already, from another segment or file, under other numbers, so the
 * decoder keeps a list for each table from the segment's ids to the profile's.
 *
 * A chunk stores its rows column by column. It is unpacked into scratch memory and checked whole
 * before its first row is added, so a bad chunk leaves nothing behind. */
#include "store/decoder.h"

#include "base/number.h"

#define STRING_BYTES_TOTAL_MAX (1024 * MIB)

/* The rows of one chunk. Ids of their own table are still the segment's. */
struct decoded_rows {
	size_t table; /* index in the schema */
	uint8_t *rows;
	size_t count;
};

typedef VEC(uint32_t) id_list;

/* It outlives a decoder, because fresh pages for each of many small files cost as much as decoding
 * them. Only one thread reads recordings. */
static struct {
	id_list ids[TARGET_STRING + 1]; /* for each id of the segment, the profile's */
	id_list depths;                 /* of each stack of the segment */
	struct buffer scratch;
} segment;

void decoder_start_segment(void)
{
	for (size_t i = 0; i < COUNT_OF(segment.ids); i++) {
		segment.ids[i].len = 0;
		vec_push(&segment.ids[i], 0);
	}
	segment.depths.len = 0;
	vec_push(&segment.depths, 0);
}

enum decode_result decoder_add_strings(struct decoder *decoder, struct cursor payload)
{
	id_list *ids = &segment.ids[TARGET_STRING];
	const struct string_set *set = &decoder->profile->strings;
	struct cursor ahead = payload;
	size_t count = 0;

	for (; ahead.left; count++)
		cur_string(&ahead);
	if (ahead.failed)
		return DECODE_MALFORMED;
	if (max_u64(ids->len, set->strings.len) + count > IDS_MAX ||
	    decoder->string_bytes + payload.left > STRING_BYTES_TOTAL_MAX)
		return DECODE_TOO_LARGE;
	while (payload.left) {
		size_t known = set->strings.len;
		const char *text = cur_string(&payload);

		vec_push(ids, profile_add_string(decoder->profile, text));
		if (set->strings.len > known)
			decoder->string_bytes += strlen(text);
	}
	return DECODE_OK;
}

static uint64_t highest_value(const struct column *column)
{
	if (column->target != TARGET_NONE)
		return segment.ids[column->target].len - 1;
	return column->width == sizeof(uint32_t) ? UINT32_MAX : UINT64_MAX;
}

/* Most codes are one or two bytes, in no order. A call for each, or a branch between the two, would
 * take longer than the rest of decoding. */
static inline uint64_t next_code(struct cursor *values)
{
	struct cursor ahead = *values;
	uint32_t two = values->left >= sizeof(uint16_t) ? cur_u16(&ahead) : UINT16_MAX;
	uint32_t goes_on = two >> 7 & 1;

	if ((two & 0x8080) == 0x8080)
		return cur_uleb(values);
	cur_take(values, 1 + goes_on);
	return (two & 0x7f) | (two >> 8 << 7 & -goes_on);
}

static bool read_column(const struct decoded_rows *decoded, const struct column *column,
                        uint64_t coding, struct cursor values)
{
	/* A row may refer to the earlier rows of its own chunk too, which rules out cycles. */
	bool refers_to_own_table = column->target < TABLE_COUNT && column->target == decoded->table;
	size_t row_size = schema[decoded->table].row_size;
	uint64_t highest = highest_value(column);
	bool is_merged_now = column->target != TARGET_NONE && !refers_to_own_table;
	const uint32_t *ids = is_merged_now ? segment.ids[column->target].items : NULL;
	const struct column layout = *column; /* a copy, which no store to a row can change */
	uint8_t *end = decoded->rows + decoded->count * row_size;
	uint64_t value = 0;

	for (uint8_t *row = decoded->rows; row < end; row += row_size) {
		uint64_t code = next_code(&values);

		value = coding == CODING_DELTA ? value + zigzag_decode(code) : code;
		if (value > highest)
			return false;
		column_set(&layout, row, value);
		highest += refers_to_own_table;
	}
	/* In a loop of their own, these look-ups overlap. */
	for (uint8_t *row = decoded->rows; ids && row < end; row += row_size)
		column_set(&layout, row, ids[column_get(&layout, row)]);
	return coding < CODING_COUNT && !values.failed && !values.left;
}

static const struct column *find_column(const struct table_schema *table, uint64_t number)
{
	for (const struct column *column = table->columns; column->number; column++) {
		if (column->number == number)
			return column;
	}
	return NULL;
}

static bool read_columns(const struct decoded_rows *decoded, struct cursor payload)
{
	while (payload.left) {
		const struct column *column =
			find_column(&schema[decoded->table], cur_uleb(&payload));
		uint64_t coding = cur_uleb(&payload);
		struct cursor values = cur_slice(&payload, cur_uleb(&payload));

		if (column && !read_column(decoded, column, coding, values))
			return false;
	}
	return !payload.failed;
}

/* NULL if no column refers to the table itself. None has two. */
static const struct column *find_own_column(size_t table)
{
	for (const struct column *column = schema[table].columns; column->number; column++) {
		if (column->target == table)
			return column;
	}
	return NULL;
}

static void merge_rows(struct profile *profile, const struct decoded_rows *decoded)
{
	size_t size = schema[decoded->table].row_size;
	uint8_t *end = decoded->rows + decoded->count * size;

	if (decoded->table == SCHEMA_SAMPLES) {
		for (uint8_t *row = decoded->rows; row < end; row += size)
			sample_log_append(&profile->samples, (const void *)row);
		return;
	}

	const struct column *own = find_own_column(decoded->table);
	struct row_set *set = &profile->tables[decoded->table];
	id_list *ids = &segment.ids[decoded->table];

	/* The tables that grow with time are far larger than the cache. */
	for (uint8_t *row = decoded->rows; !own && row < end; row += size)
		row_set_prefetch(set, row);
	for (uint8_t *row = decoded->rows; row < end; row += size) {
		if (own)
			column_set(own, row, ids->items[column_get(own, row)]);
		vec_push(ids, row_set_add(set, row));
	}
}

static bool has_room(const struct decoder *decoder, size_t table, size_t count)
{
	const struct profile *profile = decoder->profile;

	if (table == SCHEMA_SAMPLES)
		return profile->samples.len + count <= SAMPLES_MAX;
	return max_u64(segment.ids[table].len, profile->tables[table].len) + count <= IDS_MAX;
}

/* False if one of these stacks is too deep. */
static bool add_depths(id_list *depths, const struct decoded_rows *decoded)
{
	const struct stack_row *stacks = (const void *)decoded->rows;

	for (size_t i = 0; i < decoded->count; i++) {
		uint32_t depth = depths->items[stacks[i].parent] + 1;

		if (depth > STACK_DEPTH_MAX)
			return false;
		vec_push(depths, depth);
	}
	return true;
}

enum decode_result decoder_add_rows(struct decoder *decoder, struct cursor payload)
{
	uint64_t number = cur_uleb(&payload);
	struct decoded_rows decoded = { .count = cur_uleb(&payload) };

	if (payload.failed)
		return DECODE_MALFORMED;
	while (decoded.table < COUNT_OF(schema) && schema[decoded.table].number != number)
		decoded.table++;
	if (decoded.table == COUNT_OF(schema))
		return DECODE_OK;
	if (decoded.count > ROWS_PER_CHUNK_MAX)
		return DECODE_MALFORMED;
	if (!has_room(decoder, decoded.table, decoded.count))
		return DECODE_TOO_LARGE;

	size_t row_size = schema[decoded.table].row_size;

	decoded.rows = buffer_room(&segment.scratch, decoded.count * row_size);
	memset(decoded.rows, 0, decoded.count * row_size);
	if (!read_columns(&decoded, payload))
		return DECODE_MALFORMED;
	if (decoded.table == TABLE_STACK && !add_depths(&segment.depths, &decoded))
		return DECODE_TOO_DEEP;
	merge_rows(decoder->profile, &decoded);
	return DECODE_OK;
}

int decoder_refuse_size(const char *name, struct error *err)
{
	err_set(err, 0, "%s takes the profile past the size that prof can load", name);
	return err_fix(err, "read fewer files at once, or record for a shorter time");
}
