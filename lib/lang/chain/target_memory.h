/* The memory of another process. Nothing in it can be trusted, and it changes between two reads. */
#pragma once

#include "base/buffer.h"

/* The first member of each form. */
struct memory {
	/* All the bytes, or false. */
	bool (*read)(const struct memory *memory, uint64_t address, void *ret, size_t len);
};

/* The bytes, which live in `storage`; or a failed cursor. Cap `len` first. */
static inline struct cursor memory_read(const struct memory *memory, uint64_t address, size_t len,
                                        struct buffer *storage)
{
	storage->len = 0;

	struct cursor bytes = cur_make(buffer_room(storage, len + 1), len);

	if (len && !memory->read(memory, address, storage->bytes, len))
		cur_fail(&bytes);
	return bytes;
}

/* An unsigned integer of 1 to 8 bytes, or 0 if it cannot be read. */
static inline uint64_t memory_uint(const struct memory *memory, uint64_t address, size_t size)
{
	uint8_t bytes[sizeof(uint64_t)];
	struct cursor value =
		cur_make(bytes, memory->read(memory, address, bytes, size) ? size : 0);

	return cur_uint(&value, size);
}

static inline uint64_t memory_word(const struct memory *memory, uint64_t address)
{
	return memory_uint(memory, address, sizeof(uint64_t));
}
