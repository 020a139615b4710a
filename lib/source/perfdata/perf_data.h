/* Reads perf.data, in its file or pipe form, and gives its records in the order of time. */
#pragma once

#include "base/error.h"
#include "base/order.h"
#include "source/perfdata/perf_data_meta.h"
#include "store/stream.h"

struct perf_record {
	const struct perf_meta_event *source; /* NULL: `bytes` are BTS records */
	struct cursor bytes;
	uint64_t time;
	uint32_t tid; /* these three are for BTS */
	uint32_t cpu;
	bool follows_gap;
};

/* perf writes one CPU's ring after another, and marks the end of each round. A record can be
 * overtaken only by those of the next round, so two rounds are held. Zeroed is empty. */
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

/* perf record -z cuts one zstd stream into records, wherever they fill up. Zeroed is empty. */
struct packed_records {
	struct zstd *zstd;
	struct buffer unpacked; /* what is not yet a whole record */
	uint64_t packed_bytes;
	uint64_t unpacked_bytes;
	uint64_t count; /* of the records that came out */
};

/* Set `name` and the sink of `rounds` in a zeroed one. `meta` is the caller's to release. */
struct perf_data {
	const char *name; /* for messages */
	struct perf_meta meta;
	struct perf_rounds rounds;
	struct packed_records packed;
	/* May be NULL. Called before each pass over a file's records, as `meta` fills. */
	void (*look_ahead)(void *context);
	void *look_ahead_context;
	uint64_t first_time; /* of the records so far; of all of them if it `is_surveyed` */
	uint64_t last_time;
	uint64_t malformed_records;
	const char *excess; /* what it has too many of, or NULL */
	uint64_t excess_limit;
	bool is_cut_short;
	bool is_bomb;
	bool is_surveyed;
	bool has_samples;
	bool has_kernel_samples;
	bool has_stat_counts;
	bool has_other_trace; /* hardware trace data that is not a thread's BTS */
	bool is_truncating;   /* the next BTS data ends at a gap */
	bool is_in_gap;
};

bool perf_data_starts(struct stream *stream);
/* Past the limit, reading stops and fails. */
void perf_data_limit(struct perf_data *data, uint64_t count, uint64_t limit, const char *what);
/* A file that is cut short or damaged gives what comes before, and is no failure. */
int perf_data_read(struct perf_data *data, struct stream *stream, struct error *err);
