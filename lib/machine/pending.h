/* One fact that has to be fetched by a job, such as a file's tables, and who waits for it.
 *
 *   UNASKED --ask--> ASKED --answer--> READY
 *                      `-----fail----> FAILED, until its time for another try has come
 *
 * Whoever owns the fact owns this, and must not free it while it has waiters. A function that
 * fetches something returns the `struct pending` to wait for, or NULL if waiting would bring
 * nothing more. A zeroed one is unasked. Main thread only. */
#pragma once

#include "base/clock.h"
#include "base/list.h"
#include "base/number.h"

#define MAX_REST_DOUBLINGS 6

enum pending_state {
	PENDING_UNASKED,
	PENDING_ASKED,
	PENDING_READY,
	PENDING_FAILED,
};

struct pending {
	enum pending_state state;
	unsigned failures; /* in a row */
	uint64_t retry_at; /* on the machine's clock */
	struct list waiters;
};

/* Waking only moves it to the list `woken`, so an answer never calls back into the pipeline. */
struct waiter {
	struct link link;
	struct list *woken;
};

static inline bool pending_is_asked(const struct pending *pending)
{
	return pending->state == PENDING_ASKED;
}

/* Whether it failed so lately that it is not to be asked for yet. */
static inline bool pending_is_resting(const struct pending *pending, uint64_t now)
{
	return pending->state == PENDING_FAILED && now < pending->retry_at;
}

static inline void pending_ask(struct pending *pending)
{
	pending->state = PENDING_ASKED;
}

static inline void pending_wait(struct pending *pending, struct waiter *waiter)
{
	list_append(&pending->waiters, &waiter->link);
}

static inline void pending_wake(struct pending *pending, enum pending_state state)
{
	pending->state = state;
	for (struct waiter *waiter; (waiter = list_pop(&pending->waiters));)
		list_append(waiter->woken, &waiter->link);
}

static inline void pending_answer(struct pending *pending)
{
	pending->failures = 0;
	pending_wake(pending, PENDING_READY);
}

/* It rests for a second, and for twice as long after each further failure, up to a minute. */
static inline void pending_fail(struct pending *pending, uint64_t now)
{
	pending->retry_at = now + (NS_PER_S << min_u64(pending->failures++, MAX_REST_DOUBLINGS));
	pending_wake(pending, PENDING_FAILED);
}
