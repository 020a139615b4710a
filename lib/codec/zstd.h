/* Unpacks zstd (RFC 8878) without dictionaries, one block at a time. The input may come in pieces
 * of any size, and need not end. A decoder holds at most one and a half windows, and 2 MiB. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/* What the highest level uses, and the most that the zstd tool accepts unless it is told to. */
#define ZSTD_MAX_WINDOW_BYTES (128U << 20)

struct zstd;

struct zstd *zstd_create(void);
/* Takes NULL. */
void zstd_destroy(struct zstd *zstd);

/* Takes bytes from `in` up to the end of a block. Returns 1 with the block's content, which has 0
 * to 128 KiB and is valid until the next call; 0 if all of `in` is taken and more is needed; or -1,
 * after which the decoder can only be destroyed. Four bytes can stand for a whole block, so the
 * caller limits the total. A frame's checksum is verified by the call after its last block. */
int zstd_next(struct zstd *zstd, struct cursor *in, struct cursor *ret, struct error *err);

/* Where the input stops, once zstd_next has returned 0. A whole file stops between frames. A writer
 * that flushes its frame and never ends it, as perf does, stops between blocks. */
enum zstd_place {
	ZSTD_BETWEEN_FRAMES,
	ZSTD_BETWEEN_BLOCKS,
	ZSTD_CUT_SHORT
};
enum zstd_place zstd_place(const struct zstd *zstd);
