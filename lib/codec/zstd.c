/* A stream is a series of frames, and a frame is a header, blocks, and perhaps a checksum. Each
 * part tells the length of the next. So the decoder gathers that many bytes, however they come,
 * and only ever parses a whole part. */
#include "codec/zstd.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/number.h"
#include "codec/zstd_block.h"
#include "codec/zstd_checksum.h"

#define FRAME_MAGIC 0xfd2fb528
#define SKIPPABLE_MAGIC 0x184d2a50 /* with any low four bits */
#define WORD_BYTES 4
#define BLOCK_HEADER_BYTES 3

#define HAS_CHECKSUM 0x04
#define RESERVED_FLAG 0x08
#define SINGLE_SEGMENT 0x20 /* the window is as large as the content */

enum part {
	MAGIC,
	SKIPPED_SIZE,
	SKIPPED,
	FLAGS,
	FRAME_HEADER,
	BLOCK_HEADER,
	BLOCK,
	CHECKSUM
};
enum block_type {
	BLOCK_RAW,
	BLOCK_RLE,
	BLOCK_COMPRESSED,
	BLOCK_RESERVED
};

struct zstd {
	enum part part; /* the one that comes next */
	size_t part_len;
	struct buffer gathered;

	uint8_t flags;
	uint64_t window;
	uint64_t stated_size;
	uint64_t size;         /* of the frame's content so far */
	struct buffer history; /* the end of that content: at least a window of it */
	struct zstd_checksum checksum;

	enum block_type block_type;
	size_t block_size;
	bool is_last_block;
	struct zstd_blocks blocks;
};

static int expect(struct zstd *zstd, enum part part, size_t len)
{
	zstd->part = part;
	zstd->part_len = len;
	return 0;
}

struct zstd *zstd_create(void)
{
	struct zstd *zstd = xcalloc(1, sizeof(*zstd));

	expect(zstd, MAGIC, WORD_BYTES);
	return zstd;
}

void zstd_destroy(struct zstd *zstd)
{
	if (!zstd)
		return;
	buffer_deinit(&zstd->gathered);
	buffer_deinit(&zstd->history);
	free(zstd);
}

static int damaged(struct error *err)
{
	return err_set(err, 0, "its zstd data is damaged");
}

static int take_magic(struct zstd *zstd, uint32_t magic, struct error *err)
{
	if (magic == FRAME_MAGIC)
		return expect(zstd, FLAGS, 1);
	if ((magic & ~0xfU) == SKIPPABLE_MAGIC)
		return expect(zstd, SKIPPED_SIZE, WORD_BYTES);
	return err_set(err, 0, "it is not in the zstd format");
}

static size_t dictionary_id_width(uint8_t flags)
{
	return (1U << (flags & 3)) / 2;
}

static size_t stated_size_width(uint8_t flags)
{
	return flags >> 6 || flags & SINGLE_SEGMENT ? 1U << (flags >> 6) : 0;
}

static int take_flags(struct zstd *zstd, uint8_t flags, struct error *err)
{
	if (flags & RESERVED_FLAG)
		return damaged(err);
	zstd->flags = flags;
	return expect(zstd, FRAME_HEADER,
	              !(flags & SINGLE_SEGMENT) + dictionary_id_width(flags) +
	                      stated_size_width(flags));
}

/* A power of two from 1 KiB on, and some eighths of it. */
static uint64_t window_of(uint8_t descriptor)
{
	return (KIB << (descriptor >> 3)) / 8 * (8 + (descriptor & 7));
}

static int take_frame_header(struct zstd *zstd, struct cursor header, struct error *err)
{
	size_t width = stated_size_width(zstd->flags);
	uint64_t window = zstd->flags & SINGLE_SEGMENT ? 0 : window_of(cur_u8(&header));

	if (cur_uint(&header, dictionary_id_width(zstd->flags)))
		return err_set(err, 0, "it needs a zstd dictionary");
	/* Two bytes count from where one byte ends. */
	zstd->stated_size = cur_uint(&header, width) + (width == 2 ? 256 : 0);
	zstd->window = window ? window : zstd->stated_size;
	if (zstd->window > ZSTD_MAX_WINDOW_BYTES)
		return err_set(err, 0, "its zstd window is larger than %llu MiB",
		               ZSTD_MAX_WINDOW_BYTES / MIB);
	zstd->size = 0;
	zstd->history.len = 0;
	zstd_checksum_init(&zstd->checksum);
	zstd_blocks_init(&zstd->blocks);
	return expect(zstd, BLOCK_HEADER, BLOCK_HEADER_BYTES);
}

