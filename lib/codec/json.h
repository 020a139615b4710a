/* Reads JSON in place, without building a tree, so only what is asked for is ever copied.
 * A value is a cursor over its text. One that is missing or malformed is a failed cursor, which
 * every function accepts, so a chain of look-ups needs one check, at its end. */
#pragma once

#include "base/cursor.h"

#define JSON_MAX_DEPTH 64

/* Checks a whole document and gives its value. For JSON inside a string, pass json_string's
 * result. Bytes above ASCII are passed on unchecked. */
struct cursor json_parse(struct cursor text);
/* The value of an object's first member of that name. */
struct cursor json_member(struct cursor object, const char *name);
/* Starts a walk over an array. Anything else has no items. */
struct cursor json_items(struct cursor array);
bool json_next(struct cursor *items, struct cursor *ret);
/* A string's content, which the caller frees. NULL for another type, or if it holds a NUL. */
char *json_string(struct cursor value);
bool json_is_string(struct cursor value, const char *text);
/* A number that is written with digits alone, or 0. */
uint64_t json_uint(struct cursor value);
