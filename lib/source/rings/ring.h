/* One ring that the kernel writes records to. For one thread at a time, except that another may
 * release what this one has passed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/vec.h"
#include "system/perf_abi.h"

struct ring {
	int fd; /* the event that owns it */
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size;
	uint64_t head; /* as last noted */
	uint64_t tail;
	size_t address_bytes;      /* before the id of each sample: a word with --memory, else 0 */
	size_t stack_bytes;        /* the size of a sample's copy of the stack; 0 if unknown */
	size_t bytes_after_stack;  /* they begin with the size that is in use */
	struct buffer wrapped;     /* a record that crosses the end, in one piece */
	uint64_t wakeup_id;        /* see wakeups.h; or 0 */
	_Atomic uint64_t chain_id; /* these three are for chain_records.h; the id is 0 without it */
	uint32_t chain_tid;
	struct buffer chain;
};

typedef VEC(struct ring) ring_list;

/* All of a ring up to the end of a record. */
struct ring_space {
	struct perf_event_mmap_page *control;
	uint64_t end;
};

/* Takes the descriptor. `size` is a power of two, of whole pages. Sets errno on failure. */
int ring_init(struct ring *ring, int fd, size_t size);
void ring_deinit(struct ring *ring);
/* Sends another event's records to a ring, and starts that event. Sets errno on failure. */
int ring_connect(int ring_fd, int event_fd);
/* Records written after this stay unseen until the next call. */
void ring_note_head(struct ring *ring);
/* The next record, or an empty cursor. It stays valid until it is released. */
struct cursor ring_peek(struct ring *ring);
/* If the next record is one of a sampler's samples, gives its time at less cost than a peek. */
bool ring_peek_sample_time(const struct ring *ring, uint64_t *ret);
/* Of the event whose sample comes next; 0 if the next record is no sample. */
uint64_t ring_next_id(const struct ring *ring);
/* Whether the next record is a sample of the event with this id. 0 is no event's. */
bool ring_has_next(const struct ring *ring, uint64_t id);
/* Starts to fetch the next record, which another CPU wrote, into this one's cache. */
void ring_prefetch(const struct ring *ring);
/* Goes on to the next record. The kernel must still leave this one alone. */
struct ring_space ring_pass(struct ring *ring, struct cursor record);
/* Gives the space back to the kernel. */
void ring_release(struct ring_space space);
/* Both at once. With an empty record, it releases all that has been passed. */
void ring_consume(struct ring *ring, struct cursor record);
