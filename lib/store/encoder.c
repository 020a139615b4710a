#include "store/encoder.h"

#include "store/chunk.h"
#include "store/schema.h"

/* A chunk of strings ends once it is this long. A longer string is written as the empty one,
 * because a shortened name could be another function's. */
#define STRING_BYTES_MAX MIB

/* Leaves the payload empty. */
static void put_chunk(struct encoder *encoder, enum chunk_type type, struct buffer *payload,
                      struct buffer *out)
{
	chunk_put(out, type, encoder->sequence++, payload);
	payload->len = 0;
}

static void open_segment(struct encoder *encoder, struct buffer *out)
{
	auto_buffer struct buffer payload = { 0 };

	buffer_put_uleb(&payload, FORMAT_VERSION);
	put_chunk(encoder, CHUNK_SEGMENT, &payload, out);
	encoder->in_segment = true;
	/* Id 0 is implied everywhere. */
	encoder->strings_written = 1;
	for (size_t table = 0; table < TABLE_COUNT; table++)
		encoder->rows_written[table] = 1;
}

static void put_new_strings(struct encoder *encoder, const struct profile *profile,
                            struct buffer *out)
{
	auto_buffer struct buffer payload = { 0 };
	size_t count = profile->strings.strings.len;

	while (encoder->strings_written < count) {
		const char *text = profile_string(profile, (string_id)encoder->strings_written++);

		if (strlen(text) <= STRING_BYTES_MAX)
			buffer_put_text(&payload, text);
		buffer_put_byte(&payload, '\0');
		if (payload.len >= STRING_BYTES_MAX || encoder->strings_written == count)
			put_chunk(encoder, CHUNK_STRINGS, &payload, out);
	}
}

/* Rows that go into one chunk. */
struct batch {
	const struct table_schema *table;
	const uint8_t *rows;
	size_t count;
};

static bool is_all_zero(const struct batch *batch, const struct column *column)
{
	const uint8_t *end = batch->rows + batch->count * batch->table->row_size;

	for (const uint8_t *row = batch->rows; row < end; row += batch->table->row_size) {
		if (column_get(column, row))
			return false;
	}
	return true;
}

static void put_column(const struct batch *batch, const struct column *column,
                       struct buffer *values, struct buffer *payload)
{
	uint64_t previous = 0;

	if (is_all_zero(batch, column))
		return;
	values->len = 0;
	for (size_t i = 0; i < batch->count; i++) {
		uint64_t value = column_get(column, batch->rows + i * batch->table->row_size);

		buffer_put_uleb(values, column->coding == CODING_DELTA
		                                ? zigzag_encode(value - previous)
		                                : value);
		previous = value;
	}
	buffer_put_uleb(payload, column->number);
	buffer_put_uleb(payload, column->coding);
	buffer_put_uleb(payload, values->len);
	buffer_put(payload, values->bytes, values->len);
}

static void put_batch(struct encoder *encoder, const struct batch *batch, struct buffer *out)
{
	auto_buffer struct buffer payload = { 0 };
	auto_buffer struct buffer values = { 0 };

	/* Growing step by step would copy, and touch twice the pages. */
	buffer_room(&payload, batch->count * batch->table->row_size);
	buffer_put_uleb(&payload, batch->table->number);
	buffer_put_uleb(&payload, batch->count);
	for (const struct column *column = batch->table->columns; column->number; column++)
		put_column(batch, column, &values, &payload);
	put_chunk(encoder, CHUNK_ROWS, &payload, out);
}

static void put_new_rows(struct encoder *encoder, const struct profile *profile, enum table table,
                         struct buffer *out)
{
	const struct row_set *set = &profile->tables[table];
	size_t *written = &encoder->rows_written[table];

	while (*written < set->len) {
		struct batch batch = {
			.table = &schema[table],
			.rows = row_set_at(set, (uint32_t)*written),
			.count = min_u64(set->len - *written, ROWS_PER_CHUNK_MAX),
		};

		put_batch(encoder, &batch, out);
		*written += batch.count;
	}
}

static void put_samples(struct encoder *encoder, const struct sample_log *log, struct buffer *out)
{
	auto_buffer struct buffer rows = { 0 };
	struct batch batch = { .table = &schema[SCHEMA_SAMPLES] };

	for (struct sample_iter it = sample_log_iter(log); sample_next(&it);) {
		buffer_put(&rows, &it.sample, sizeof(it.sample));
		if (++batch.count < ROWS_PER_CHUNK_MAX && it.rest.left)
			continue;
		batch.rows = rows.bytes;
		put_batch(encoder, &batch, out);
		batch.count = 0;
		rows.len = 0;
	}
}

void encoder_flush(struct encoder *encoder, struct profile *profile, struct buffer *out)
{
	if (!encoder->in_segment)
		open_segment(encoder, out);
	put_new_strings(encoder, profile, out);
	for (enum table table = 0; table < TABLE_COUNT; table++)
		put_new_rows(encoder, profile, table, out);
	put_samples(encoder, &profile->samples, out);
	sample_log_deinit(&profile->samples);
}

void encoder_end_segment(struct encoder *encoder)
{
	encoder->in_segment = false;
}

void encoder_finish(struct encoder *encoder, struct buffer *out)
{
	struct buffer nothing = { 0 };

	/* Even an empty recording states its version. */
	if (encoder->sequence == 0)
		open_segment(encoder, out);
	put_chunk(encoder, CHUNK_END, &nothing, out);
	*encoder = (struct encoder){ 0 };
}
