/* The profiles that wait for the store: which is sent next and when, which are given up, and what
 * is said of it. It does no input or output, and its caller tells it the time. */
#pragma once

#include "base/list.h"
#include "record/sender.h"

#define OUTBOX_FIRST_PAUSE_NS (500 * NS_PER_MS)
#define OUTBOX_MAX_PAUSE_NS (15 * NS_PER_S)
#define OUTBOX_MAX_RETRY_AFTER_S 300
/* Pyroscope refuses what is older. */
#define OUTBOX_MAX_AGE_NS NS_PER_HOUR
/* Between two notes of one kind. */
#define OUTBOX_QUIET_NS (900 * NS_PER_S)

/* One request. */
struct parcel {
	struct link link;
	uint64_t queued_at;
	uint64_t deferrals;
	size_t size; /* of all this */
	struct cursor body;
	char query[];
};

enum delivery {
	DELIVERY_ACCEPTED,
	DELIVERY_REFUSED,  /* for good */
	DELIVERY_DEFERRED, /* the store answered, and may take it later */
	DELIVERY_UNANSWERED,
};

/* The caller sets the first three fields, and zeroes the rest. */
struct outbox {
	uint64_t max_bytes;
	struct sender_counts *counts;
	void (*say)(const char *text);

	struct list parcels; /* oldest first */
	uint64_t bytes;
	uint64_t pause_ns;   /* 0 unless the last try failed */
	uint64_t resumes_at; /* after that pause */
	uint64_t allowed_at; /* by the store's Retry-After */
	uint64_t outage_quiet_until;
	uint64_t drops_quiet_until;
	bool has_told_of_outage;
};

/* Copies both. If the outbox is then too full, the oldest parcels are dropped. */
void outbox_add(struct outbox *outbox, const char *query, struct cursor body, uint64_t now);
/* How long it is until a parcel may be sent; a long time if there is none. */
uint64_t outbox_wait_ns(const struct outbox *outbox, uint64_t now);
/* The parcel to send now, or NULL. */
struct parcel *outbox_next(struct outbox *outbox, uint64_t now);
/* `why` is for the user, unless the parcel was accepted. `retry_after` is in seconds. */
void outbox_settle(struct outbox *outbox, struct parcel *parcel, enum delivery delivery,
                   const char *why, uint64_t retry_after, uint64_t now);
/* Counts whole periods that never became parcels. */
void outbox_miss(struct outbox *outbox, uint64_t periods, const char *why, uint64_t now);
/* Ends our own pause, but not one that the store asked for. */
void outbox_hurry(struct outbox *outbox);
