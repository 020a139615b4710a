/* A recording is a series of chunks, each with a checksum and a sequence number. A segment chunk
 * starts a segment, chunks of strings and rows fill it, and an end chunk closes the recording.
 * Another recording may follow.
 *
 * Ids are given by position, so a chunk means nothing unless all earlier ones of its segment
 * were read. The reader is therefore either inside a segment, and decodes, or has met a fault,
 * and searches byte by byte for the next segment or end chunk. What it skipped becomes a note. */
#include "store/reader.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "store/chunk.h"
#include "store/decoder.h"
#include "store/stream.h"

/* How far to search input that does not start like a recording. It may be endless. */
#define PREAMBLE_MAX (16 * MIB)
/* A length may be what is damaged, so the bytes of a bad chunk are searched too. Past this total
 * they are stepped over, or crafted overlapping chunks would take quadratic time. */
#define SEARCHED_TWICE_MAX (256 * MIB)
/* A sparse file can be far longer than there is time to read. */
#define DAMAGE_MAX (1024 * MIB)

struct reader {
	const char *name;
	struct stream *stream;
	struct recording_hook hook;
	struct decoder decoder;
	struct chunk_unpacker unpacker;
	struct cursor payload;
	bool is_recording; /* it starts with the magic, or a segment was found */
	bool in_segment;   /* the next chunk can be decoded */
	bool awaits_end;   /* a recording has begun, and its end chunk has not come */
	bool is_cut_short;
	bool lacks_segments;
	uint32_t next_sequence;
	uint64_t searched_twice;
	uint64_t skipped_bytes;
	uint64_t first_skipped_offset;
};

bool store_is_recording(struct cursor start)
{
	return cur_accept(&start, CHUNK_MAGIC);
}

/* True also for a part of the magic at the end of the input. */
static bool may_start_chunk(struct cursor bytes)
{
	return bytes.left &&
	       memcmp(bytes.at, CHUNK_MAGIC, min_u64(bytes.left, CHUNK_MAGIC_SIZE)) == 0;
}

static void skip_damage(struct reader *reader, size_t len)
{
	if (!reader->skipped_bytes)
		reader->first_skipped_offset = reader->stream->offset;
	reader->skipped_bytes += len;
	reader->in_segment = false;
	stream_skip(reader->stream, len);
}

static int start_segment(struct reader *reader, uint32_t sequence, struct error *err)
{
	struct cursor payload = reader->payload;
	uint64_t version = cur_uleb(&payload);

	if (version > FORMAT_VERSION) {
		err_set(err, 0, "%s has format version %" PRIu64 ", and this prof reads version %d",
		        reader->name, version, FORMAT_VERSION);
		return err_fix(err, "read it with the prof that recorded it, or a newer one");
	}
	if (sequence == 0 && reader->hook.call &&
	    reader->hook.call(reader->hook.context, reader->name, err) < 0)
		return -1;
	if (sequence == 0 && reader->awaits_end)
		reader->is_cut_short = true;
	decoder_start_segment();
	reader->is_recording = true;
	reader->awaits_end = true;
	reader->in_segment = version > 0;
	return 0;
}

static int decode_chunk(struct reader *reader, uint32_t type, struct error *err)
{
	struct cursor payload = reader->payload;
	enum decode_result result = DECODE_OK;

	if (type == CHUNK_STRINGS)
		result = decoder_add_strings(&reader->decoder, payload);
	else if (type == CHUNK_ROWS)
		result = decoder_add_rows(&reader->decoder, payload);
	reader->in_segment = result == DECODE_OK;
	if (result == DECODE_TOO_DEEP) {
		err_set(err, 0, "%s has a stack of more than %d frames", reader->name,
		        STACK_DEPTH_MAX);
		return err_fix(err, "name a file that prof record wrote");
	}
	return result == DECODE_TOO_LARGE ? decoder_refuse_size(reader->name, err) : 0;
}

/* Takes a chunk whose checksum is right, and whose payload is in the reader. */
static int take_chunk(struct reader *reader, const struct chunk_header *header, struct error *err)
{
	size_t len = CHUNK_HEADER_SIZE + header->stored_len;
	bool is_in_order = header->sequence == reader->next_sequence;
	bool starts_recording = header->type == CHUNK_SEGMENT && header->sequence == 0;
	int result = 0;

	reader->lacks_segments |= !is_in_order && !starts_recording;
	reader->next_sequence = header->sequence + 1;
	if (header->type == CHUNK_END) {
		reader->awaits_end = false;
		reader->in_segment = false;
		reader->next_sequence = 0;
	} else if (header->type == CHUNK_SEGMENT) {
		result = start_segment(reader, header->sequence, err);
	} else if (is_in_order) {
		result = decode_chunk(reader, header->type, err);
	} else {
		reader->in_segment = false;
	}
	if (reader->in_segment || header->type == CHUNK_END)
		stream_skip(reader->stream, len);
	else
		skip_damage(reader, len);
	return result;
}

