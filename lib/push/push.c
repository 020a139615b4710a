#include "push/push.h"

#include <unistd.h>

#include "base/budget.h"
#include "base/number.h"
#include "net/http.h"
#include "push/period.h"

#define MAX_QUEUED_BYTES (64 * MIB)
/* Twice what Pyroscope gives itself, so that we do not repeat what it is still taking. */
#define REQUEST_TIMEOUT_NS (60 * NS_PER_S)
/* A file is read whole, and then takes up to some 15 times its size. */
#define QUEUE_TO_FILE_RATIO 4

enum {
	HTTP_UNAUTHORIZED = 401,
	HTTP_FORBIDDEN = 403,
	HTTP_REQUEST_TIMEOUT = 408,
	HTTP_UNPROCESSABLE = 422,
	HTTP_TOO_MANY_REQUESTS = 429,
	HTTP_FIRST_SERVER_ERROR = 500,
};

/* Pyroscope answers 422 to whatever fails once it has parsed a profile, also to a rate limit or an
 * outage behind it. Only the text tells those from a profile that it will never take. */
enum delivery push_judge(int status, const char *reason)
{
	if (status < 0)
		return DELIVERY_UNANSWERED;
	if (http_is_success(status))
		return DELIVERY_ACCEPTED;
	if (status == HTTP_UNPROCESSABLE && strstr(reason, "pushing ") &&
	    !strstr(reason, "invalid_argument"))
		return DELIVERY_DEFERRED;
	return status == HTTP_REQUEST_TIMEOUT || status == HTTP_TOO_MANY_REQUESTS ||
	                       status >= HTTP_FIRST_SERVER_ERROR
	               ? DELIVERY_DEFERRED
	               : DELIVERY_REFUSED;
}

/* A server may repeat what it was sent, so it is quoted only if that holds no secret. */
static void word_answer(const struct push *push, int status, const char *reason, struct error *ret)
{
	struct cursor text = cur_of_text(push->address.has_credentials ? "" : reason);
	struct cursor line = cur_until(&text, '\n');

	err_set(ret, 0, "status %d%s%.*s", status, line.left ? ", " : "", CUR_ARGS(line));
	if (status == HTTP_UNAUTHORIZED || status == HTTP_FORBIDDEN)
		err_fix(ret, "check " PUSH_AUTH_VARIABLE " and " PUSH_TENANT_VARIABLE);
}

static void send_parcel(struct push *push, struct outbox *outbox, struct parcel *parcel)
{
	const char *ingest = buffer_text(&push->address.url);
	auto_free char *url = xasprintf("%s?%s", ingest, parcel->query);
	struct http_post post = { url, REQUEST_TIMEOUT_NS, buffer_text(&push->address.fields),
		                  .body = parcel->body };
	struct error why;
	int status = http_post(&post, &why);

	if (status >= 0)
		word_answer(push, status, post.reason, &why);
	err_wrap(&why, "%s", ingest);
	outbox_settle(outbox, parcel, push_judge(status, post.reason), why.text, post.retry_after,
	              monotonic_ns());
}

static void take_period(struct push *push, struct outbox *outbox, int file)
{
	struct input input;
	struct error err;

	if ((uint64_t)lseek(file, 0, SEEK_END) > outbox->max_bytes / QUEUE_TO_FILE_RATIO) {
		outbox_miss(outbox, 1, "a file is too large; shorten --rotate", monotonic_ns());
	} else if (input_load_own(&input, file, "a period", false, &err) < 0) {
		outbox_miss(outbox, 1, err.text, monotonic_ns());
	} else {
		period_enqueue(&input, &push->labels, outbox, monotonic_ns());
		input_deinit(&input);
	}
}

/* Returns whether a period came. */
static bool await_period(struct push *push, struct outbox *outbox)
{
	struct handover *files = &push->sender.files;
	uint64_t earlier = *files->files;
	bool was_open = files->is_open;
	auto_close int file = handover_take(files, outbox_wait_ns(outbox, monotonic_ns()));

	/* The end is near, and the store may be back. */
	if (was_open && !files->is_open)
		outbox_hurry(outbox);
	if (file < 0)
		return false;
	outbox_miss(outbox, *files->files - earlier - 1, "the sender fell behind", monotonic_ns());
	take_period(push, outbox, file);
	return true;
}

/* Periods go first, since the socket holds fewer of them than the outbox does. */
static void run_sender(struct sender *sender)
{
	struct push *push = (struct push *)sender;
	struct outbox outbox = { .max_bytes = budget_bytes(BUDGET_UNWRITTEN, MAX_QUEUED_BYTES),
		                 .counts = &sender->shared->counts,
		                 .say = sender_post_note };

	while (sender->files.is_open || outbox.parcels.len) {
		if (await_period(push, &outbox))
			continue;

		struct parcel *parcel = outbox_next(&outbox, monotonic_ns());

		if (parcel)
			send_parcel(push, &outbox, parcel);
	}
}

int push_init(struct push *push, const char *url, const word_list *labels, struct error *err)
{
	push->sender.run = run_sender;
	if (given_labels_init(&push->labels, labels, err) < 0)
		return -1;
	return store_address_init(&push->address, url, err);
}
