/* The content of a GNU build-id note. Bytes past len are zero, so ids compare as bytes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cursor.h"

#define BUILD_ID_MAX 63
#define BUILD_ID_TEXT_SIZE (2 * BUILD_ID_MAX + 1)
#define GO_ID_LEN 83

struct build_id {
	uint8_t len; /* 0: there is none */
	uint8_t bytes[BUILD_ID_MAX];
};

/* Both give no id for input that is too long or not hexadecimal. */
struct build_id build_id_of_bytes(struct cursor bytes);
struct build_id build_id_of_text(const char *hex);
/* Go's own build id as 20 bytes, which is the most that perf bears in a cache that it shares. No id
 * unless the go command computed it: one that was set by hand, such as Bazel's "redacted", is the
 * same for many programs. */
struct build_id build_id_of_go(struct cursor text);
/* Of either kind of text, as users see it. */
struct build_id build_id_of_any_text(const char *text);
/* Writes lower-case hex, and returns `text`. */
const char *build_id_text(const struct build_id *id, char text[BUILD_ID_TEXT_SIZE]);
/* Two absent ids do not match. */
bool build_id_matches(const struct build_id *a, const struct build_id *b);
