#include "source/rings/chain_records.h"

#include "base/number.h"

#define WORD sizeof(uint64_t)
/* More than one chain has. Only records that no sample follows pile up. */
#define MAX_HELD_BYTES (256 * KIB)

void chain_records_hold(struct ring *ring)
{
	while (ring_has_next(ring, ring->chain_id)) {
		struct cursor record = ring_peek(ring);
		struct cursor rest = cur_from(record, 2 * WORD + sizeof(uint32_t));

		ring->chain_tid = cur_u32(&rest);
		cur_take(&rest, 3 * WORD + ring->address_bytes); /* the time, the id and the CPU */

		/* The kernel pads the bytes so that they and their 32-bit size fill whole words. */
		struct cursor bytes = cur_slice(&rest, cur_u32(&rest) / WORD * WORD);

		if (ring->chain.len > MAX_HELD_BYTES)
			ring->chain.len = 0;
		buffer_put(&ring->chain, bytes.at, bytes.left);
		ring_pass(ring, record);
	}
}

void chain_records_join(struct ring *ring, struct event *event)
{
	if (event->type == EVENT_SAMPLE && event->tid == ring->chain_tid)
		event->sample.language_chain = buffer_cursor(&ring->chain);
	ring->chain.len = 0;
}
