#include "source/perfdata/perf_data.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/number.h"
#include "bts.h"
#include "codec/zstd.h"
#include "source/perfdata/block_stream.h"
#include "source/perfdata/deferred_chains.h"

#define MAGIC "PERFILE2"
#define OLD_MAGIC "PERFFILE" /* before Linux 3.4; the layout is the same */
#define SWAPPED_MAGIC "2ELIFREP"
#define PIPE_HEADER_BYTES 16
#define FILE_HEADER_BYTES 104
#define SECTION_BYTES 16
#define RECORD_HEADER_BYTES sizeof(struct perf_event_header)
#define MAX_SECTION_BYTES (64 * MIB)
#define MAX_EVENT_IDS (1U << 23)
#define MAX_PATHS (1U << 20)
#define MAX_COPY_BYTES (16384 * MIB)
#define TRACE_PIECE_BYTES (UINT64_C(2048) * BTS_RECORD_BYTES)
#define TRACE_KIND_BTS 2
/* Copies of stacks shrink a few thousand times at best, and a record's time alone takes a byte. The
 * allowance lets any small file pass. */
#define MAX_PACKING_RATIO 8192
#define PACKING_ALLOWANCE (16 * KIB)

/* Only the pages that a round touches take memory. A longer round is cut in two. */
#ifndef ROUND_BYTES
#define ROUND_BYTES (128 * MIB)
#endif
#define ALIGNMENT _Alignof(struct perf_record)

/* Gives the sink what nothing can overtake any more. */
static void perf_rounds_end(struct perf_rounds *rounds)
{
	uint8_t *emptied = rounds->former;
	struct perf_record *record;

	while ((record = order_pop(&rounds->waiting, rounds->settled_time)))
		rounds->sink(rounds->context, record);
	rounds->settled_time = rounds->newest_time;
	rounds->former = rounds->current;
	rounds->current = emptied;
	rounds->used = 0;
}

