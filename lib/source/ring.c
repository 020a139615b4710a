#include "source/ring.h"

#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"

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
}

void ring_note_head(struct ring *ring)
{
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

static void advance(struct ring *ring, uint64_t len)
{
	ring->tail += len;
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}

struct cursor ring_peek(struct ring *ring)
{
	size_t at = ring->tail & (ring->size - 1);
	size_t before_end = ring->size - at;
	uint64_t unread = ring->head - ring->tail;

	if (!unread)
		return cur_make(NULL, 0);

	/* Records are multiples of 8 bytes long, so a header never crosses the end. */
	struct cursor header = cur_from(cur_make(ring->data + at, before_end),
	                                offsetof(struct perf_event_header, size));
	size_t len = cur_u16(&header);

	if (len < sizeof(struct perf_event_header) || len > unread || len > ring->size) {
		advance(ring, unread);
		return cur_make(NULL, 0);
	}
	if (len <= before_end)
		return cur_make(ring->data + at, len);
	ring->wrapped.len = 0;
	buffer_put(&ring->wrapped, ring->data + at, before_end);
	buffer_put(&ring->wrapped, ring->data, len - before_end);
	return buffer_cursor(&ring->wrapped);
}

void ring_consume(struct ring *ring, struct cursor record)
{
	advance(ring, record.left);
}
