/* With perf's `defer`, a sample has only its kernel chain and a cookie. The kernel walks the user
 * stack once, when the thread next returns to user space, and writes that chain in a record of its
 * own under the same cookie. Such samples wait here, and then go on late and complete. Their thread
 * has run no user code in between, so its maps still fit them. A sample can also come after
 * its chain, while the thread is still on its way out, so each thread's last chain is kept. */
#pragma once

#include "base/map.h"
#include "source/event.h"

/* A zeroed one is empty. */
struct deferred_chains {
	struct map waiting_by_tid;
	size_t bytes;
};

/* `record` starts at its header. */
bool is_deferred_chain(struct cursor record);
/* Sends a sample, now or once its chain has come. */
void deferred_chains_send(struct deferred_chains *chains, struct event *event,
                          struct event_sink sink);
/* Sees every other event, with the record that it was parsed from, and sends the samples that need
 * wait no longer. */
void deferred_chains_see(struct deferred_chains *chains, const struct event *event,
                         struct cursor record, struct event_sink sink);
/* Sends the samples whose chains never came, and leaves it empty. */
void deferred_chains_finish(struct deferred_chains *chains, struct event_sink sink);
