/* The capture thread's work: it drains the rings in the order of time, and hands everything that
 * could block to two workers. The side-band worker opens, identifies and scans; the loader reads
 * tables. */
#pragma once

#include <poll.h>

#include "track/branches.h"
#include "track/jit.h"
#include "track/probes.h"
#include "track/waits.h"

struct losses {
	uint64_t samples;
	uint64_t records;
	uint64_t throttles;
	uint64_t dropped_branches;
	uint64_t branch_gaps;
};

struct capture_options {
	struct sampler *sampler;
	const struct host_view *host;
	struct segment *segment; /* used from capture_start on */
	const glob_list *containers;
	const struct naming *naming;
	struct branch_source *branch_source; /* may be NULL */
	size_t max_leases;
	bool jvm_attach;
	bool only_counts; /* samples go into `counted`, and no further */
};

struct capture {
	struct sampler *sampler;
	int wake_fd;
	struct worker *side_band;
	struct worker *placer;
	struct worker *loader;
	struct files files;
	struct groups groups;
	struct timeline timeline;
	struct samples samples;
	struct waits waits;
	struct jits jits;
	struct probes probes;
	struct branches branches;
	struct order ready_rings;
	VEC(struct pollfd) polled;
	struct losses losses;     /* since the start */
	uint64_t reported_losses; /* those of its samples that the rings told of */
	uint64_t start_time;      /* on the events' clock: earlier samples are dropped */
	uint64_t drained_at;
	uint64_t limits_read_at;
	uint64_t targets_asked_at;
	uint64_t counted;
	bool only_counts;
	bool has_stopped;
	bool has_news;    /* a worker has finished a job since the last round */
	bool is_busy;     /* the last round had samples */
	bool is_shedding; /* the output cannot keep up, so samples count as lost */
};

/* Release it with capture_deinit even on failure. */
int capture_init(struct capture *capture, const struct capture_options *options, struct error *err);
/* Reads the processes that already run from /proc, and returns when they are known. */
void capture_scan(struct capture *capture);
/* Sets the probes that those processes call for. */
int capture_set_probes(struct capture *capture, struct error *err);
void capture_start(struct capture *capture);
/* Waits for work, at most until the deadline or until `fd` can be read, and does it. */
void capture_step(struct capture *capture, int fd, uint64_t deadline);
/* Call it about once a second, before the segment is written. */
void capture_tidy(struct capture *capture);
/* Stops sampling, and finishes every sample. Fails, after that, if a branch trace broke off. */
int capture_finish(struct capture *capture, struct error *err);
void capture_deinit(struct capture *capture);
