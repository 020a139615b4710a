/* The one way from events to a profile, for live recording, top, --when-cpu, branch traces and
 * perf.data alike. They differ only in their source, their machine and their languages.
 *
 *   source -> event -+-> timeline -> tasks, maps, groups        (side-band)
 *                    `-> bind -> walk -> fetch -> name -> profile  (samples)
 *
 * The thread that calls these functions is the main thread. It owns everything in here, and never
 * waits for a target: what could block is a job of the machine's. The pipeline must not move. */
#pragma once

#include "pipeline/accounting.h"
#include "pipeline/branch_queue.h"
#include "pipeline/usage.h"
#include "pipeline/waits.h"
#include "pipeline/walk/early_walks.h"

struct pipeline {
	struct source *source;
	struct machine *machine;
	language_list languages; /* the owner appends to it, and the pipeline destroys them */

	struct files files;
	struct groups groups;
	struct timeline timeline;
	struct kernel kernel;
	struct segment segment;
	struct samples samples;
	struct early_walks early_walks;
	struct waits waits;
	struct branch_queue branches;
	struct accounting accounting;
	struct usage usage;

	struct span_row span;  /* the losses since the last pipeline_flush */
	uint64_t lost_samples; /* those before it */
	uint64_t told_until;   /* the time of the last EVENT_ROUND */
	uint64_t taken;        /* samples */
	uint64_t round_at;     /* these two on the machine's clock */
	uint64_t limits_read_at;
	pollfd_list polled;
	int signal; /* the last one that asked for a stop, or 0 */
	bool is_busy;
	bool has_news;    /* a job has ended since the last round */
	bool is_shedding; /* the owner's to set: samples count as lost */
};

/* If there are `containers`, only their samples are kept. All three arguments are borrowed. */
void pipeline_init(struct pipeline *pipeline, struct source *source, struct machine *machine,
                   const glob_list *containers);
/* Scans the processes that already run, and starts the source. A signal cuts the waiting short. */
int pipeline_start(struct pipeline *pipeline, struct error *err);
/* Rows go into this profile from now on. Call it before the first sample. */
void pipeline_begin_segment(struct pipeline *pipeline, struct profile *profile, row_id host);
/* The sink of its source. `context` is the pipeline. */
void pipeline_take(void *context, struct event *event);
/* Waits for work, at most until the deadline or a signal, and does it. */
void pipeline_step(struct pipeline *pipeline, uint64_t deadline);
/* Call it about once a second, before a flush. */
void pipeline_tidy(struct pipeline *pipeline);
/* Adds a span between these wall-clock times, the CPU time used, and what has changed about the
 * containers. */
void pipeline_flush(struct pipeline *pipeline, uint64_t begin_time, uint64_t end_time);
/* Stops the source, and finishes every sample. Fails, after that, if the source did. */
int pipeline_stop(struct pipeline *pipeline, struct error *err);
/* The machine must have finished its jobs. If files are still open, it gets more. */
void pipeline_deinit(struct pipeline *pipeline);
