/* Reads several rings of samples as one, in the order of time. For one thread at a time. */
#pragma once

#include "base/order.h"
#include "source/event.h"
#include "source/rings/ring.h"
#include "unwind/state.h"

/* What is read stays in its ring, where the event points, until it is released. */
struct ring_record {
	struct event event;
	struct ring_space space;
	struct registers registers; /* those of the event */
};

/* Only the owner of the rings knows the layouts of their records. */
struct record_parser {
	/* For any thread. `registers` is NULL if only the time is wanted. */
	void (*parse)(const void *context, const struct ring *ring, struct cursor record,
	              struct event *ret, struct registers *registers);
	const void *context;
};

/* Set the parser in a zeroed one. */
struct ring_merge {
	struct record_parser parser;
	struct order ready; /* rings, by the time of their next record */
	struct ring *last;  /* of the last record */
};

/* Its records up to the noted head are to be read. */
void ring_merge_add(struct ring_merge *merge, struct ring *ring);
/* Returns false once all are read. A sample's chain of frames lasts only until the next call. */
bool ring_merge_next(struct ring_merge *merge, struct ring_record *ret);
void ring_merge_deinit(struct ring_merge *merge);
