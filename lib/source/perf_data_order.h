/* perf writes one CPU's ring after another, and marks the end of each round. A record can be
 * overtaken only by those of the next round, so two rounds are held. Zeroed is empty. */
#pragma once

#include "event/order.h"
#include "source/perf_data_meta.h"

struct perf_record {
	const struct perf_meta_event *source; /* NULL: `bytes` are BTS records of `event.tid` */
	struct event event;
	uint16_t misc;
	bool follows_gap; /* for BTS */
	struct cursor bytes;
};

struct perf_rounds {
	void (*sink)(void *context, struct perf_record *record);
	void *context;
	struct order waiting;
	uint8_t *current; /* this round's records, and those of the one before */
	uint8_t *former;
	size_t used;
	uint64_t newest_time;
	uint64_t settled_time; /* the newest of the former round */
};

/* Copies the record, whose bytes must be 64 KiB at most. */
void perf_rounds_add(struct perf_rounds *rounds, const struct perf_record *record);
/* Gives the sink what nothing can overtake any more. */
void perf_rounds_end(struct perf_rounds *rounds);
/* Gives it all the rest. */
void perf_rounds_finish(struct perf_rounds *rounds);