/* Steps over one chunk, or over bytes that are not one. */
static int read_next(struct reader *reader, struct error *err)
{
	struct cursor bytes = stream_peek(reader->stream, CHUNK_HEADER_SIZE);
	struct chunk_header header;

	if (!chunk_parse_header(bytes, &header) ||
	    !(reader->in_segment || header.type == CHUNK_SEGMENT || header.type == CHUNK_END)) {
		skip_damage(reader, chunk_distance_to_candidate(bytes));
		return 0;
	}

	size_t len = CHUNK_HEADER_SIZE + header.stored_len;

	bytes = stream_peek(reader->stream, len);
	if (chunk_unpack(&reader->unpacker, &header, bytes, &reader->payload))
		return take_chunk(reader, &header, err);
	len = min_u64(len, bytes.left);
	reader->searched_twice += len;
	skip_damage(reader, reader->searched_twice > SEARCHED_TWICE_MAX ? len : 1);
	return 0;
}

/* Whether the input ends inside the chunk that starts here. */
static bool ends_inside_chunk(struct stream *stream)
{
	struct cursor bytes = stream_peek(stream, CHUNK_HEADER_SIZE);
	struct chunk_header header;

	if (!chunk_parse_header(bytes, &header))
		return bytes.left < CHUNK_HEADER_SIZE && may_start_chunk(bytes);

	size_t len = CHUNK_HEADER_SIZE + header.stored_len;

	return stream_peek(stream, len).left < len;
}

static int read_chunks(struct reader *reader, struct error *err)
{
	struct stream *stream = reader->stream;
	uint64_t cut_offset = UINT64_MAX;

	reader->is_recording = may_start_chunk(stream_peek(stream, CHUNK_MAGIC_SIZE));
	while (stream_peek(stream, 1).left && reader->skipped_bytes <= DAMAGE_MAX &&
	       (reader->is_recording || stream->offset <= PREAMBLE_MAX)) {
		if (!reader->skipped_bytes && ends_inside_chunk(stream))
			cut_offset = stream->offset;
		if (read_next(reader, err) < 0)
			return -1;
	}
	/* Half a chunk with nothing sound after it is a cut, not damage. */
	if (reader->skipped_bytes && reader->skipped_bytes == stream->offset - cut_offset &&
	    cut_offset != UINT64_MAX) {
		reader->skipped_bytes = 0;
		reader->is_cut_short = true;
	}
	reader->is_cut_short |= reader->awaits_end;
	return 0;
}

static int check_input(const struct reader *reader, struct error *err)
{
	const struct stream *stream = reader->stream;

	if (stream->errnum) {
		err_set(err, stream->errnum, "cannot read %s", reader->name);
		return err_fix(err, "name a readable file that prof record wrote");
	}
	if (reader->is_recording)
		return 0;
	if (stream->has_bad_gzip) {
		err_set(err, 0, "%s is a damaged gzip file", reader->name);
		return err_fix(err, "copy it again");
	}
	if (stream->offset == 0) {
		err_set(err, 0, "%s is empty", reader->name);
		return err_fix(err, "check that the recorder started, or record again");
	}
	err_set(err, 0, "%s is not a prof recording", reader->name);
	return err_fix(err, "name one, or perf.data, pprof, perf script text or folded stacks");
}

static void note_gap(const struct reader *reader, const char *what)
{
	auto_free char *text = xasprintf("%s is incomplete: %s", reader->name, what);

	profile_add_note_text(reader->decoder.profile, 0, text);
	reader->decoder.profile->is_incomplete = true;
}

static void note_gaps(const struct reader *reader)
{
	if (reader->skipped_bytes > DAMAGE_MAX) {
		note_gap(reader, "so much of it is damaged that the rest was not read");
	} else if (reader->skipped_bytes) {
		auto_free char *what = xasprintf("it is damaged at byte %" PRIu64 ", and %" PRIu64
		                                 " of its %" PRIu64 " bytes were left out",
		                                 reader->first_skipped_offset,
		                                 reader->skipped_bytes, reader->stream->offset);

		note_gap(reader, what);
	} else if (reader->lacks_segments) {
		note_gap(reader, "chunks are missing from it or out of order");
	}
	if (reader->stream->has_bad_gzip)
		note_gap(reader, "its gzip data is damaged or cut short; copy it again");
	else if (reader->is_cut_short)
		note_gap(reader, "its end is missing; the recorder was killed or is still running, "
		                 "or the copy was cut short");
}

int store_read_stream(struct stream *stream, const char *name, struct recording_hook hook,
                      struct profile *profile, struct error *err)
{
	struct reader reader = {
		.name = name, .stream = stream, .hook = hook, .decoder.profile = profile
	};
	int result = read_chunks(&reader, err);

	if (result == 0)
		result = check_input(&reader, err);
	if (result == 0)
		note_gaps(&reader);
	chunk_unpacker_deinit(&reader.unpacker);
	return result;
}

int store_read(int fd, const char *name, struct profile *profile, struct error *err)
{
	struct stream stream = { .fd = fd };
	int result = store_read_stream(&stream, name, (struct recording_hook){ 0 }, profile, err);

	stream_deinit(&stream);
	return result;
}
