#include "source/perfdata/block_stream.h"

#include <errno.h>
#include <unistd.h>

#include "base/number.h"

#define BLOCK_BYTES (512 * KIB)
/* Before each block, for the start of a record that the former block cut. */
#define HEADROOM_BYTES (64 * KIB)

static void read_block(struct ahead *work)
{
	struct next_block *next = (struct next_block *)work;
	ssize_t got;

	do
		got = pread(next->fd, next->bytes.bytes + HEADROOM_BYTES, BLOCK_BYTES,
		            (off_t)next->offset);
	while (got < 0 && errno == EINTR);
	next->errnum = got < 0 ? errno : 0;
	next->bytes.len = HEADROOM_BYTES + (got < 0 ? 0 : (size_t)got);
	next->is_read = true;
}

static void start_block(struct next_block *next)
{
	next->bytes.len = 0;
	next->is_read = false;
	buffer_room(&next->bytes, HEADROOM_BYTES + BLOCK_BYTES);
	ahead_start(&next->work, read_block);
}

/* The two buffers change roles, so only what is left of the window is copied. */
static bool take_block(struct stream *stream)
{
	struct next_block *next = &((struct block_stream *)stream)->next;
	struct buffer spent = stream->window.buffer;
	size_t left = spent.len - stream->window.start;

	ahead_wait(&next->work);
	if (!next->is_read)
		read_block(&next->work);
	stream->errnum = left > HEADROOM_BYTES ? EMSGSIZE : next->errnum;
	if (stream->errnum || next->bytes.len == HEADROOM_BYTES)
		return false;
	if (left)
		memcpy(next->bytes.bytes + HEADROOM_BYTES - left,
		       spent.bytes + stream->window.start, left);
	stream->window = (struct byte_queue){ next->bytes, HEADROOM_BYTES - left };
	next->offset += next->bytes.len - HEADROOM_BYTES;
	next->bytes = spent;
	start_block(next);
	return true;
}

void block_stream_init(struct block_stream *blocks, int fd, uint64_t offset)
{
	*blocks = (struct block_stream){ { .state = STREAM_PLAIN, .refill = take_block },
		                         { .fd = fd, .offset = offset } };
	start_block(&blocks->next);
}

void block_stream_deinit(struct block_stream *blocks)
{
	ahead_wait(&blocks->next.work);
	buffer_deinit(&blocks->next.bytes);
	stream_deinit(&blocks->stream);
}
