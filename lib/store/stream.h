/* A window that slides over a file or a pipe, with gzip undone. Set `fd` in a zeroed stream. */
#pragma once

#include <zlib.h>

#include "base/buffer.h"
#include "base/cursor.h"

/* Bytes that wait to be used, from `start` on. */
struct byte_queue {
	struct buffer buffer;
	size_t start;
};

enum stream_state {
	STREAM_UNDECIDED, /* at the start, or after a gzip member */
	STREAM_PLAIN,
	STREAM_GZIP,
	STREAM_ENDED,
};

struct stream {
	int fd;
	int errnum;            /* of the read that failed */
	bool has_bad_gzip;     /* it ended early, at gzip data that is damaged or cut short */
	uint64_t offset;       /* of the window, in the unzipped bytes */
	uint64_t zipped_bytes; /* that were inflated so far */
	enum stream_state state;
	struct byte_queue raw;
	struct byte_queue window;
	z_stream inflater;
	/* May be NULL. It adds to a plain stream's window in place of a read; false at the end. */
	bool (*refill)(struct stream *stream);
};

/* A stream that borrows these bytes. It needs no release. */
static inline struct stream stream_of_bytes(struct cursor bytes)
{
	return (struct stream){ .state = STREAM_ENDED,
		                .window.buffer = { (uint8_t *)bytes.at, bytes.left } };
}

/* The next `len` bytes or more; fewer only at the end. Valid until the next peek. */
struct cursor stream_peek(struct stream *stream, size_t len);
/* Steps over bytes that the last peek gave. */
void stream_skip(struct stream *stream, size_t len);
/* Fails once gzip has given far more bytes for each of its own than it does for a profile. */
int stream_refuse_bomb(const struct stream *stream, const char *name, struct error *err);
/* Fails if the stream ended early. */
int stream_check_end(const struct stream *stream, const char *name, struct error *err);
/* Starts over on another file, and keeps its memory. */
void stream_reuse(struct stream *stream, int fd);
/* Leaves the descriptor open. */
void stream_deinit(struct stream *stream);
