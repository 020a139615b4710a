/* One recording: what it is asked to do, and its run from opening the events to the last chunk. */
#pragma once

#include "record/launch.h"
#include "record/output.h"
#include "record/own_limits.h"
#include "record/sampling.h"
#include "system/capabilities.h"

/* Short-lived processes must be caught on a machine that is already busy. */
#define RECORDER_NICENESS (-10)

struct recorder_progress {
	uint64_t elapsed_ns;
	uint64_t samples;
	uint64_t lost;
	uint64_t bytes;
	bool are_branches;
};

struct sender;

struct recorder_options {
	struct sampler_options sampling;
	glob_list containers;
	struct naming naming;
	char *const *command; /* may be NULL */
	struct destination to;
	struct sender *sender;                     /* of the rotated files; may be NULL */
	const struct branch_engine *branch_engine; /* may be NULL */
	const struct probe *traces_from;
	bool jvm_attach;
	bool is_snapshot;         /* one sample of each thread, without perf events */
	bool ends_each_second;    /* writes a series of whole recordings, the first one empty */
	uint64_t duration_ns;     /* 0: until the target ends, or a signal */
	double awaited_cores;     /* if above 0, it starts once the target uses that many */
	struct own_limits limits; /* the supervisor reads them */
	/* These two may block: it is the supervisor that calls them. */
	void (*show_note)(const char *text);
	void (*show_progress)(const struct recorder_progress *progress); /* may be NULL */
};

/* Capabilities. docs/security.md gives the reason for each. */
uint64_t needed_while_recording(const struct recorder_options *options);

/* Passes on the signal that stopped us, or SIGTERM for 0, and waits a short while for the end. */
void stop_command(struct launch *launch, int signal);

struct recorder_outcome {
	int status; /* the COMMAND's, 0 without one, or -1 */
	struct error error;
	struct recorder_progress progress;
	_Atomic bool is_there;
	/* These two are kept up to date, so that the supervisor can take a COMMAND over if the
	 * recorder fails or dies. */
	_Atomic pid_t running_command; /* or 0 */
	_Atomic uint64_t deadline;     /* of -d, on the monotonic clock; or UINT64_MAX */
};

/* For the process that record/supervisor.h forks. It calls `hand_over`, which ends the process,
 * once the outcome is there. Nothing that a job may still use is released before. */
void recorder_run(struct recorder_options *options, struct recorder_outcome *ret,
                  void (*hand_over)(void));
