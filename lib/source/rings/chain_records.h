/* The records that prof's BPF program writes into a ring of samples, by an event of their own. They
 * lie directly before the sample that the program ran for, so they are joined to it here, before
 * the rings are merged by time. */
#pragma once

#include "source/event.h"
#include "source/rings/ring.h"

/* The same first fields as every sample has. A record of lost samples may be written by this event
 * too, and so it must end like theirs. */
#define CHAIN_SAMPLE_TYPE(layout)                                                                  \
	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_CPU |  \
	 PERF_SAMPLE_RAW | ((layout).sample_type & PERF_SAMPLE_ADDR))

/* Passes those that come next, and holds their bytes. */
void chain_records_hold(struct ring *ring);
/* Call it for every other record. A sample of the same thread borrows the bytes until the next
 * hold; anything else in between, such as a loss, voids them. */
void chain_records_join(struct ring *ring, struct event *event);
