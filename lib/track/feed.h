/* A recorder in a process of its own, which hands over a whole recording each second. A reader that
 * is slow or stopped thus never holds up the rings. The process dies with ours. */
#pragma once

#include "track/supervisor.h"

struct feed {
	struct supervisor recorder;
	int fd; /* readable when feed_next has something to do */
};

/* Returns once sampling has begun. Call feed_deinit also after a failure. */
int feed_init(struct feed *feed, struct recorder_options *options, struct error *err);
/* Replaces `ret` by the next recording and returns 1. Returns 0 after the last, or -1. */
int feed_next(struct feed *feed, struct buffer *ret, struct error *err);
void feed_deinit(struct feed *feed);
