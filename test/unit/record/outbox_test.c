/* The queue of --push, with a clock that only the test moves. */
#include "check.h"
#include "push/push.h"

#define MINUTE (60 * NS_PER_S)
#define BODY_BYTES 10000

struct trial {
	struct outbox outbox;
	struct sender_counts counts;
	uint64_t now;
	uint64_t tries;
	char accepted[100]; /* the first letter of each */
};

static unsigned notes;
static struct error last_note;

static void note(const char *text)
{
	notes++;
	err_set(&last_note, 0, "%s", text);
}

static void trial_init(struct trial *trial, uint64_t parcels)
{
	*trial = (struct trial){ .outbox = { parcels * (BODY_BYTES + 100), &trial->counts, note },
		                 .now = 1234567891 };
	notes = 0;
}

static void add(struct trial *trial, const char *query)
{
	static const uint8_t body[BODY_BYTES];

	outbox_add(&trial->outbox, query, cur_make(body, sizeof(body)), trial->now);
}

/* Does what the sender does for that long. The store takes all but the parcels in `troubled`. */
static void run(struct trial *trial, uint64_t ns, const char *troubled, enum delivery trouble)
{
	uint64_t end = trial->now + ns;

	while (trial->now + outbox_wait_ns(&trial->outbox, trial->now) < end) {
		trial->now += outbox_wait_ns(&trial->outbox, trial->now);

		struct parcel *parcel = outbox_next(&trial->outbox, trial->now);

		if (!parcel)
			continue;

		enum delivery delivery =
			strstr(troubled, parcel->query) ? trouble : DELIVERY_ACCEPTED;

		if (delivery == DELIVERY_ACCEPTED)
			trial->accepted[strlen(trial->accepted)] = parcel->query[0];
		trial->tries++;
		outbox_settle(&trial->outbox, parcel, delivery, "why", 0, trial->now);
	}
	trial->now = end;
}

static void run_well(struct trial *trial)
{
	run(trial, OUTBOX_MAX_PAUSE_NS + 1, "", DELIVERY_ACCEPTED);
}

TEST(outbox_keeps_all_in_order_through_a_minute_without_a_store)
{
	struct trial trial;

	trial_init(&trial, 4);
	for (char query[] = "a"; *query <= 'd'; ++*query) {
		add(&trial, query);
		run(&trial, MINUTE / 4, "abcd", DELIVERY_UNANSWERED);
	}
	CHECK(trial.tries >= 8 && trial.tries <= 13);
	CHECK_EQ(notes, 1);
	run_well(&trial);
	CHECK_TEXT(trial.accepted, "abcd");
	CHECK_TEXT(last_note.text, "--push works again");
	CHECK_EQ(trial.counts.sent, 4);
	CHECK_EQ(trial.counts.dropped + trial.counts.queued + trial.outbox.bytes, 0);
}

TEST(outbox_starts_with_a_short_pause_after_a_success)
{
	struct trial trial;

	trial_init(&trial, 4);
	add(&trial, "a");
	run(&trial, MINUTE, "a", DELIVERY_DEFERRED);
	run_well(&trial);
	add(&trial, "b");
	run(&trial, 1, "b", DELIVERY_DEFERRED);
	run(&trial, OUTBOX_FIRST_PAUSE_NS, "", DELIVERY_ACCEPTED);
	CHECK_TEXT(trial.accepted, "ab");
}

TEST(outbox_drops_and_counts_the_oldest_when_it_is_full)
{
	struct trial trial;

	trial_init(&trial, 3);
	for (char query[] = "a"; *query <= 'e'; ++*query)
		add(&trial, query);
	CHECK_TEXT(last_note.text,
	           "--push: profiles dropped 1; periods missed 0: the queue is full");
	run_well(&trial);
	CHECK_TEXT(trial.accepted, "cde");
	CHECK_EQ(trial.counts.dropped, 2);
}

TEST(outbox_obeys_retry_after_within_a_limit_even_in_a_hurry)
{
	struct trial trial;
	struct outbox *outbox = &trial.outbox;

	trial_init(&trial, 3);
	add(&trial, "a");

	struct parcel *parcel = outbox_next(outbox, trial.now);

	outbox_settle(outbox, parcel, DELIVERY_DEFERRED, "why", 40, trial.now);
	outbox_hurry(outbox);
	CHECK(!outbox_next(outbox, trial.now + 40 * NS_PER_S - 1));
	CHECK(outbox_next(outbox, trial.now + 40 * NS_PER_S));
	outbox_settle(outbox, parcel, DELIVERY_DEFERRED, "why", UINT64_MAX, trial.now);
	CHECK_EQ(outbox_wait_ns(outbox, trial.now), 5 * MINUTE);
	outbox_settle(outbox, parcel, DELIVERY_DEFERRED, "why", 0, trial.now);
	CHECK(!outbox_next(outbox, trial.now));
	outbox_hurry(outbox);
	run(&trial, 1, "", DELIVERY_ACCEPTED);
	CHECK_TEXT(trial.accepted, "a");
}

