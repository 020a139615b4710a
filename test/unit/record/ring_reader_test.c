/* However many walkers share the rings, the main thread gets every record once, whole and in the
 * order of time. */
#include "source/rings/ring_reader.h"

#include "base/alloc.h"
#include "base/number.h"
#include "check.h"

#define RINGS 7
#define RING_BYTES (16 * KIB)
#define MAX_STACK_WORDS 6

/* The start of a sample. Each word after it holds its time again. */
struct record {
	struct perf_event_header header;
	uint64_t pc, task, time;
	uint64_t stack[MAX_STACK_WORDS];
};

static void parse(const void *context, const struct ring *ring, struct cursor record,
                  struct event *ret, struct registers *registers)
{
	struct cursor rest = cur_from(record, offsetof(struct record, time));

	(void)context;
	(void)ring;
	(void)registers;
	*ret = (struct event){ EVENT_SAMPLE, .time = cur_u64(&rest) };
	ret->sample.user_stack = rest;
}

static void copy_stack(void *context, size_t walker, const struct event *event, struct buffer *ret)
{
	CHECK(walker < *(size_t *)context);
	buffer_put(ret, event->sample.user_stack.at, event->sample.user_stack.left);
}

/* Returns false if the ring is full. */
static bool write_record(struct ring *ring, uint64_t time)
{
	size_t len = offsetof(struct record, stack) + time % MAX_STACK_WORDS * sizeof(uint64_t);
	struct record record = { { PERF_RECORD_SAMPLE, 0, (uint16_t)len }, .time = time };

	if (ring->control->data_head - ring->control->data_tail + len > ring->size)
		return false;
	for (size_t i = 0; i < MAX_STACK_WORDS; i++)
		record.stack[i] = time;
	for (size_t i = 0; i < len; i++)
		((uint8_t *)ring->data)[ring->control->data_head++ % ring->size] =
			((uint8_t *)&record)[i];
	return true;
}

static void check_words(struct cursor words, uint64_t time)
{
	CHECK_EQ(words.left, time % MAX_STACK_WORDS * sizeof(uint64_t));
	while (words.left)
		CHECK_EQ(cur_u64(&words), time);
}

static void check_round(struct ring_reader *reader, ring_list *rings, size_t walkers,
                        uint64_t *time)
{
	uint64_t next = *time;

	for (uint64_t left = test_random_below(4000); left > 0; left--)
		*time += write_record(&rings->items[test_random_below(RINGS)], *time);
	ring_reader_begin(reader, rings, (struct walk_ahead){ copy_stack, &walkers });
	for (struct ring_record *record; (record = ring_reader_next(reader)); next++) {
		CHECK_EQ(record->event.time, next);
		check_words(record->event.sample.user_stack, next);
		if (walkers)
			check_words(record->event.sample.walked, next);
		ring_release(record->space);
	}
	CHECK_EQ(next, *time);
	vec_each(ring, rings)
		CHECK_EQ(ring->control->data_tail, ring->control->data_head);
}

TEST(ring_reader_gives_the_same_records_with_any_number_of_walkers)
{
	static struct perf_event_mmap_page controls[RINGS];
	static uint64_t data[RINGS][RING_BYTES / sizeof(uint64_t)];
	auto_vec ring_list rings = { 0 };
	uint64_t time = 1;

	for (size_t i = 0; i < RINGS; i++)
		vec_push(&rings, (struct ring){ .control = &controls[i],
		                                .data = (uint8_t *)data[i],
		                                .size = RING_BYTES });
	for (size_t walkers = 0; walkers <= 4; walkers++) {
		struct ring_reader reader = { .merge.parser.parse = parse };

		ring_reader_start_walkers(&reader, walkers);
		CHECK_EQ(reader.share_count, walkers);
		for (int round = 0; round < 20; round++)
			check_round(&reader, &rings, walkers, &time);
		ring_reader_deinit(&reader);
	}
	vec_each(ring, &rings)
		buffer_deinit(&ring->wrapped);
}