static int take_block_header(struct zstd *zstd, uint32_t header, struct error *err)
{
	zstd->is_last_block = header & 1;
	zstd->block_type = header >> 1 & 3;
	zstd->block_size = header >> 3;
	if (zstd->block_type == BLOCK_RESERVED || zstd->block_size > ZSTD_MAX_BLOCK_BYTES)
		return damaged(err);
	return expect(zstd, BLOCK, zstd->block_type == BLOCK_RLE ? 1 : zstd->block_size);
}

/* Moving the window takes time, so the history may first grow well past it. */
static void forget_old_history(struct buffer *history, size_t window)
{
	if (history->len < window + window / 2 + MIB)
		return;
	memmove(history->bytes, history->bytes + history->len - window, window);
	history->len = window;
}

/* Returns the length of the content, which it puts behind the history, or -1. */
static long unpack_block(struct zstd *zstd, struct cursor block, uint8_t *out)
{
	if (zstd->block_type == BLOCK_COMPRESSED)
		return zstd_block_decode(&zstd->blocks, block, out, zstd->history.len);
	if (zstd->block_type == BLOCK_RLE)
		memset(out, cur_u8(&block), zstd->block_size);
	else if (block.left)
		memcpy(out, block.at, block.left);
	return (long)zstd->block_size;
}

static int take_block(struct zstd *zstd, struct cursor block, struct cursor *ret, struct error *err)
{
	forget_old_history(&zstd->history, zstd->window);

	uint8_t *out = buffer_room(&zstd->history, ZSTD_MAX_BLOCK_BYTES + ZSTD_SPARE_BYTES);
	long len = unpack_block(zstd, block, out);

	if (len < 0 || (uint64_t)len > zstd->window)
		return damaged(err);
	*ret = cur_make(out, len);
	zstd->history.len += len;
	zstd->size += len;
	if (zstd->flags & HAS_CHECKSUM)
		zstd_checksum_add(&zstd->checksum, *ret);
	if (!zstd->is_last_block)
		expect(zstd, BLOCK_HEADER, BLOCK_HEADER_BYTES);
	else if (stated_size_width(zstd->flags) && zstd->size != zstd->stated_size)
		return damaged(err);
	else
		expect(zstd, zstd->flags & HAS_CHECKSUM ? CHECKSUM : MAGIC, WORD_BYTES);
	return 1;
}

static int take_part(struct zstd *zstd, struct cursor part, struct cursor *ret, struct error *err)
{
	switch (zstd->part) {
	case MAGIC:
		return take_magic(zstd, cur_u32(&part), err);
	case SKIPPED_SIZE:
		return expect(zstd, SKIPPED, cur_u32(&part));
	case FLAGS:
		return take_flags(zstd, cur_u8(&part), err);
	case FRAME_HEADER:
		return take_frame_header(zstd, part, err);
	case BLOCK_HEADER:
		return take_block_header(zstd, cur_uint(&part, BLOCK_HEADER_BYTES), err);
	case BLOCK:
		return take_block(zstd, part, ret, err);
	case CHECKSUM:
		if (cur_u32(&part) != zstd_checksum_value(&zstd->checksum))
			return err_set(err, 0, "its zstd data fails its checksum");
		break;
	case SKIPPED:
		break;
	}
	return expect(zstd, MAGIC, WORD_BYTES);
}

/* Returns whether the next part is whole. Skipped bytes are only counted. */
static bool gather(struct zstd *zstd, struct cursor *in)
{
	struct cursor piece = cur_slice(in, min_u64(in->left, zstd->part_len - zstd->gathered.len));

	if (zstd->part == SKIPPED)
		zstd->part_len -= piece.left;
	else
		buffer_put(&zstd->gathered, piece.at, piece.left);
	return zstd->gathered.len == zstd->part_len;
}

int zstd_next(struct zstd *zstd, struct cursor *in, struct cursor *ret, struct error *err)
{
	int status = 0;

	while (!status && gather(zstd, in)) {
		status = take_part(zstd, buffer_cursor(&zstd->gathered), ret, err);
		zstd->gathered.len = 0;
	}
	return status;
}

enum zstd_place zstd_place(const struct zstd *zstd)
{
	if (zstd->gathered.len)
		return ZSTD_CUT_SHORT;
	if (zstd->part == MAGIC)
		return ZSTD_BETWEEN_FRAMES;
	return zstd->part == BLOCK_HEADER ? ZSTD_BETWEEN_BLOCKS : ZSTD_CUT_SHORT;
}
