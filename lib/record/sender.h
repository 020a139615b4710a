/* The process that sends a rotating run's files elsewhere, and the only one that uses the network.
 * The supervisor forks it before the recorder, so it has no event and no file of a target. It gives
 * up every capability, and the recorder never waits for it. */
#pragma once

#include "record/mailbox.h"

/* Of profiles, but for the last. The supervisor reads them, also once the sender is dead. */
struct sender_counts {
	_Atomic uint64_t sent;
	_Atomic uint64_t dropped;
	_Atomic uint64_t queued;
	_Atomic uint64_t missed_files; /* that never became profiles */
};

struct sender_memory {
	struct mailbox mailbox;
	struct sender_counts counts;
	uint64_t given_files;
	uint64_t taken_files;
};

/* The caller sets `run`, and zeroes the rest. */
struct sender {
	/* In the new process. It returns once `files` is closed and nothing is left to send. */
	void (*run)(struct sender *sender);

	struct handover files;
	struct sender_memory *shared;
	pid_t supervisor_pid;
	pid_t pid; /* 0 once it is reaped */
};

/* For the supervisor, with the signals that stop prof blocked. The sender keeps them so, since it
 * still has the last file to send. It sets options->to.sender. */
int sender_start(struct sender *sender, struct recorder_options *options, struct error *err);
/* Shows its notes, and tells of its death. */
void sender_watch(struct sender *sender, const struct recorder_options *options);
/* Once the recorder is done: waits a limited time for the rest to be sent, and says how it went. */
void sender_finish(struct sender *sender, const struct recorder_options *options);

/* For the sender. */
void sender_post_note(const char *text);
