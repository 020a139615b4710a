/* Inflating takes a fifth of the time that a directory of small recordings needs. So a thread
 * inflates the next file while one is decoded. It only saves time: whatever it does not deliver is
 * read in the usual way, which also words any fault. */
#pragma once

#include "base/buffer.h"
#include "machine/ahead.h"

/* A zeroed one is ready. Its buffers are used again for each file. */
struct read_ahead {
	struct ahead work; /* which has the next three */
	const char *path;
	struct buffer stored;
	struct buffer next;
	struct buffer taken;
};

/* `path` must last until the next call of one of the two below. */
void read_ahead_start(struct read_ahead *ahead, const char *path);
/* That file with no chunk deflated, valid until the next take. Nothing unless all of it is sound
 * chunks. */
struct cursor read_ahead_take(struct read_ahead *ahead);
void read_ahead_deinit(struct read_ahead *ahead);
