/* What the recorder or the sender has to say, in memory that it shares with its supervisor. A
 * terminal can stall for ever, and so can a pipe, so the recorder never writes to stderr: it posts
 * here, which does not wait, and the supervisor prints. A zeroed one is empty. */
#pragma once

#include "record/recorder.h"

#define MAILBOX_NOTE_BYTES 65536

struct mailbox {
	struct recorder_outcome outcome;
	char notes[MAILBOX_NOTE_BYTES]; /* a ring; each ends with a NUL */
	_Atomic size_t notes_len;       /* of all that were ever posted */
	/* Only the latest counts. It is written once a second, so if the supervisor should read it
	 * just then, it shows a mix of two for that long. */
	struct recorder_progress progress;
	_Atomic bool has_new_progress;
	_Atomic size_t shown_len; /* the supervisor's */
};

/* For one thread of one process. A note that does not fit beside the unshown ones is dropped. */
void mailbox_post_note(struct mailbox *mailbox, const char *text);
void mailbox_post_progress(struct mailbox *mailbox, const struct recorder_progress *progress);
/* For the supervisor: passes what is new to the options' show_note and show_progress. */
void mailbox_show(struct mailbox *mailbox, const struct recorder_options *options);
