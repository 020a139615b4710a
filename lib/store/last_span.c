#include "store/last_span.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "store/chunk.h"
#include "store/schema.h"

/* The last second of a small machine fits the first, and that of a large one the last. */
#define FIRST_TAIL_BYTES (16 * KIB)
#define LAST_TAIL_BYTES MIB
#define TAIL_GROWTH 8
#define END_TIME_COLUMN 2

static uint64_t end_of_only_span(struct cursor payload)
{
	if (cur_uleb(&payload) != schema[TABLE_SPAN].number || cur_uleb(&payload) != 1)
		return 0;
	while (payload.left) {
		uint64_t column = cur_uleb(&payload);
		uint64_t coding = cur_uleb(&payload);
		struct cursor value = cur_slice(&payload, cur_uleb(&payload));
		uint64_t code = cur_uleb(&value);

		if (column == END_TIME_COLUMN)
			return coding == CODING_DELTA ? zigzag_decode(code) : code;
	}
	return 0;
}

/* The tail starts inside some chunk, so the next one is searched for. Its checksum proves it. */
uint64_t last_span_end(struct cursor tail)
{
	struct chunk_unpacker unpacker = { 0 };
	uint64_t end = 0;

	while (tail.left) {
		struct chunk_header header;
		struct cursor payload;

		if (chunk_parse_header(tail, &header) && header.type == CHUNK_ROWS &&
		    header.payload_len < sizeof(struct span_row) * 2 &&
		    chunk_unpack(&unpacker, &header, tail, &payload))
			end = max_u64(end, end_of_only_span(payload));
		tail = cur_from(tail, chunk_distance_to_candidate(tail));
	}
	chunk_unpacker_deinit(&unpacker);
	return end;
}

uint64_t last_span_end_in_file(const char *path, uint64_t size)
{
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	uint64_t end = 0;

	for (uint64_t most = FIRST_TAIL_BYTES; !end && most <= LAST_TAIL_BYTES;
	     most *= TAIL_GROWTH) {
		uint64_t len = min_u64(most, size);
		auto_free uint8_t *tail = xmalloc(len);

		if (pread_all(fd, tail, len, size - len) == 0)
			end = last_span_end(cur_make(tail, len));
		if (len == size)
			break;
	}
	return end;
}
