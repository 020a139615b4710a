/* Where no tracepoint tells when a thread was woken, its schedstat tells how long it has queued for
 * a CPU in all. The kernel adds to that sum as the thread gets the CPU. So what it grew by between
 * two looks, less the preempted waits that ended between them, was spent at the ends of the sleeps
 * that ended between them. That total is measured. How it divides among those sleeps is not known,
 * and each is given the same time, as far as it is long enough.
 *
 * A sleep is therefore held back until the next look. A part of one that goes on is written once
 * its thread is seen to be still asleep, or known to have been runnable throughout. Whatever no
 * look can settle is divided as the thread's last sleeps were. */
#pragma once

#include "pipeline/samples.h"

struct wake_estimates {
	struct samples *samples;
	struct map by_tid;
	size_t held_bytes;
	uint64_t looked_at;
	uint64_t losses;    /* the owner counts them: after one, a sum has grown by unseen waits */
	unsigned looks;     /* that are under way */
	bool has_last_look; /* among those */
	bool has_new_threads;
	bool has_unused_looks;
};

/* The thread has left the CPU. */
void wake_estimates_begin(struct wake_estimates *estimates, uint32_t tid, uint64_t time);
/* Writes the next part of its wait, now or later. */
void wake_estimates_add(struct wake_estimates *estimates, struct bound_sample *part);
/* It runs again. */
void wake_estimates_end(struct wake_estimates *estimates, uint32_t tid, uint64_t time);
/* Writes all that is held of a thread that has exited. */
void wake_estimates_forget(struct wake_estimates *estimates, uint32_t tid);
void wake_estimates_end_round(struct wake_estimates *estimates, uint64_t told_until);
/* After the last jobs: writes all that is held. */
void wake_estimates_finish(struct wake_estimates *estimates);
/* It must have no job. */
void wake_estimates_deinit(struct wake_estimates *estimates);
