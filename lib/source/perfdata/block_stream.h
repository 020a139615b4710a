/* A plain file as a stream whose next block another thread reads meanwhile. Copies of stacks make a
 * perf.data so large that reading it takes a tenth of a report's time. */
#pragma once

#include "machine/ahead.h"
#include "store/stream.h"

struct block_stream {
	struct stream stream; /* a peek is for at most 64 KiB */
	struct next_block {
		struct ahead work;
		int fd;
		uint64_t offset;
		struct buffer bytes;
		bool is_read;
		int errnum;
	} next;
};

/* It borrows the descriptor, and must not move. */
void block_stream_init(struct block_stream *blocks, int fd, uint64_t offset);
void block_stream_deinit(struct block_stream *blocks);
