#include "source/rings/ring.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/number.h"

#define WORD sizeof(uint64_t)
/* After the header, the address and the task. */
#define SAMPLE_TIME_AT (3 * WORD)
#define SAMPLE_ID_AT (4 * WORD)
#define PREFETCHED_BYTES (8 * KIB)

int ring_init(struct ring *ring, int fd, size_t size)
{
	size_t page = (size_t)getpagesize();
	void *memory = mmap(NULL, page + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (memory == MAP_FAILED) {
		close_fd(&fd);
		return -1;
	}
	*ring = (struct ring){
		.fd = fd, .control = memory, .data = (uint8_t *)memory + page, .size = size
	};
	return 0;
}

void ring_deinit(struct ring *ring)
{
	munmap(ring->control, (size_t)getpagesize() + ring->size);
	close_fd(&ring->fd);
	buffer_deinit(&ring->wrapped);
	buffer_deinit(&ring->chain);
}

int ring_connect(int ring_fd, int event_fd)
{
	if (ioctl(event_fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) < 0)
		return -1;
	return ioctl(event_fd, PERF_EVENT_IOC_ENABLE, 0);
}

void ring_note_head(struct ring *ring)
{
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static const uint8_t *unread_at(const struct ring *ring, size_t offset)
{
	return ring->data + ((ring->tail + offset) & (ring->size - 1));
}

/* Records are multiples of 8 bytes long, so neither a word nor a header crosses the end. */
static uint64_t word_at(const struct ring *ring, size_t offset)
{
	return *(const uint64_t *)unread_at(ring, offset);
}

static const struct perf_event_header *next_header(const struct ring *ring)
{
	return (const struct perf_event_header *)unread_at(ring, 0);
}

bool ring_peek_sample_time(const struct ring *ring, uint64_t *ret)
{
	const struct perf_event_header *header = next_header(ring);

	if (ring->head - ring->tail < SAMPLE_TIME_AT + WORD || header->type != PERF_RECORD_SAMPLE)
		return false;
	*ret = word_at(ring, SAMPLE_TIME_AT);
	__builtin_prefetch(unread_at(ring, header->size - ring->bytes_after_stack));
	__builtin_prefetch(unread_at(ring, header->size));
	return true;
}

uint64_t ring_next_id(const struct ring *ring)
{
	size_t at = SAMPLE_ID_AT + ring->address_bytes;

	if (ring->head - ring->tail < at + WORD || next_header(ring)->type != PERF_RECORD_SAMPLE)
		return 0;
	return word_at(ring, at);
}

bool ring_has_next(const struct ring *ring, uint64_t id)
{
	return id && ring_next_id(ring) == id;
}

/* The length of the next record's start, up to where its copy of the stack is left unfilled. */
static size_t filled_len(const struct ring *ring, size_t len)
{
	size_t stack_at = len - ring->bytes_after_stack - ring->stack_bytes;

	if (!ring->stack_bytes || stack_at > len || next_header(ring)->type != PERF_RECORD_SAMPLE ||
	    word_at(ring, stack_at - WORD) != ring->stack_bytes ||
	    ring_has_next(ring, ring->chain_id) || ring_has_next(ring, ring->wakeup_id))
		return len;
	return stack_at + min_u64(word_at(ring, stack_at + ring->stack_bytes), ring->stack_bytes);
}

void ring_prefetch(const struct ring *ring)
{
	size_t len = min_u64(filled_len(ring, next_header(ring)->size), PREFETCHED_BYTES);

	for (size_t offset = 0; offset < len; offset += CACHE_LINE_BYTES)
		__builtin_prefetch(unread_at(ring, offset), 0, 2);
}

static void copy_out(const struct ring *ring, size_t from, size_t to, uint8_t *record)
{
	const uint8_t *start = unread_at(ring, from);
	size_t before_end = min_u64(to - from, (size_t)(ring->data + ring->size - start));

	memcpy(record + from, start, before_end);
	memcpy(record + from + before_end, ring->data, to - from - before_end);
}

static struct cursor unwrap(struct ring *ring, size_t len)
{
	uint8_t *record = buffer_room(&ring->wrapped, len);
	size_t filled = filled_len(ring, len);

	copy_out(ring, 0, filled, record);
	if (filled < len)
		copy_out(ring, len - ring->bytes_after_stack, len, record);
	return cur_make(record, len);
}

struct cursor ring_peek(struct ring *ring)
{
	size_t at = ring->tail & (ring->size - 1);
	size_t before_end = ring->size - at;
	uint64_t unread = ring->head - ring->tail;

	if (!unread)
		return cur_make(NULL, 0);

	size_t len = next_header(ring)->size;

	if (len < sizeof(struct perf_event_header) || len > unread || len > ring->size) {
		ring->tail = ring->head;
		return cur_make(NULL, 0);
	}
	return len <= before_end ? cur_make(ring->data + at, len) : unwrap(ring, len);
}

struct ring_space ring_pass(struct ring *ring, struct cursor record)
{
	ring->tail += record.left;
	return (struct ring_space){ ring->control, ring->tail };
}

void ring_release(struct ring_space space)
{
	__atomic_store_n(&space.control->data_tail, space.end, __ATOMIC_RELEASE);
}

void ring_consume(struct ring *ring, struct cursor record)
{
	ring_release(ring_pass(ring, record));
}
