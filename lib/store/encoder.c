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

struct coded_column {
	struct buffer values; /* empty while all are zero, since such a column is left out */
	uint64_t previous;
};

/* Rows that go into one chunk. Each is coded as it comes, since it then takes far less room. */
struct batch {
	const struct table_schema *table;
	size_t count;
	VEC(struct coded_column) columns;
};

static void add_value(struct coded_column *coded, enum coding coding, size_t earlier_rows,
                      uint64_t value)
{
	if (!value && !coded->values.len)
		return;
	/* The zeros that were put off take one byte each, in either coding. */
	while (coded->values.len < earlier_rows)
		buffer_put_byte(&coded->values, 0);
	buffer_put_uleb(&coded->values,
	                coding == CODING_DELTA ? zigzag_encode(value - coded->previous) : value);
	coded->previous = value;
}

static void add_row(struct batch *batch, const void *row)
{
	for (size_t i = 0; batch->table->columns[i].number; i++) {
		const struct column *column = &batch->table->columns[i];

		if (i == batch->columns.len)
			vec_push(&batch->columns, (struct coded_column){ 0 });
		add_value(&batch->columns.items[i], column->coding, batch->count,
		          column_get(column, row));
	}
	batch->count++;
}

/* Leaves the batch empty. */
static void put_batch(struct encoder *encoder, struct batch *batch, struct buffer *out)
{
	auto_buffer struct buffer payload = { 0 };

	buffer_put_uleb(&payload, batch->table->number);
	buffer_put_uleb(&payload, batch->count);
	for (size_t i = 0; i < batch->columns.len; i++) {
		struct coded_column *coded = &batch->columns.items[i];

		if (coded->values.len) {
			buffer_put_uleb(&payload, batch->table->columns[i].number);
			buffer_put_uleb(&payload, batch->table->columns[i].coding);
			buffer_put_uleb(&payload, coded->values.len);
			buffer_put(&payload, coded->values.bytes, coded->values.len);
		}
		buffer_deinit(&coded->values);
	}
	put_chunk(encoder, CHUNK_ROWS, &payload, out);
	vec_free(&batch->columns);
	batch->count = 0;
}

static void put_new_rows(struct encoder *encoder, const struct profile *profile, enum table table,
                         struct buffer *out)
{
	const struct row_set *set = &profile->tables[table];
	size_t *written = &encoder->rows_written[table];
	struct batch batch = { .table = &schema[table] };

	while (*written < set->len) {
		add_row(&batch, row_set_at(set, (uint32_t)(*written)++));
		if (batch.count == ROWS_PER_CHUNK_MAX || *written == set->len)
			put_batch(encoder, &batch, out);
	}
}

static void put_samples(struct encoder *encoder, const struct sample_log *log, struct buffer *out)
{
	struct batch batch = { .table = &schema[SCHEMA_SAMPLES] };

	for (struct sample_iter it = sample_log_iter(log); sample_next(&it);) {
		add_row(&batch, &it.sample);
		if (batch.count == ROWS_PER_CHUNK_MAX || !it.left)
			put_batch(encoder, &batch, out);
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
