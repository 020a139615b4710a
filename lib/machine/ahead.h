/* Work that a reader starts on the pool before it needs the result. It only saves time: where there
 * can be no thread nothing is run, and the reader finds no result and does the work itself. */
#pragma once

#include "machine/job.h"

/* The first member of a struct that holds the work's question and its answer. From the start until
 * the wait returns, that struct is the other thread's. Zeroed is idle. */
struct ahead {
	struct job *job; /* NULL while idle */
};

void ahead_start(struct ahead *ahead, void (*run)(struct ahead *ahead));
/* Takes an idle one too. */
void ahead_wait(struct ahead *ahead);
