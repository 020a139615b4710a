/* Objects on V8's heap. A word refers to one if its lowest bit is set, and otherwise holds a small
 * integer in its upper half. The collector may move any object between two reads. */
#pragma once

#include "base/hash.h"
#include "lang/vm/vm.h"

/* Indexes into an interpreter's layout. Most come from the v8dbg_ constants in its file. */
enum v8_row {
	TYPE_BYTECODE,
	TYPE_BYTES,
	TYPE_CODE,
	TYPE_SCOPE,
	TYPE_SCRIPT,
	TYPE_SHARED,
	MAP_TYPE,
	FUNCTION_SHARED,
	SHARED_NAME,
	SHARED_SCRIPT,
	SHARED_FLAGS,
	SCRIPT_NAME,
	SCRIPT_SOURCE,
	SCRIPT_LINE_ENDS,
	SCOPE_FIRST_VARIABLE,
	BYTECODE_START,
	STRING_LENGTH,
	STRING_TEXT,
	REQUIRED_ROWS,

	/* These only some releases have. */
	TYPE_INSTRUCTIONS = REQUIRED_ROWS,
	TYPE_TRUSTED_BYTES,
	INSTRUCTIONS_START,
	CODE_START,
	CODE_SIZE,
	BYTECODE_WRAPPER,
	V8_ROWS,
};

#define V8_WORD 8
#define V8_TAG 1
#define V8_PAGE_BYTES (256 * KIB)
#define NO_TYPE UINT16_MAX
#define ARRAY_LENGTH_AT V8_WORD
#define ARRAY_ITEMS_AT (2 * V8_WORD)
/* No constant gives these two. A function's number in its script follows its flags, and a script's
 * id its table of line ends. */
#define NUMBER_AFTER_FLAGS 4
#define ID_AFTER_LINE_ENDS V8_WORD
/* Below its record, a frame has its context, or a small integer if it is not a function's. */
#define CONTEXT_BELOW V8_WORD
#define FUNCTION_BELOW (2 * V8_WORD)

struct v8_heap {
	const uint16_t *at;
	const struct memory *memory;
};

static inline struct v8_heap v8_heap_of(const struct vm_build *build, const struct memory *memory)
{
	return (struct v8_heap){ build->interpreter.layout, memory };
}

static inline bool v8_is_object(uint64_t word)
{
	return word % V8_WORD == V8_TAG;
}

static inline int32_t v8_small_integer(uint64_t word)
{
	return (int32_t)(word >> 32);
}

/* Tells a function's shared info from every other that its isolate has had at any time. The chain
 * taker reads the tag at the sample's moment. */
static inline uint64_t v8_function_key(uint64_t shared, uint64_t tag)
{
	return hash_mix(hash_mix(0, shared), tag) | 1;
}

/* These give 0 or NO_TYPE for what is no object, or cannot be read. */
uint64_t v8_field(struct v8_heap heap, uint64_t object, uint64_t offset);
unsigned v8_type(struct v8_heap heap, uint64_t object);
/* While the collector moves an object, references still lead to its old place, which has the new
 * address in the place of its map. That must not pass for an object of some other type. */
bool v8_is_moving(struct v8_heap heap, uint64_t word);
/* The key of the shared info that is at the address now, or 0. */
uint64_t v8_read_function_key(struct v8_heap heap, uint64_t shared);
/* The content of an array of bytes; empty if it is none, or longer than `most`. */
struct cursor v8_read_bytes(struct v8_heap heap, uint64_t array, size_t most,
                            struct buffer *storage);
/* Gives `take` the string's pieces in turn, as code units of `width` bytes, up to `most` of them.
 * Returns false unless it was a string, and that much of it could be read. */
bool v8_read_string(struct v8_heap heap, uint64_t string, uint64_t most,
                    void (*take)(void *context, struct cursor units, size_t width), void *context);
/* Appends it as UTF-8, or nothing if it is no string. Returns false if it cannot be read now. */
bool v8_put_string(struct v8_heap heap, uint64_t string, struct buffer *out);
