#include "track/feed.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/fd.h"
#include "store/chunk.h"

int feed_init(struct feed *feed, struct recorder_options *options, struct error *err)
{
	auto_buffer struct buffer empty_recording = { 0 };
	int ends[2];

	*feed = (struct feed){ .fd = -1 };
	if (pipe2(ends, O_CLOEXEC) < 0)
		return err_set(err, errno, "cannot start the recorder");
	feed->fd = ends[0];
	options->fd = ends[1];
	options->ends_each_second = true;

	int status = supervisor_start(&feed->recorder, options, err);

	close_fd(&options->fd);
	return status < 0 || feed_next(feed, &empty_recording, err) < 0 ? -1 : 0;
}

/* Sets errno on failure, to 0 at the end of the pipe. */
static bool append_exactly(int fd, size_t len, struct buffer *out)
{
	while (len) {
		ssize_t got = read(fd, buffer_room(out, len), len);

		if (got == 0)
			errno = 0;
		if (got <= 0)
			return false;
		out->len += (size_t)got;
		len -= (size_t)got;
	}
	return true;
}

static int await_end(struct feed *feed, struct error *err)
{
	const struct recorder_outcome *outcome = feed->recorder.outcome;

	supervisor_reap(&feed->recorder);
	if (outcome->is_there) {
		*err = outcome->error;
		return outcome->status < 0 ? -1 : 0;
	}
	err_set(err, 0, "the recorder was killed or ran out of memory");
	return err_fix(err, "raise the memory limit, or sample less with -F or -p");
}

int feed_next(struct feed *feed, struct buffer *ret, struct error *err)
{
	struct chunk_header header = { 0 };

	ret->len = 0;
	while (header.type != CHUNK_END) {
		size_t start = ret->len;

		if (!append_exactly(feed->fd, CHUNK_HEADER_SIZE, ret) ||
		    !chunk_parse_header(cur_from(buffer_cursor(ret), start), &header) ||
		    !append_exactly(feed->fd, header.stored_len, ret))
			return errno ? err_set(err, errno, "cannot read from the recorder")
			             : await_end(feed, err);
	}
	return 1;
}

void feed_deinit(struct feed *feed)
{
	supervisor_deinit(&feed->recorder);
	close_fd(&feed->fd);
}
