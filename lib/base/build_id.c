#include "base/build_id.h"

#define GO_ID_PARTS 4
#define GO_PART_LEN 20
#define GO_KEY_BYTES 20

struct build_id build_id_of_bytes(struct cursor bytes)
{
	struct build_id id = { 0 };

	if (bytes.left > BUILD_ID_MAX)
		return id;
	while (bytes.left)
		id.bytes[id.len++] = cur_u8(&bytes);
	return id;
}

struct build_id build_id_of_text(const char *hex)
{
	struct cursor text = cur_of_text(hex);
	struct build_id id = { 0 };

	while (text.left) {
		struct cursor pair = cur_slice(&text, 2);
		uint8_t byte = (uint8_t)cur_number(&pair, 16);

		if (pair.failed || pair.left || id.len == BUILD_ID_MAX)
			return (struct build_id){ 0 };
		id.bytes[id.len++] = byte;
	}
	return id;
}

/* Appends the bytes of one part, which is in the base 64 of URLs. */
static bool decode_go_part(struct cursor part, struct build_id *id)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
	uint32_t bits = 0;
	unsigned count = 0;

	if (part.left != GO_PART_LEN)
		return false;
	while (part.left) {
		const char *digit = memchr(digits, cur_u8(&part), sizeof(digits) - 1);

		if (!digit)
			return false;
		bits = bits << 6 | (uint32_t)(digit - digits);
		count += 6;
		if (count >= 8) {
			count -= 8;
			id->bytes[id->len++] = (uint8_t)(bits >> count);
		}
	}
	return true;
}

/* The id is four hashes with slashes between them. The last, of the linked file, is kept whole. */
struct build_id build_id_of_go(struct cursor text)
{
	struct build_id all = { 0 };

	if (text.left != GO_ID_LEN)
		return all;
	for (int i = 0; i < GO_ID_PARTS; i++) {
		if (!decode_go_part(cur_until(&text, '/'), &all))
			return (struct build_id){ 0 };
	}
	return build_id_of_bytes(cur_make(all.bytes + all.len - GO_KEY_BYTES, GO_KEY_BYTES));
}

struct build_id build_id_of_any_text(const char *text)
{
	return strchr(text, '/') ? build_id_of_go(cur_of_text(text)) : build_id_of_text(text);
}

const char *build_id_text(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE])
{
	static const char digits[] = "0123456789abcdef";
	char *out = text;

	for (size_t i = 0; i < id->len; i++) {
		*out++ = digits[id->bytes[i] >> 4];
		*out++ = digits[id->bytes[i] & 0xf];
	}
	*out = '\0';
	return text;
}

bool build_id_matches(const struct build_id *a, const struct build_id *b)
{
	return a->len && a->len == b->len && memcmp(a->bytes, b->bytes, a->len) == 0;
}
