#include "lang/chain/chain.h"

#include "base/hash.h"

#define WORD sizeof(uint64_t)
#define PREFETCHED_BYTES (8 * KIB)
/* Python keeps a byte of a file name that is not UTF-8 as this plus the byte. */
#define ESCAPED_BYTES 0xdc00

struct decoder {
	struct frame_chain *chain;
	struct chain_text texts[TEXT_SLOTS];
	uint64_t hashes[TEXT_SLOTS];
	uint64_t digest_of_texts;
};

static size_t padding_of(size_t len)
{
	return -len % WORD;
}

void chain_put_item(struct buffer *out, struct chain_item item, const void *bytes)
{
	buffer_put(out, &item, sizeof(item));
	buffer_put(out, bytes, item.len);
	buffer_put_uint(out, 0, padding_of(item.len));
}

static void begin(struct decoder *decoder, struct cursor content)
{
	struct frame_chain *chain = decoder->chain;

	*decoder = (struct decoder){ .chain = chain };
	chain->kernel_ids = cur_u64(&content);
	chain->instance = cur_u64(&content);
	chain->end = CHAIN_BROKEN;
	chain->frames.len = 0;
}

static void take_text(struct decoder *decoder, struct chain_item item, struct cursor content)
{
	if (item.detail >= TEXT_SLOTS)
		return;
	decoder->texts[item.detail] = (struct chain_text){ content, item.width };
	decoder->hashes[item.detail] = hash_seeded(item.width, content.at, content.left);
	decoder->digest_of_texts = hash_bytes(decoder->hashes, sizeof(decoder->hashes));
}

static void take_frame(struct decoder *decoder, struct cursor content)
{
	struct frame_chain *chain = decoder->chain;

	if (chain->frames.len == chain->frames.cap)
		vec_reserve(&chain->frames, chain->frames.len + 1);

	struct chain_frame *frame = &chain->frames.items[chain->frames.len++];
	static const uint64_t none[KEPT_VARIABLES];
	const void *kept = cur_take(&content, sizeof(frame->kept));

	copy_item(frame->kept, kept ? kept : none, sizeof(frame->kept));
	frame->digest = hash_mix(hash_mix(decoder->digest_of_texts, frame->kept[VAR_CODE]),
	                         frame->kept[VAR_TAG]);
	for (size_t slot = 0; slot < TEXT_SLOTS; slot++)
		frame->texts[slot] = decoder->texts[slot];
}

/* A chain that runs in a circle is cut off like a deep one, and so ends inside the circle. */
static bool is_circle(const struct frame_chain *chain)
{
	const struct chain_frame *frames = chain->frames.items;

	for (size_t i = 0; i + 1 < chain->frames.len; i++) {
		if (frames[i].kept[VAR_ADDRESS] == frames[chain->frames.len - 1].kept[VAR_ADDRESS])
			return true;
	}
	return !chain->frames.len;
}

void chain_decode(struct cursor bytes, struct frame_chain *ret)
{
	struct decoder decoder = { .chain = ret };

	begin(&decoder, cur_make(NULL, 0));
	/* Another CPU wrote it. */
	prefetch_bytes(bytes.at, min_u64(bytes.left, PREFETCHED_BYTES));
	while (bytes.left) {
		struct chain_item item;

		item.kind = cur_u8(&bytes);
		item.detail = cur_u8(&bytes);
		item.width = cur_u16(&bytes);
		item.len = cur_u32(&bytes);

		struct cursor content = cur_slice(&bytes, item.len);

		cur_take(&bytes, padding_of(item.len));
		if (item.kind == ITEM_BEGIN)
			begin(&decoder, content);
		else if (item.kind == ITEM_TEXT)
			take_text(&decoder, item, content);
		else if (item.kind == ITEM_FRAME)
			take_frame(&decoder, content);
		ret->end = item.kind == ITEM_END && !bytes.failed ? item.detail : CHAIN_BROKEN;
	}
	if (ret->end == CHAIN_WHOLE || (ret->end == CHAIN_TOO_DEEP && !is_circle(ret)))
		return;
	ret->end = CHAIN_BROKEN;
	ret->frames.len = 0;
}

void chain_text_put(struct chain_text text, struct buffer *out)
{
	for (uint64_t point; (point = cur_uint(&text.bytes, max_u64(text.width, 1)));) {
		if (!text.width || (point >= ESCAPED_BYTES + 0x80 && point <= ESCAPED_BYTES + 0xff))
			buffer_put_byte(out, (uint8_t)point);
		else
			buffer_put_utf8(out, (uint32_t)point);
	}
}
