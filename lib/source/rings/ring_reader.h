/* Reads a round's records from all rings of samples, in the order of time. On a large machine it
 * shares the rings out among walkers: threads that parse the records and walk the stacks, ahead of
 * the main thread. Every function here is for the main thread. */
#pragma once

#include "machine/pool.h"
#include "source/rings/ring_merge.h"
#include "source/source.h"

/* Set the parser of `merge` in a zeroed one. */
struct ring_reader {
	struct ring_merge merge; /* these two serve if there are no walkers */
	struct ring_record record;
	struct pool *pool;
	struct walk_ahead ahead;
	struct ring_share *shares; /* one for each walker */
	size_t share_count;
};

/* If it cannot start the threads, it does without. */
void ring_reader_start_walkers(struct ring_reader *reader, size_t count);
/* Begins a round, which ends at the rings' present heads. `ahead` is for the walkers. */
void ring_reader_begin(struct ring_reader *reader, ring_list *rings, struct walk_ahead ahead);
/* Valid until the next call. After NULL, the round is over and the walkers rest. */
struct ring_record *ring_reader_next(struct ring_reader *reader);
/* The threads stay, idle, as those of every pool do. */
void ring_reader_deinit(struct ring_reader *reader);
