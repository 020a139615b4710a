/* Payloads spelled out as docs/format.md gives them, so that the format cannot drift. */
#include "check.h"
#include "recording.h"
#include "store/chunk.h"
#include "store/schema.h"

struct piece {
	uint32_t type;
	const char *payload;
	size_t len;
};

#define PIECE(type, literal) ((struct piece){ type, literal, sizeof(literal) - 1 })
#define SEGMENT PIECE(1, "\x01")
#define END PIECE(4, "")
#define LOAD(profile, err, ...) load_pieces((struct piece[]){ __VA_ARGS__, { 0 } }, profile, err)

static int load_pieces(const struct piece *pieces, struct profile *ret, struct error *err)
{
	auto_buffer struct buffer file = { 0 };

	for (uint32_t i = 0; pieces[i].type; i++) {
		struct buffer payload = { (uint8_t *)pieces[i].payload, pieces[i].len, 0 };

		chunk_put(&file, pieces[i].type, i, &payload);
	}
	return load_bytes(file.bytes, file.len, ret, err);
}

TEST(store_schema_covers_every_byte_of_every_row_once)
{
	for (size_t table = 0; table < COUNT_OF(schema); table++) {
		const struct column *columns = schema[table].columns;
		size_t covered = 0;

		CHECK(columns);
		for (size_t earlier = 0; earlier < table; earlier++)
			CHECK(schema[earlier].number != schema[table].number);
		for (const struct column *column = columns; column->number; column++) {
			CHECK(column->width == 4 || column->width == 8);
			CHECK(column->target <= table || column->target >= TARGET_STRING);
			for (const struct column *other = columns; other < column; other++)
				CHECK(other->number != column->number &&
				      other->offset != column->offset);
			covered += column->width;
		}
		CHECK_EQ(covered, table == SCHEMA_SAMPLES ? offsetof(struct sample, whole_wait)
		                                          : schema[table].row_size);
	}
}

TEST(store_empty_recording_has_the_documented_bytes)
{
	static const char want[] = "\x89PRF\1\0\0\0\0\0\0\0\1\0\0\0\1\0\0\0\xe3\x02\x14\x58\1"
				   "\x89PRF\4\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\x98\x74\xce\xe6";
	auto_buffer struct buffer file = { 0 };
	struct encoder encoder = { 0 };

	encoder_finish(&encoder, &file);
	CHECK_EQ(file.len, sizeof(want) - 1);
	CHECK(memcmp(file.bytes, want, file.len) == 0);
}

TEST(store_skips_unknown_chunks_tables_and_columns)
{
	struct profile profile;
	struct error err;

	CHECK_EQ(LOAD(&profile, &err, SEGMENT, PIECE(99, "future"), PIECE(2, "f\0main\0"),
	              PIECE(3, "\x70\x01??"),
	              PIECE(3, "\x06\x02"
	                       "\x70\x09\x02??"
	                       "\x01\x01\x03\x80\x02\x01"
	                       "\x04\x00\x02\x02\x01"),
	              END),
	         0);
	CHECK(!profile.is_incomplete);
	CHECK_EQ(profile_count(&profile, TABLE_FUNCTION), 3);
	CHECK_TEXT(profile_string(&profile, profile_function(&profile, 1)->name), "main");
	CHECK_EQ(profile_function(&profile, 1)->start_off, 128);
	CHECK_EQ(profile_function(&profile, 2)->start_off, 127);
	CHECK_EQ(profile_function(&profile, 2)->size, 0);
	profile_deinit(&profile);
}

TEST(store_has_the_cause_of_unnamed_jit_code_in_columns_20_and_21)
{
	struct profile profile;
	struct error err;

	CHECK_EQ(LOAD(&profile, &err, SEGMENT,
	              PIECE(3, "\x05\x01"
	                       "\x14\x00\x01\x01"
	                       "\x15\x00\x01\x02"),
	              END),
	         0);
	CHECK_EQ(profile_count(&profile, TABLE_IMAGE), 2);
	CHECK_EQ(profile_image(&profile, 1)->jit_runtime, 1);
	CHECK_EQ(profile_image(&profile, 1)->jit_gap, 2);
	profile_deinit(&profile);
}

TEST(store_refuses_malformed_payloads)
{
	const struct piece malformed[] = {
		PIECE(2, "no terminator"),
		PIECE(3, "\x08\x01\x01\x00\x01\x01"), /* a stack is its own parent */
		PIECE(3, "\x0b\x01\x05\x00\x01\x01"), /* an undefined stack */
		PIECE(3, "\x0b\x01\x06\x00\x05\x80\x80\x80\x80\x10"), /* CPU 2^32 */
		PIECE(3, "\x0b\x02\x06\x00\x01\x01"),                 /* too few values */
		PIECE(3, "\x0b\x01\x06\x00\x02\x01\x01"),             /* too many */
		PIECE(3, "\x0b\x01\x06\x07\x01\x01"),                 /* an unknown coding */
		PIECE(3, "\x0b\xff\xff\xff\xff\x0f"),                 /* too many rows */
	};

	for (size_t i = 0; i < COUNT_OF(malformed); i++) {
		struct profile profile;
		struct error err;

		CHECK_EQ(LOAD(&profile, &err, SEGMENT, malformed[i], END), 0);
		CHECK(has_note(&profile, "damaged at byte 25"));
		CHECK_EQ(profile.samples.len, 0);
		CHECK_EQ(profile_count(&profile, TABLE_STACK), 1);
		profile_deinit(&profile);
	}
}

static void check_refused(const char *bytes, const char *message)
{
	struct profile profile;
	struct error err;

	CHECK_EQ(load_bytes(bytes, strlen(bytes), &profile, &err), -1);
	CHECK(strstr(err.text, message));
	profile_deinit(&profile);
}

TEST(store_names_what_it_cannot_read)
{
	struct profile profile;
	struct error err;

	check_refused("", "in is empty; ");
	check_refused("#!/bin/sh\n", "in is not a prof recording; ");
	check_refused("\x1f\x8bnot gzip", "in is a damaged gzip file; ");
	CHECK_EQ(LOAD(&profile, &err, PIECE(1, "\x02"), END), -1);
	CHECK(strstr(err.text, "format version 2"));
	CHECK_EQ(store_read(-1, "in", &profile, &err), -1);
	CHECK(strstr(err.text, "cannot read in: "));
	profile_deinit(&profile);
}