TEST(outbox_does_not_pause_after_a_final_refusal)
{
	struct trial trial;

	trial_init(&trial, 2);
	add(&trial, "a");
	add(&trial, "b");
	outbox_settle(&trial.outbox, outbox_next(&trial.outbox, trial.now), DELIVERY_REFUSED, "why",
	              60, trial.now);
	run(&trial, NS_PER_S, "", DELIVERY_ACCEPTED);
	CHECK_TEXT(trial.accepted, "b");
}

TEST(outbox_sends_past_a_profile_that_is_always_put_off_and_gives_it_up)
{
	struct trial trial;

	trial_init(&trial, 3);
	add(&trial, "a");
	add(&trial, "b");
	run(&trial, NS_PER_S, "a", DELIVERY_DEFERRED);
	CHECK_TEXT(trial.accepted, "b");
	run(&trial, 59 * MINUTE, "a", DELIVERY_DEFERRED);
	CHECK_EQ(trial.counts.queued, 1);
	run(&trial, 2 * MINUTE, "a", DELIVERY_DEFERRED);
	CHECK_EQ(trial.counts.queued, 0);
	CHECK_EQ(trial.counts.dropped, 1);
}

TEST(outbox_says_little_in_a_day_of_refusals)
{
	struct trial trial;

	trial_init(&trial, 3);
	for (int minute = 0; minute < 1440; minute++) {
		add(&trial, "a");
		run(&trial, MINUTE, "a", DELIVERY_REFUSED);
	}
	CHECK_EQ(trial.tries, 1440);
	CHECK_EQ(trial.counts.dropped, 1440);
	CHECK_EQ(notes, 96);
}

TEST(push_tells_passing_failures_from_lasting_ones)
{
	static const struct {
		int status;
		enum delivery delivery;
		const char *reason;
	} cases[] = {
		{ -1, DELIVERY_UNANSWERED, "" },
		{ 204, DELIVERY_ACCEPTED, "" },
		{ 302, DELIVERY_REFUSED, "" },
		{ 401, DELIVERY_REFUSED, "" },
		{ 408, DELIVERY_DEFERRED, "" },
		{ 413, DELIVERY_REFUSED, "" },
		{ 429, DELIVERY_DEFERRED, "" },
		{ 500, DELIVERY_DEFERRED, "" },
		{ 422, DELIVERY_DEFERRED,
		  "pushing IngestInput-pprof failed resource_exhausted: x" },
		{ 422, DELIVERY_REFUSED, "pushing IngestInput-pprof failed invalid_argument: x" },
		{ 422, DELIVERY_REFUSED, "parsing IngestInput-pprof failed" },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		CHECK_EQ(push_judge(cases[i].status, cases[i].reason), cases[i].delivery);
}

/* A sender posts notes for months. */
TEST(mailbox_has_room_again_once_notes_are_shown)
{
	static struct mailbox mailbox;

	notes = 0;
	for (unsigned i = 1; i <= MAILBOX_NOTE_BYTES / 4; i++) {
		mailbox_post_note(&mailbox, "a short note");
		mailbox_show(&mailbox, &(struct recorder_options){ .show_note = note });
		CHECK_EQ(notes, i);
		CHECK_TEXT(last_note.text, "a short note");
	}
}

TEST(handover_never_waits_and_tells_of_missed_files)
{
	uint64_t given = 0;
	uint64_t taken = 0;
	uint64_t received = 0;
	struct handover giver = { .files = &given };
	struct handover taker = { .files = &taken };

	CHECK_EQ(handover_open(&giver, &taker), 0);
	while (given < 100000)
		handover_give(&giver, 2);
	for (int file; (file = handover_take(&taker, 0)) >= 0; received++)
		close_fd(&file);
	CHECK(received > 100 && received == taken && taken < given);
	handover_give(&giver, 2);
	CHECK(handover_take(&taker, 0) >= 0);
	CHECK_EQ(taken, given);
	close_fd(&giver.socket);
	CHECK(handover_take(&taker, 0) < 0 && !taker.is_open);
}
