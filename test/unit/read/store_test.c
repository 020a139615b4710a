/* Whole recordings: round trips, cuts and damage. */
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <zlib.h>

#include "base/fd.h"
#include "check.h"
#include "recording.h"
#include "store/chunk.h"
#include "store/schema.h"

#define SEGMENTS 3
#define FLUSHES 2 /* in each segment */
#define SAMPLES_PER_FLUSH 5
#define FLUSH_PRINTS (SAMPLES_PER_FLUSH * sizeof(uint64_t))

struct example {
	struct buffer file;
	struct buffer prints;
	size_t flush_ends[SEGMENTS * FLUSHES];
};

static void example_deinit(struct example *example)
{
	buffer_deinit(&example->file);
	buffer_deinit(&example->prints);
}

#define auto_example __attribute__((cleanup(example_deinit)))

static struct example make_example(size_t rows, size_t samples)
{
	struct example example = { 0 };
	struct encoder encoder = { 0 };

	for (size_t segment = 0; segment < SEGMENTS; segment++) {
		struct profile profile;

		profile_init(&profile);
		for (size_t flush = 0; flush < FLUSHES; flush++) {
			auto_buffer struct buffer chunks = { 0 };

			grow_randomly(&profile, rows, samples);
			put_fingerprints(&profile, &example.prints);
			encoder_flush(&encoder, &profile, &chunks);
			chunks_deflate(buffer_cursor(&chunks), &example.file);
			CHECK_EQ(profile.samples.len, 0);
			example.flush_ends[segment * FLUSHES + flush] = example.file.len;
		}
		encoder_end_segment(&encoder);
		profile_deinit(&profile);
	}
	encoder_finish(&encoder, &example.file);
	return example;
}

static size_t whole_flushes(const struct example *example, size_t len)
{
	size_t count = 0;

	while (count < COUNT_OF(example->flush_ends) && example->flush_ends[count] <= len)
		count++;
	return count;
}

/* Also frees the profile. `note` is NULL for a complete recording. */
static void check_profile(struct profile *profile, struct cursor prints, const char *note)
{
	auto_buffer struct buffer got = { 0 };

	put_fingerprints(profile, &got);
	CHECK_EQ(got.len, prints.left);
	CHECK(!got.len || memcmp(got.bytes, prints.at, got.len) == 0);
	CHECK_EQ(profile->is_incomplete, note != NULL);
	CHECK(has_note(profile, note ? note : "incomplete") == (note != NULL));
	profile_deinit(profile);
}

static struct cursor content(const struct buffer *buffer)
{
	return cur_make(buffer->bytes, buffer->len);
}

static void check_load(struct cursor file, struct cursor prints, const char *note)
{
	struct profile profile;
	struct error err;

	CHECK_EQ(load_bytes(file.at, file.left, &profile, &err), 0);
	check_profile(&profile, prints, note);
}

static void put_gzip(struct buffer *out, struct cursor plain)
{
	z_stream zip = { .next_in = (Bytef *)plain.at, .avail_in = (uInt)plain.left };

	CHECK_EQ(deflateInit2(&zip, 6, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY), Z_OK);
	zip.avail_out = (uInt)deflateBound(&zip, plain.left);
	zip.next_out = buffer_room(out, zip.avail_out);
	CHECK_EQ(deflate(&zip, Z_FINISH), Z_STREAM_END);
	out->len += zip.total_out;
	deflateEnd(&zip);
}

TEST(store_round_trip_keeps_every_row)
{
	auto_buffer struct buffer file = { 0 };
	struct encoder encoder = { 0 };
	struct profile written;
	struct profile loaded;
	struct error err;

	profile_init(&written);
	grow_randomly(&written, ROWS_PER_CHUNK_MAX + 500, 0);
	encoder_flush(&encoder, &written, &file);
	encoder_finish(&encoder, &file);
	CHECK(store_is_recording(content(&file)));
	CHECK_EQ(load_bytes(file.bytes, file.len, &loaded, &err), 0);
	for (size_t table = 0; table < TABLE_COUNT; table++) {
		const struct row_set *want = &written.tables[table];

		CHECK_EQ(loaded.tables[table].len, want->len);
		CHECK(memcmp(loaded.tables[table].rows, want->rows, want->len * want->row_size) ==
		      0);
	}
	profile_deinit(&written);
	profile_deinit(&loaded);
}

TEST(store_round_trip_merges_segments)
{
	auto_example struct example example = make_example(20, ROWS_PER_CHUNK_MAX + 1);

	check_load(content(&example.file), content(&example.prints), NULL);
}

TEST(store_cut_at_every_byte_gives_whole_chunks)
{
	auto_example struct example example = make_example(2, SAMPLES_PER_FLUSH);

	for (size_t len = 1; len < example.file.len; len++)
		check_load(
			cur_make(example.file.bytes, len),
			cur_make(example.prints.bytes, whole_flushes(&example, len) * FLUSH_PRINTS),
			"its end is missing");
}