/* Copies the record, whose bytes must be 64 KiB at most. */
static void perf_rounds_add(struct perf_rounds *rounds, const struct perf_record *record)
{
	size_t len = record->bytes.left;
	size_t size = sizeof(*record) + (len + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;

	if (rounds->used + size > ROUND_BYTES)
		perf_rounds_end(rounds);
	if (!rounds->current)
		rounds->current = xmalloc(ROUND_BYTES);

	struct perf_record *copy = (void *)(rounds->current + rounds->used);

	*copy = *record;
	copy->bytes.at = memcpy(copy + 1, record->bytes.at, len);
	rounds->used += size;
	rounds->newest_time = max_u64(rounds->newest_time, copy->time);
	order_push(&rounds->waiting, copy->time, copy);
}

static void perf_rounds_finish(struct perf_rounds *rounds)
{
	rounds->settled_time = UINT64_MAX;
	perf_rounds_end(rounds);
	order_deinit(&rounds->waiting);
	free(rounds->current);
	free(rounds->former);
}

/* The records that perf itself adds to the kernel's. */
enum record_type {
	RECORD_ATTR = 64,
	RECORD_EVENT_TYPE = 65,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_ROUND = 68,
	RECORD_TRACE_INFO = 70,
	RECORD_TRACE = 71,
	RECORD_STAT = 76,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
};

enum pass {
	SURVEY, /* only learns what was mapped, and how long the records last */
	DELIVER,
};

struct section {
	uint64_t offset;
	uint64_t size;
};

bool perf_data_starts(struct stream *stream)
{
	struct cursor start = stream_peek(stream, strlen(MAGIC));

	return cur_accept(&start, MAGIC) || cur_accept(&start, OLD_MAGIC) ||
	       cur_accept(&start, SWAPPED_MAGIC);
}

void perf_data_limit(struct perf_data *data, uint64_t count, uint64_t limit, const char *what)
{
	if (count <= limit)
		return;
	data->excess = what;
	data->excess_limit = limit;
}

/* Valid until the stream is used again; failed if the bytes are not there. */
static struct cursor take(struct stream *stream, size_t len)
{
	struct cursor window = stream_peek(stream, len);
	struct cursor bytes = cur_slice(&window, len);

	stream_skip(stream, bytes.left);
	return bytes;
}

/* Bytes that follow a record and that its size does not count. `batch` is NULL to drop them. */
static bool take_payload(struct perf_data *data, struct stream *stream, uint64_t len,
                         struct perf_record *batch)
{
	while (len && !data->excess) {
		struct cursor piece = take(stream, min_u64(len, TRACE_PIECE_BYTES));

		if (piece.failed)
			return false;
		len -= piece.left;
		if (!batch)
			continue;
		batch->bytes = piece;
		perf_rounds_add(&data->rounds, batch);
		batch->follows_gap = false;
	}
	return true;
}

/* perf copies a trace right after the records that led up to it, so their time stands for it. */
static bool take_trace(struct perf_data *data, struct stream *stream, struct cursor body,
                       enum pass pass)
{
	struct perf_record batch = { .time = data->rounds.newest_time,
		                     .follows_gap = data->is_in_gap };
	uint64_t len = cur_u64(&body);

	if (pass == SURVEY)
		return take_payload(data, stream, len, NULL);
	cur_take(&body, 2 * sizeof(uint64_t) + sizeof(uint32_t)); /* offset, reference and ring */
	batch.tid = cur_u32(&body);
	batch.cpu = cur_u32(&body);

	bool is_usable = data->meta.bts_type && batch.tid != UINT32_MAX;

	data->has_other_trace |= !is_usable;
	data->is_in_gap = data->is_truncating;
	data->is_truncating = false;
	return take_payload(data, stream, len, is_usable ? &batch : NULL);
}

static uint16_t mode_of(struct cursor header)
{
	cur_u32(&header); /* the type */
	return cur_u16(&header) & PERF_RECORD_MISC_CPUMODE_MASK;
}

static void take_mapping(struct perf_builds *builds, uint16_t mode,
                         const struct mmap_event *mapping)
{
	if (mode == PERF_RECORD_MISC_KERNEL)
		perf_builds_add_kernel_mapping(builds, mapping);
	else if (mode == PERF_RECORD_MISC_USER)
		perf_builds_add_user_mapping(builds, mapping);
}

static bool take_kernel_record(struct perf_data *data, struct cursor bytes, enum pass pass)
{
	if (!data->meta.events.len)
		return false;

	const struct perf_meta_event *source = perf_meta_event_of(&data->meta, bytes);
	struct event event;

	if (!event_parse(&source->layout, bytes, &event, NULL)) {
		data->malformed_records += pass == DELIVER;
		return true;
	}
	if (event.time && (!data->first_time || event.time < data->first_time))
		data->first_time = event.time;
	data->last_time = max_u64(data->last_time, event.time);
	data->has_samples |= event.type == EVENT_SAMPLE;
	data->has_kernel_samples |=
		event.type == EVENT_SAMPLE && mode_of(bytes) == PERF_RECORD_MISC_KERNEL;
	if (event.type == EVENT_MMAP)
		take_mapping(&data->meta.builds, mode_of(bytes), &event.mmap);
	/* Where only samples have times, the file's own order is the best that there is. */
	if (source->layout.lacks_trailer)
		event.time = 0;
	if (pass == DELIVER && (event.type != EVENT_OTHER || is_deferred_chain(bytes)))
		perf_rounds_add(&data->rounds,
		                &(struct perf_record){ source, bytes, .time = event.time });
	return true;
}

/* The first perfs left the size at 0. */
static bool take_attr(struct perf_data *data, struct cursor body)
{
	struct cursor size = cur_from(body, offsetof(struct perf_event_attr, size));
	struct cursor attr = cur_slice(&body, max_u64(cur_u32(&size), PERF_ATTR_SIZE_VER0));

	return perf_meta_add_event(&data->meta, attr, body);
}

static void take_news(struct perf_data *data, uint32_t type, struct cursor record)
{
	struct cursor whole_body = cur_from(record, RECORD_HEADER_BYTES);
	struct cursor body = whole_body;
	uint64_t first_word = cur_u64(&body);

	if (type == RECORD_ROUND) {
		perf_rounds_end(&data->rounds);
	} else if (type == RECORD_BUILD_ID) {
		perf_builds_add_records(&data->meta.builds, record);
	} else if (type == RECORD_EVENT_TYPE) {
		perf_meta_name_tracepoints(&data->meta, whole_body);
	} else if (type == RECORD_EVENT_UPDATE) {
		perf_meta_update_event(&data->meta, whole_body);
	} else if (type == RECORD_STAT) {
		data->has_stat_counts = true;
	} else if (type == RECORD_FEATURE) {
		perf_meta_add_feature(&data->meta, first_word, body);
	} else if (type == RECORD_TRACE_INFO && (uint32_t)first_word == TRACE_KIND_BTS) {
		data->meta.bts_type = cur_u32(&body);
	} else if (type == PERF_RECORD_AUX) {
		cur_u64(&body); /* the size */
		data->is_truncating |= cur_u64(&body) & PERF_AUX_FLAG_TRUNCATED;
	}
}

/* One that its size covers. Like the next few, it returns false if nothing after it can be read. */
static bool take_plain_record(struct perf_data *data, struct cursor record, enum pass pass)
{
	struct cursor body = record;
	uint32_t type = cur_u32(&body);

	cur_u32(&body); /* misc and size */
	if (body.failed)
		return false;

	bool is_sound = true;

	if (type < RECORD_ATTR && type != PERF_RECORD_AUX)
		is_sound = take_kernel_record(data, record, pass);
	else if (pass == DELIVER && type == RECORD_ATTR)
		is_sound = take_attr(data, body);
	else if (pass == DELIVER)
		take_news(data, type, record);
	perf_data_limit(data, data->meta.event_by_id.len, MAX_EVENT_IDS, "event ids");
	perf_data_limit(data, data->meta.builds.by_path.len, MAX_PATHS, "paths");
	return is_sound;
}

/* Of the record that these bytes begin; more than they hold if they lack its header. */
static size_t record_size(struct cursor bytes)
{
	struct cursor size = cur_from(bytes, offsetof(struct perf_event_header, size));

	return size.left < sizeof(uint16_t) ? RECORD_HEADER_BYTES : cur_u16(&size);
}

/* Leaves the start of a record that goes on in the next block. */
static bool take_unpacked(struct perf_data *data, enum pass pass)
{
	struct buffer *unpacked = &data->packed.unpacked;
	struct cursor rest = buffer_cursor(unpacked);

	for (; record_size(rest) <= rest.left; data->packed.count++) {
		if (!take_plain_record(data, cur_slice(&rest, record_size(rest)), pass))
			return false;
	}
	vec_shift(unpacked->bytes, &unpacked->len, 0, unpacked->len - rest.left, 0, 1);
	return true;
}

static bool is_bomb(const struct packed_records *packed)
{
	uint64_t paid_for = packed->packed_bytes + PACKING_ALLOWANCE;

	return packed->unpacked_bytes / MAX_PACKING_RATIO > paid_for || packed->count > paid_for;
}

static bool take_packed(struct perf_data *data, struct cursor bytes, enum pass pass)
{
	struct packed_records *packed = &data->packed;
	struct cursor block;
	struct error ignored;

	if (!packed->zstd)
		packed->zstd = zstd_create();
	packed->packed_bytes += bytes.left;
	while (!data->excess && !data->is_bomb) {
		int status = zstd_next(packed->zstd, &bytes, &block, &ignored);

		if (status <= 0)
			return status == 0 && !bytes.failed;
		buffer_put(&packed->unpacked, block.at, block.left);
		packed->unpacked_bytes += block.left;
		if (!take_unpacked(data, pass))
			break;
		data->is_bomb = is_bomb(packed);
	}
	return false;
}

/* Returns whether the stream ended with a whole record. */
static bool packed_records_finish(struct packed_records *packed)
{
	bool is_whole = !packed->zstd ||
	                (!packed->unpacked.len && zstd_place(packed->zstd) != ZSTD_CUT_SHORT);

	zstd_destroy(packed->zstd);
	buffer_deinit(&packed->unpacked);
	*packed = (struct packed_records){ 0 };
	return is_whole;
}

static bool take_record(struct perf_data *data, struct stream *stream, enum pass pass)
{
	struct cursor header = stream_peek(stream, RECORD_HEADER_BYTES);
	size_t size = record_size(header);
	uint32_t type = cur_u32(&header);
	struct cursor record = take(stream, size);
	struct cursor body = cur_from(record, RECORD_HEADER_BYTES);

	if (body.failed)
		return false;
	switch (type) {
	case RECORD_TRACING_DATA:
		return take_payload(data, stream, cur_u32(&body), NULL);
	case RECORD_TRACE:
		return take_trace(data, stream, body, pass);
	case RECORD_COMPRESSED:
		return take_packed(data, body, pass);
	case RECORD_COMPRESSED2: /* it is padded, and so tells its length */
		return take_packed(data, cur_slice(&body, cur_u64(&body)), pass);
	default:
		return take_plain_record(data, record, pass);
	}
}

/* A `len` of 0 reads to the end. */
static void take_records(struct perf_data *data, struct stream *stream, uint64_t len,
                         enum pass pass)
{
	bool is_sound = true;

	while (is_sound && !data->excess &&
	       (len ? stream->offset < len : stream_peek(stream, 1).left > 0))
		is_sound = take_record(data, stream, pass);
	data->is_cut_short |= !packed_records_finish(&data->packed) || !is_sound || stream->errnum;
}

static struct section take_section(struct cursor *cur)
{
	uint64_t offset = cur_u64(cur);

	return (struct section){ offset, cur_u64(cur) };
}

/* A failed cursor if the file does not hold it. */
static struct cursor read_section(int fd, struct section section, struct buffer *room)
{
	if (section.size > MAX_SECTION_BYTES ||
	    pread_all(fd, buffer_room(room, section.size + 1), section.size, section.offset) < 0)
		return (struct cursor){ .failed = true };
	return cur_make(room->bytes, section.size);
}

static bool read_events(struct perf_data *data, int fd, struct section section, uint64_t entry_size)
{
	auto_buffer struct buffer table = { 0 };
	auto_buffer struct buffer id_room = { 0 };
	uint64_t id_bytes = 0;

	for (struct cursor entries = read_section(fd, section, &table); entries.left;) {
		struct cursor attr = cur_slice(&entries, entry_size - SECTION_BYTES);
		struct cursor ids = read_section(fd, take_section(&entries), &id_room);

		id_bytes += ids.left;
		if (ids.failed || id_bytes > MAX_SECTION_BYTES ||
		    !perf_meta_add_event(&data->meta, attr, ids))
			return false;
	}
	return data->meta.events.len > 0;
}

static void read_features(struct perf_data *data, int fd, uint64_t offset, uint64_t present)
{
	auto_buffer struct buffer table = { 0 };
	auto_buffer struct buffer room = { 0 };
	struct section place = { offset, (uint64_t)__builtin_popcountll(present) * SECTION_BYTES };
	struct cursor entries = read_section(fd, place, &table);

	data->is_cut_short |= entries.failed;
	for (; present && entries.left; present &= present - 1) {
		uint64_t feature = (uint64_t)__builtin_ctzll(present);
		struct section section = take_section(&entries);

		if (!perf_meta_wants_feature(feature))
			continue;

		struct cursor content = read_section(fd, section, &room);

		data->is_cut_short |= content.failed;
		perf_meta_add_feature(&data->meta, feature, content);
	}
}

static void read_records(struct perf_data *data, int fd, struct section records, enum pass pass)
{
	struct block_stream blocks;

	block_stream_init(&blocks, fd, records.offset);
	if (data->look_ahead)
		data->look_ahead(data->look_ahead_context);
	take_records(data, &blocks.stream, records.size, pass);
	block_stream_deinit(&blocks);
}

static int read_file(struct perf_data *data, int fd, struct error *err)
{
	auto_buffer struct buffer room = { 0 };
	struct cursor whole = read_section(fd, (struct section){ 0, FILE_HEADER_BYTES }, &room);
	struct cursor header = cur_from(whole, strlen(MAGIC));
	uint64_t header_size = cur_u64(&header);
	uint64_t entry_size = cur_u64(&header);
	struct section events = take_section(&header);
	struct section records = take_section(&header);
	struct section event_types = take_section(&header); /* only old perfs have any */
	uint64_t features = header_size < FILE_HEADER_BYTES ? 0 : cur_u64(&header);

	if (!read_events(data, fd, events, entry_size)) {
		err_set(err, 0, "%s is a perf.data file whose header is damaged or cut short",
		        data->name);
		return err_fix(err, "copy it again");
	}
	perf_meta_name_tracepoints(&data->meta, read_section(fd, event_types, &room));
	/* perf fills in the size, and appends the features, only when it ends. */
	if (records.size)
		read_features(data, fd, records.offset + records.size, features);
	else
		data->is_cut_short = true;
	read_records(data, fd, records, SURVEY);
	data->is_surveyed = true;
	read_records(data, fd, records, DELIVER);
	return 0;
}

/* The build-ids come last and are needed first, so a pipe is copied to a nameless file. */
static int read_through_copy(struct perf_data *data, struct stream *stream, struct error *err)
{
	const char *variable = getenv("TMPDIR");
	const char *directory = variable && *variable ? variable : "/tmp";
	auto_free char *path = xasprintf("%s/prof-XXXXXX", directory);
	auto_close int fd = mkostemp(path, O_CLOEXEC);
	int status = fd < 0 ? -1 : unlink(path);

	while (status == 0 && stream_peek(stream, 1).left) {
		struct cursor piece = take(stream, stream_peek(stream, 1).left);

		status = stream->offset > MAX_COPY_BYTES ? fail_with(EFBIG)
		                                         : write_all(fd, piece.at, piece.left);
	}
	if (status == 0)
		return read_file(data, fd, err);
	err_set(err, errno, "cannot keep a copy of %s in %s", data->name, directory);
	return err_fix(err,
	               "set TMPDIR to a directory with room, or name a file that is not gzipped");
}

static int read_either_form(struct perf_data *data, struct stream *stream, struct error *err)
{
	struct cursor header = stream_peek(stream, PIPE_HEADER_BYTES);
	off_t peeked = (off_t)header.left;

	if (!cur_accept(&header, MAGIC) && !cur_accept(&header, OLD_MAGIC)) {
		err_set(err, 0, "%s is a big-endian perf.data file", data->name);
		return err_fix(err, "convert it with: perf script -i %s > stacks.txt", data->name);
	}
	if (cur_u64(&header) == PIPE_HEADER_BYTES) {
		stream_skip(stream, PIPE_HEADER_BYTES);
		take_records(data, stream, 0, DELIVER);
		return 0;
	}
	if (stream->state == STREAM_PLAIN && !stream->inflater.total_in &&
	    lseek(stream->fd, 0, SEEK_CUR) == peeked)
		return read_file(data, stream->fd, err);
	return read_through_copy(data, stream, err);
}

/* What only the records can show. */
static int check_content(const struct perf_data *data, struct error *err)
{
	if (data->excess) {
		err_set(err, 0, "%s has more than %" PRIu64 " %s", data->name, data->excess_limit,
		        data->excess);
		return err_fix(err, "record for a shorter time");
	}
	if (data->is_bomb) {
		err_set(err, 0, "%s unpacks to far more than a recording does", data->name);
		return err_fix(err, "record without -z");
	}
	if (data->has_stat_counts && !data->has_samples) {
		err_set(err, 0, "%s holds the counts of perf stat, and no samples", data->name);
		return err_fix(err, "read it with perf stat report");
	}
	/* The directory of --kcore has that mark too, but all its samples are in this file. */
	if (data->meta.is_split && !data->has_samples) {
		err_set(err, 0, "%s is only the header of a perf.data directory", data->name);
		return err_fix(err, "record without --threads");
	}
	return 0;
}

int perf_data_read(struct perf_data *data, struct stream *stream, struct error *err)
{
	int status = read_either_form(data, stream, err);

	perf_rounds_finish(&data->rounds);
	data->is_cut_short |= stream->has_bad_gzip;
	return status < 0 ? -1 : check_content(data, err);
}
