/* The recorder runs in a process of its own, which dies with ours. A thread that waits for a FUSE
 * server cannot be killed, and its process cannot be reaped, so that must not be the process for
 * which the user waits. */
#pragma once

#include <sys/types.h>

#include "track/recorder.h"

struct supervisor {
	pid_t pid;                        /* 0 once it is reaped or left behind */
	int wait_status;                  /* once it is reaped */
	struct recorder_outcome *outcome; /* shared with the recorder */
};

/* Call supervisor_deinit also after a failure. */
int supervisor_start(struct supervisor *supervisor, struct recorder_options *options,
                     struct error *err);
/* For a recorder that is done or dying. One that does not end soon is left behind. */
void supervisor_reap(struct supervisor *supervisor);
/* Kills the recorder if it still runs. */
void supervisor_deinit(struct supervisor *supervisor);

/* A whole recording, during which signals are passed on; they stay blocked for good. Returns the
 * COMMAND's status, 0 without one, or -1. If the recorder dies, we end in the same way. */
int supervisor_record(struct recorder_options *options, struct recorder_progress *ret,
                      struct error *err);
