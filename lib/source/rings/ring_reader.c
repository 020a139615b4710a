/* A walker's job merges its share of the rings into a batch of records. Each share has two batches,
 * so the walker fills one while the main thread takes from the other, and they share no memory that
 * either writes. The main thread always takes the oldest record of all shares. */
#include "source/rings/ring_reader.h"

#include "base/alloc.h"
#include "base/number.h"

/* Enough that a handover, with its system calls, costs little for each. */
#define BATCH_RECORDS 256

struct batch {
	struct ring_record records[BATCH_RECORDS];
	size_t len;
	struct buffer bytes; /* for each sample in turn: its chain of frames, then its walk */
};

struct ring_share {
	/* The walker's, while it has a job. */
	struct ring_merge merge;
	VEC(struct ring *) new_rings;

	struct batch batches[2];

	/* The main thread's. */
	struct batch *taken;
	size_t next;
	struct batch *filled; /* NULL if the round has no more */
	bool is_filling;
	char apart_from_next_share[CACHE_LINE_BYTES];
};

struct fill_job {
	struct job job; /* its container is the walker's number, which gives each a lane */
	struct ring_share *share;
	struct batch *batch;
	struct walk_ahead ahead;
};

static void keep_sample(const struct fill_job *fill, struct event *event)
{
	struct buffer *bytes = &fill->batch->bytes;
	struct sample_event *sample = &event->sample;

	buffer_put(bytes, sample->language_chain.at, sample->language_chain.left);

	size_t walk_at = bytes->len;

	fill->ahead.walk(fill->ahead.context, fill->job.container, event, bytes);
	sample->walked = cur_make(NULL, bytes->len - walk_at);
}

/* The buffer may move while it grows, so this comes last. */
static void point_at_bytes(struct batch *batch)
{
	struct cursor bytes = buffer_cursor(&batch->bytes);

	for (size_t i = 0; i < batch->len; i++) {
		struct sample_event *sample = &batch->records[i].event.sample;

		if (batch->records[i].event.type != EVENT_SAMPLE)
			continue;
		sample->language_chain = cur_slice(&bytes, sample->language_chain.left);
		sample->walked = cur_slice(&bytes, sample->walked.left);
	}
}

static void fill_run(struct job *job)
{
	const struct fill_job *fill = (struct fill_job *)job;
	struct ring_share *share = fill->share;
	struct batch *batch = fill->batch;

	vec_each(ring, &share->new_rings)
		ring_merge_add(&share->merge, *ring);
	share->new_rings.len = batch->len = batch->bytes.len = 0;
	for (; batch->len < BATCH_RECORDS; batch->len++) {
		struct ring_record *record = &batch->records[batch->len];

		if (!ring_merge_next(&share->merge, record))
			break;
		if (record->event.type == EVENT_SAMPLE)
			keep_sample(fill, &record->event);
	}
	point_at_bytes(batch);
}

static void fill_finish(struct job *job, bool stalled)
{
	(void)stalled;
	((struct fill_job *)job)->share->is_filling = false;
}

static void start_filling(struct ring_reader *reader, struct ring_share *share)
{
	static const struct job_class class = { "walk", .run = fill_run, .finish = fill_finish };

	share->filled = &share->batches[share->taken == &share->batches[0]];
	share->is_filling = true;

	struct fill_job fill = { { .class = &class,
		                   .container = (uint32_t)(share - reader->shares) },
		                 share,
		                 share->filled,
		                 reader->ahead };

	pool_submit(reader->pool, xmemdup(&fill, sizeof(fill)));
}

/* The share's next record, or NULL at the end of the round. */
static struct ring_record *peek(struct ring_reader *reader, struct ring_share *share)
{
	while (share->next == share->taken->len && share->filled) {
		while (share->is_filling)
			pool_wait(reader->pool);
		share->taken = share->filled;
		share->filled = NULL;
		share->next = 0;
		if (share->taken->len == BATCH_RECORDS)
			start_filling(reader, share);
	}
	return share->next < share->taken->len ? &share->taken->records[share->next] : NULL;
}

/* Another CPU wrote it. */
static void prefetch_next(const struct ring_share *share)
{
	const struct ring_record *next = &share->taken->records[share->next];

	if (share->next + 1 >= share->taken->len)
		return;
	prefetch_bytes(next + 1, offsetof(struct ring_record, registers));
	if (next->event.type == EVENT_SAMPLE)
		prefetch_bytes(next->event.sample.walked.at, next->event.sample.walked.left);
}

struct ring_record *ring_reader_next(struct ring_reader *reader)
{
	struct ring_record *oldest = NULL;
	struct ring_share *owner = NULL;

	if (!reader->share_count)
		return ring_merge_next(&reader->merge, &reader->record) ? &reader->record : NULL;
	for (size_t i = 0; i < reader->share_count; i++) {
		struct ring_record *record = peek(reader, &reader->shares[i]);

		if (record && (!oldest || record->event.time < oldest->event.time)) {
			oldest = record;
			owner = &reader->shares[i];
		}
	}
	if (owner) {
		owner->next++;
		prefetch_next(owner);
	}
	return oldest;
}

void ring_reader_begin(struct ring_reader *reader, ring_list *rings, struct walk_ahead ahead)
{
	for (size_t i = 0; i < rings->len; i++) {
		ring_note_head(&rings->items[i]);
		if (reader->share_count)
			vec_push(&reader->shares[i * reader->share_count / rings->len].new_rings,
			         &rings->items[i]);
		else
			ring_merge_add(&reader->merge, &rings->items[i]);
	}
	reader->ahead = ahead;
	for (size_t i = 0; i < reader->share_count; i++)
		start_filling(reader, &reader->shares[i]);
}

void ring_reader_start_walkers(struct ring_reader *reader, size_t count)
{
	struct error ignored;

	reader->pool = count ? pool_create("prof-walk", (unsigned)count, &ignored) : NULL;
	if (!reader->pool)
		return;
	reader->shares = xcalloc(count, sizeof(*reader->shares));
	reader->share_count = count;
	for (struct ring_share *share = reader->shares; share < reader->shares + count; share++) {
		share->merge.parser = reader->merge.parser;
		share->taken = share->batches;
	}
}

void ring_reader_deinit(struct ring_reader *reader)
{
	for (size_t i = 0; i < reader->share_count; i++) {
		struct ring_share *share = &reader->shares[i];

		ring_merge_deinit(&share->merge);
		vec_free(&share->new_rings);
		buffer_deinit(&share->batches[0].bytes);
		buffer_deinit(&share->batches[1].bytes);
	}
	free(reader->shares);
	ring_merge_deinit(&reader->merge);
	*reader = (struct ring_reader){ 0 };
}
