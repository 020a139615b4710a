#include "base/build_id.h"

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
