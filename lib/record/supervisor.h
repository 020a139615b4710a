/* prof never waits for a thread that touches a target's files: see machine/pool.c. A process with
 * such a thread stuck in it cannot be reaped, so the recorder must not be the process for which the
 * user waits. It is a child, which closes its events and the user's pipes itself when it is done or
 * we die, and which we leave behind if it does not end soon after.
 *
 * The supervisor also does what the recorder must not or cannot: it writes to stderr, it says why a
 * recorder died, and it waits for a COMMAND that outlives its recording. */
#pragma once

#include "record/mailbox.h"

struct supervisor {
	pid_t pid;               /* 0 once it is reaped or left behind */
	int wait_status;         /* once it is reaped */
	uint64_t cpu_time_ns;    /* likewise */
	struct mailbox *mailbox; /* shared with the recorder */
	const struct recorder_options *options;
	int fd; /* of a feed: readable when feed_next has something to do */
};

/* A whole recording, during which signals are passed on; they stay caught for good. Returns the
 * COMMAND's status, 0 without one, or -1. If the recorder dies, and not of a limit, we end in the
 * same way. */
int supervisor_record(struct recorder_options *options, struct recorder_progress *ret,
                      struct error *err);

/* The rest is for a recorder that hands over a whole recording each second, for `prof top`. A
 * reader that is slow or stopped never holds up its rings. */

/* Returns once sampling has begun. Call supervisor_deinit also after a failure. */
int feed_init(struct supervisor *feed, struct recorder_options *options, struct error *err);
/* Replaces `ret` by the next recording and returns 1. Returns 0 after the last, or -1. */
int feed_next(struct supervisor *feed, struct buffer *ret, struct error *err);
/* Shows the notes that the recorder has posted since the last call. */
void feed_show_notes(struct supervisor *feed);
void supervisor_deinit(struct supervisor *supervisor);