TEST(store_damage_at_every_byte_costs_the_rest_of_one_segment)
{
	auto_example struct example example = make_example(2, SAMPLES_PER_FLUSH);

	for (size_t at = 0; at < example.file.len; at++) {
		auto_buffer struct buffer want = { 0 };
		size_t sound = whole_flushes(&example, at);
		size_t resumed = (sound / FLUSHES + 1) * FLUSHES;
		struct cursor later = cur_from(content(&example.prints), resumed * FLUSH_PRINTS);
		uint8_t flipped = (uint8_t)(1 + test_random_below(UINT8_MAX));

		buffer_put(&want, example.prints.bytes, sound * FLUSH_PRINTS);
		buffer_put(&want, later.at, later.left);
		example.file.bytes[at] ^= flipped;
		check_load(content(&example.file), content(&want), "damaged at byte");
		example.file.bytes[at] ^= flipped;
	}
}

TEST(store_reads_a_recording_after_a_cut_one)
{
	auto_example struct example first = make_example(2, SAMPLES_PER_FLUSH);
	auto_example struct example second = make_example(2, SAMPLES_PER_FLUSH);

	for (size_t extra = 0; extra < 2 * (size_t)CHUNK_HEADER_SIZE; extra++) {
		first.file.len = first.flush_ends[0];
		first.prints.len = FLUSH_PRINTS;
		buffer_put(&first.file, second.file.bytes + second.flush_ends[0], extra);
		buffer_put(&first.file, second.file.bytes, second.file.len);
		buffer_put(&first.prints, second.prints.bytes, second.prints.len);
		check_load(content(&first.file), content(&first.prints), "incomplete");
	}
}

TEST(store_notices_a_missing_segment)
{
	auto_example struct example example = make_example(2, SAMPLES_PER_FLUSH);

	check_load(cur_from(content(&example.file), example.flush_ends[FLUSHES - 1]),
	           cur_from(content(&example.prints), FLUSHES * FLUSH_PRINTS),
	           "chunks are missing");
}

TEST(store_reads_gzip_and_plain_recordings_a_byte_at_a_time)
{
	auto_example struct example example = make_example(2, SAMPLES_PER_FLUSH);
	auto_buffer struct buffer file = { 0 };
	auto_buffer struct buffer want = { 0 };
	struct profile profile;
	struct error err;
	int ends[2];

	put_gzip(&file, content(&example.file));
	put_gzip(&file, content(&example.file));
	buffer_put(&file, example.file.bytes, example.file.len);
	for (int copy = 0; copy < 3; copy++)
		buffer_put(&want, example.prints.bytes, example.prints.len);
	check_load(content(&file), content(&want), NULL);
	/* Unlike a pipe, this kind of socket never joins two writes. */
	CHECK_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);

	pid_t writer = fork();

	close_fd(&ends[writer == 0 ? 0 : 1]);
	if (writer == 0) {
		for (size_t i = 0; i < file.len; i++)
			CHECK_EQ(write_all(ends[1], file.bytes + i, 1), 0);
		_exit(0);
	}
	profile_init(&profile);
	CHECK_EQ(store_read(ends[0], "in", &profile, &err), 0);
	close_fd(&ends[0]);
	CHECK_EQ(waitpid(writer, NULL, 0), writer);
	check_profile(&profile, content(&want), NULL);
}

TEST(store_reads_cut_gzip_as_far_as_it_goes)
{
	auto_example struct example example = make_example(20, 3000);
	auto_buffer struct buffer file = { 0 };

	put_gzip(&file, content(&example.file));
	check_load(content(&file), content(&example.prints), NULL);
	file.len -= 4;
	check_load(content(&file), content(&example.prints), "gzip");
}

/* Rewrites each chunk with a right checksum, now and then with a changed type or payload. */
static void put_mutated(struct buffer *out, struct cursor file)
{
	auto_buffer struct buffer payload = { 0 };
	struct chunk_header header;

	while (chunk_parse_header(file, &header)) {
		struct chunk_unpacker unpacker = { 0 };
		struct cursor sound;

		CHECK(chunk_unpack(&unpacker, &header, file, &sound));
		payload.len = 0;
		buffer_put(&payload, sound.at, sound.left);
		chunk_unpacker_deinit(&unpacker);
		cur_take(&file, CHUNK_HEADER_SIZE + header.stored_len);
		while (payload.len && test_random_below(12) == 0) {
			uint8_t *byte = &payload.bytes[test_random_below(payload.len)];

			*byte ^= (uint8_t)(1U << test_random_below(8));
		}
		if (test_random_below(100) == 0)
			payload.len = test_random_below(payload.len + 1);
		if (test_random_below(100) == 0)
			header.type = (uint32_t)test_random_below(CHUNK_END + 2);
		chunk_put(out, header.type, header.sequence, &payload);
	}
}

TEST(store_mutated_payloads_leave_no_bad_reference)
{
	auto_example struct example example = make_example(2, SAMPLES_PER_FLUSH);
	size_t damaged = 0;

	for (int round = 0; round < 300; round++) {
		auto_buffer struct buffer file = { 0 };
		struct profile profile;
		struct error err;

		put_mutated(&file, content(&example.file));
		load_bytes(file.bytes, file.len, &profile, &err);
		check_references(&profile);
		damaged += has_note(&profile, "damaged");
		profile_deinit(&profile);
	}
	CHECK(damaged > 100);
}
