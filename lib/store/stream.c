#include "store/stream.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/number.h"

#define STEP_BYTES (64 * KIB)
#define GZIP_MAGIC "\x1f\x8b"
/* One byte, repeated, gives a ratio of 1,000. Text with equal stacks but times stays below 300. */
#define MAX_GZIP_RATIO 400
#define MIN_BOMB_BYTES (32 * MIB)

static struct cursor queue_content(const struct byte_queue *queue)
{
	return cur_from(cur_make(queue->buffer.bytes, queue->buffer.len), queue->start);
}

/* Room for STEP_BYTES. Moves no more bytes than were used up, so the cost stays linear. */
static uint8_t *queue_room(struct byte_queue *queue)
{
	struct cursor content = queue_content(queue);

	if (queue->start > content.left) {
		memcpy(queue->buffer.bytes, content.at, content.left);
		queue->buffer.len = content.left;
		queue->start = 0;
	}
	return buffer_room(&queue->buffer, STEP_BYTES);
}

static bool read_more(struct stream *stream, struct byte_queue *queue)
{
	uint8_t *room = queue_room(queue);
	ssize_t got = read(stream->fd, room, STEP_BYTES);

	while (got < 0 && errno == EINTR)
		got = read(stream->fd, room, STEP_BYTES);
	if (got < 0)
		stream->errnum = errno;
	if (got > 0)
		queue->buffer.len += (size_t)got;
	return got > 0;
}

static enum stream_state end_at_bad_gzip(struct stream *stream)
{
	stream->has_bad_gzip = true;
	return STREAM_ENDED;
}

static enum stream_state detect_gzip(struct stream *stream)
{
	bool has_more = true;

	while (has_more && queue_content(&stream->raw).left < strlen(GZIP_MAGIC))
		has_more = read_more(stream, &stream->raw);

	struct cursor start = queue_content(&stream->raw);

	if (!cur_accept(&start, GZIP_MAGIC)) {
		buffer_put(&stream->window.buffer, start.at, start.left);
		return has_more ? STREAM_PLAIN : STREAM_ENDED;
	}
	inflateEnd(&stream->inflater);
	if (inflateInit2(&stream->inflater, GZIP_WINDOW_BITS) == Z_OK)
		return STREAM_GZIP;
	stream->errnum = ENOMEM;
	return STREAM_ENDED;
}

static enum stream_state inflate_more(struct stream *stream)
{
	z_stream *inflater = &stream->inflater;
	struct cursor input = queue_content(&stream->raw);

	inflater->next_in = (Bytef *)input.at;
	inflater->avail_in = (uInt)input.left;
	inflater->next_out = queue_room(&stream->window);
	inflater->avail_out = STEP_BYTES;

	int result = inflate(inflater, Z_NO_FLUSH);

	stream->raw.start += input.left - inflater->avail_in;
	stream->zipped_bytes += input.left - inflater->avail_in;
	stream->window.buffer.len += STEP_BYTES - inflater->avail_out;
	if (result == Z_STREAM_END)
		return STREAM_UNDECIDED;
	if (result == Z_OK || (result == Z_BUF_ERROR && read_more(stream, &stream->raw)))
		return STREAM_GZIP;
	return end_at_bad_gzip(stream);
}

struct cursor stream_peek(struct stream *stream, size_t len)
{
	while (stream->state != STREAM_ENDED && queue_content(&stream->window).left < len) {
		if (stream->state == STREAM_UNDECIDED)
			stream->state = detect_gzip(stream);
		else if (stream->state == STREAM_GZIP)
			stream->state = inflate_more(stream);
		else if (!(stream->refill ? stream->refill(stream)
		                          : read_more(stream, &stream->window)))
			stream->state = STREAM_ENDED;
	}
	return queue_content(&stream->window);
}

void stream_skip(struct stream *stream, size_t len)
{
	stream->window.start += len;
	stream->offset += len;
}

int stream_refuse_bomb(const struct stream *stream, const char *name, struct error *err)
{
	uint64_t unzipped = stream->offset + queue_content(&stream->window).left;

	if (!stream->zipped_bytes || unzipped <= MIN_BOMB_BYTES ||
	    unzipped / MAX_GZIP_RATIO <= stream->zipped_bytes)
		return 0;
	err_set(err, 0, "%s unzips to more than %d times its size", name, MAX_GZIP_RATIO);
	return err_fix(err, "if it really is a profile, gunzip it first");
}

int stream_check_end(const struct stream *stream, const char *name, struct error *err)
{
	if (!stream->errnum && !stream->has_bad_gzip)
		return 0;
	err_set(err, stream->errnum, "cannot read %s to its end", name);
	return err_fix(err, "copy it again");
}

void stream_reuse(struct stream *stream, int fd)
{
	inflateEnd(&stream->inflater);
	*stream = (struct stream){ .fd = fd,
		                   .raw.buffer = stream->raw.buffer,
		                   .window.buffer = stream->window.buffer };
	stream->raw.buffer.len = stream->window.buffer.len = 0;
}

void stream_deinit(struct stream *stream)
{
	inflateEnd(&stream->inflater);
	buffer_deinit(&stream->raw.buffer);
	buffer_deinit(&stream->window.buffer);
}
