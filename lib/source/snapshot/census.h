/* Takes one sample of each thread of the targets, without perf events.
 *
 * What a thread's reading must hold shows only when it is walked: other registers, a deeper stack,
 * an interpreter's chain. So each is first read in the way that costs it least. That reading is
 * tried on the pipeline's stages without being written, and taken again with what it lacked.
 *
 *   QUEUED --> BUSY (a job) --> HELD --> the owner sends it --> DONE
 *      ^---------^---------------'
 *
 * Main thread only. */
#pragma once

#include "pipeline/samples.h"
#include "source/perf/sampler.h"
#include "source/snapshot/thread_reader.h"

enum subject_state {
	SUBJECT_QUEUED,
	SUBJECT_BUSY,
	SUBJECT_HELD,
	SUBJECT_DONE,
};

struct subject {
	struct link link; /* in the census's queue, or among its held ones */
	enum subject_state state;
	struct thread_request request;
	struct thread_reading reading;
	size_t reserved_bytes;
	unsigned vm_retries;
	bool sought_frame_pointer; /* these two are about this reading */
	bool has_found_frame_pointer;
	bool was_stopped;
};

/* Set the first four in a zeroed one. It must not move. */
struct census {
	struct samples *samples;
	const struct sampler_options *options;
	void (*read)(struct machine *, const struct thread_request *, struct thread_reading *);
	/* Without it, only sleeping threads are read, and their chains are left to the waits. */
	bool may_stop;
	uint32_t kind; /* the owner's to set */

	struct map subjects; /* by tid */
	struct list queue;
	struct list held;
	size_t reserved_bytes;
	size_t unfinished;
	uint64_t longest_stop_ns;
	struct map kernel_pcs;
	struct buffer kernel_chain; /* of the last event */
};

/* Starts to read the targets' threads, once their processes are scanned. */
int census_start(struct census *census, struct error *err);
/* Once in each round, for each held subject. Returns whether its reading is final. If not, the
 * subject may have left the list. */
bool census_try(struct census *census, struct subject *subject);
/* The sample of a held subject. It borrows from that, and from the census until the next call. */
struct event census_event(struct census *census, const struct subject *subject);
/* In any state. A job that still runs is ignored. */
void census_dismiss(struct census *census, struct subject *subject);
/* It must have no job. */
void census_deinit(struct census *census);

#define census_each_held(subject, census)                                                          \
	for (struct subject *subject = (struct subject *)(census)->held.first, *following;         \
	     (subject) && (following = (struct subject *)(subject)->link.next, true);              \
	     (subject) = following)
