#include "push/outbox.h"

#include <inttypes.h>

#include "base/number.h"

static bool may_speak(uint64_t *quiet_until, uint64_t now)
{
	if (now < *quiet_until)
		return false;
	*quiet_until = now + OUTBOX_QUIET_NS;
	return true;
}

static void tell_of_drop(struct outbox *outbox, const char *why, uint64_t now)
{
	if (!may_speak(&outbox->drops_quiet_until, now))
		return;

	auto_free char *note =
		xasprintf("--push: profiles dropped %" PRIu64 "; periods missed %" PRIu64 ": %s",
	                  outbox->counts->dropped, outbox->counts->missed_files, why);

	outbox->say(note);
}

static void discard(struct outbox *outbox, struct parcel *parcel)
{
	list_remove(&parcel->link);
	outbox->counts->queued = outbox->parcels.len;
	outbox->bytes -= parcel->size;
	free(parcel);
}

static void drop(struct outbox *outbox, struct parcel *parcel, const char *why, uint64_t now)
{
	discard(outbox, parcel);
	outbox->counts->dropped++;
	tell_of_drop(outbox, why, now);
}

static struct parcel *oldest(const struct outbox *outbox)
{
	return (struct parcel *)outbox->parcels.first;
}

void outbox_add(struct outbox *outbox, const char *query, struct cursor body, uint64_t now)
{
	size_t query_size = strlen(query) + 1;
	size_t size = sizeof(struct parcel) + query_size + body.left;
	struct parcel *parcel = xcalloc(1, size);

	parcel->queued_at = now;
	parcel->size = size;
	parcel->body = cur_make(memcpy(parcel->query + query_size, body.at, body.left), body.left);
	memcpy(parcel->query, query, query_size);
	list_append(&outbox->parcels, &parcel->link);
	outbox->counts->queued = outbox->parcels.len;
	outbox->bytes += size;
	while (outbox->bytes > outbox->max_bytes)
		drop(outbox, list_pop(&outbox->parcels), "the queue is full", now);
}

uint64_t outbox_wait_ns(const struct outbox *outbox, uint64_t now)
{
	if (!outbox->parcels.len)
		return OUTBOX_MAX_AGE_NS;
	return max_u64(max_u64(outbox->resumes_at, outbox->allowed_at), now) - now;
}

/* A store may put one profile off for good, as at its limit on series, and take the others. So
 * those that it has put off wait behind the rest. */
struct parcel *outbox_next(struct outbox *outbox, uint64_t now)
{
	while (oldest(outbox) && now - oldest(outbox)->queued_at > OUTBOX_MAX_AGE_NS)
		drop(outbox, list_pop(&outbox->parcels), "they waited for an hour", now);
	if (outbox_wait_ns(outbox, now))
		return NULL;

	struct parcel *next = oldest(outbox);

	list_each(struct parcel, parcel, &outbox->parcels) {
		if (parcel->deferrals < next->deferrals)
			next = parcel;
	}
	return next;
}

/* The clock's low digits choose from the pause's second half, so that nodes do not retry in step.
 */
static void back_off(struct outbox *outbox, const char *why, uint64_t now)
{
	outbox->pause_ns =
		min_u64(max_u64(2 * outbox->pause_ns, OUTBOX_FIRST_PAUSE_NS), OUTBOX_MAX_PAUSE_NS);
	outbox->resumes_at = now + outbox->pause_ns - now % (outbox->pause_ns / 2);
	if (!may_speak(&outbox->outage_quiet_until, now))
		return;

	auto_free char *note =
		xasprintf("--push will try again, with %zu queued: %s", outbox->parcels.len, why);

	outbox->say(note);
	outbox->has_told_of_outage = true;
}

void outbox_settle(struct outbox *outbox, struct parcel *parcel, enum delivery delivery,
                   const char *why, uint64_t retry_after, uint64_t now)
{
	if (delivery == DELIVERY_REFUSED) {
		drop(outbox, parcel, why, now);
	} else if (delivery != DELIVERY_ACCEPTED) {
		outbox->allowed_at =
			now + min_u64(retry_after, OUTBOX_MAX_RETRY_AFTER_S) * NS_PER_S;
		parcel->deferrals += delivery == DELIVERY_DEFERRED;
		back_off(outbox, why, now);
	} else {
		discard(outbox, parcel);
		outbox->counts->sent++;
		outbox->pause_ns = 0;
		if (outbox->has_told_of_outage)
			outbox->say("--push works again");
		outbox->has_told_of_outage = false;
	}
}

void outbox_miss(struct outbox *outbox, uint64_t periods, const char *why, uint64_t now)
{
	outbox->counts->missed_files += periods;
	if (periods)
		tell_of_drop(outbox, why, now);
}

void outbox_hurry(struct outbox *outbox)
{
	outbox->pause_ns = outbox->resumes_at = 0;
}
