/* The kernel's records: out of a ring, parsed, and in the order of time. */
#include <string.h>
#include <sys/sysmacros.h>

#include "base/alloc.h"
#include "base/order.h"
#include "check.h"
#include "source/perf/perf_record.h"
#include "source/rings/ring.h"
#include "system/perf_abi.h"
#include "unwind/arch.h"

#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))
#define HEADER(type, misc) PAIR(type, misc)
#define TRAILER PAIR(7, 8), 1000, 3
#define PATH_BIN 0x6e69622f /* "/bin" */
#define RECORD(words) cur_make(words, sizeof(words))

static const struct event_layout layout = {
	.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
	               PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
	               PERF_SAMPLE_STACK_USER | PERF_SAMPLE_CGROUP,
	.user_regs_mask = 0x11,
	.has_build_ids = true,
};

static struct registers registers;

/* clang-format off */
static const uint64_t sample_record[] = {
	HEADER(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL), 0x1234, PAIR(7, 8), 1000, 3, 50,
	2, PERF_CONTEXT_USER, 0x5678,    /* the call chain */
	PERF_SAMPLE_REGS_ABI_64, 11, 12, /* the registers */
	16, 21, 22, 8,                   /* the stack, of which half is valid */
	99,
};
static const uint64_t mmap_record[] = {
	HEADER(PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID), PAIR(7, 8), 0x4000, 0x2000, 0x1000,
	PAIR(4, 0x0d0c0b0a), 77, 0, /* a build-id, or a device and an inode */
	PAIR(5, 2), PATH_BIN, TRAILER,
};
static const uint64_t fork_record[] = {
	HEADER(PERF_RECORD_FORK, 0), PAIR(20, 7), PAIR(21, 8), 1000, TRAILER,
};
/* clang-format on */

TEST(event_sample_has_every_field)
{
	struct event event;

	CHECK(event_parse(&layout, RECORD(sample_record), &event, &registers));
	CHECK(event.type == EVENT_SAMPLE && event.sample.in_kernel);
	CHECK(event.pid == 7 && event.tid == 8 && event.time == 1000 && event.cpu == 3);
	CHECK(event.sample.pc == 0x1234 && event.sample.period == 50);
	CHECK(event.sample.has_stack && !event.sample.kernel_chain.left);
	CHECK_EQ(cur_u64(&event.sample.user_chain), 0x5678);
	CHECK(!event.sample.registers); /* two are too few for a walk */
	CHECK_EQ(event.sample.user_stack.left, 8);
	CHECK_EQ(cur_u64(&event.sample.user_stack), 21);
	CHECK_EQ(event.sample.cgroup_id, 99);
	for (size_t len = 0; len < sizeof(sample_record); len++)
		CHECK(!event_parse(&layout, cur_make(sample_record, len), &event, &registers));
}

/* Each register of the 64 that a mask can name holds its own bit's number. */
static const struct registers *registers_of(uint64_t abi)
{
	struct event_layout all = { PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		                    .user_regs_mask = UINT64_MAX };
	uint64_t words[67] = { HEADER(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER), abi };
	struct event event;

	for (uint64_t bit = 0; bit < 64; bit++)
		words[2 + bit] = bit;
	CHECK(event_parse(&all, RECORD(words), &event, &registers));
	CHECK(event.sample.has_user_part);
	return event.sample.registers;
}

TEST(event_sample_has_its_registers_by_dwarf_number)
{
	bool is_arm64 = UNWIND_NATIVE == &unwind_arm64;

	CHECK_EQ(registers_of(PERF_SAMPLE_REGS_ABI_64)->values[UNWIND_NATIVE->pc],
	         is_arm64 ? 32 : 8);
	CHECK_EQ(registers.values[15], is_arm64 ? 15 : 23);
	CHECK(!registers_of(PERF_SAMPLE_REGS_ABI_32));
}

TEST(event_mmap_has_a_build_id_only_if_asked_for)
{
	struct event_layout without = { .sample_type = layout.sample_type };
	char text[BUILD_ID_TEXT_SIZE];
	struct event event;

	CHECK(event_parse(&layout, RECORD(mmap_record), &event, &registers));
	CHECK(event.type == EVENT_MMAP && event.time == 1000 && !event.mmap.inode);
	CHECK(event.mmap.start_pc == 0x4000 && event.mmap.len == 0x2000);
	CHECK_EQ(event.mmap.file_off, 0x1000);
	CHECK_TEXT(event.mmap.path, "/bin");
	CHECK_TEXT(build_id_text(&event.mmap.build_id, text), "0a0b0c0d");
	CHECK(event_parse(&without, RECORD(mmap_record), &event, &registers));
	CHECK(!event.mmap.build_id.len && event.mmap.inode == 77);
	CHECK_EQ(event.mmap.device, makedev(4, 0x0d0c0b0a));
}

TEST(event_fork_is_about_the_child)
{
	struct event event;

	CHECK(event_parse(&layout, RECORD(fork_record), &event, &registers));
	CHECK(event.type == EVENT_FORK && event.pid == 20 && event.tid == 21);
	CHECK(event.parent.pid == 7 && event.parent.tid == 8);
}

static void check_inside(struct cursor record, const void *start, size_t len)
{
	const uint8_t *at = start;

	CHECK(!len || (at >= record.at && at + len <= record.at + record.left));
}

static void check_parts(struct cursor record, const struct event *event)
{
	const struct sample_event *sample = &event->sample;

	if (event->type == EVENT_SAMPLE) {
		check_inside(record, sample->kernel_chain.at, sample->kernel_chain.left);
		check_inside(record, sample->user_chain.at, sample->user_chain.left);
		check_inside(record, sample->user_stack.at, sample->user_stack.left);
	} else if (event->type == EVENT_MMAP) {
		check_inside(record, event->mmap.path, strlen(event->mmap.path) + 1);
		CHECK(event->mmap.start_pc + event->mmap.len > event->mmap.start_pc);
	} else if (event->type == EVENT_COMM) {
		check_inside(record, event->comm.name, strlen(event->comm.name) + 1);
	} else if (event->type == EVENT_CGROUP) {
		check_inside(record, event->cgroup.path, strlen(event->cgroup.path) + 1);
	}
}

TEST(event_mutated_records_point_only_into_themselves)
{
	unsigned accepted = 0;

	for (int round = 0; round < 50000; round++) {
		struct cursor seed = round % 2 ? RECORD(sample_record) : RECORD(mmap_record);
		size_t len = test_random_below(4) ? seed.left : 1 + test_random_below(seed.left);
		uint8_t *bytes = xmemdup(seed.at, len);
		struct event event;

		if (!test_random_below(3))
			bytes[0] = (uint8_t)test_random_below(PERF_RECORD_MAX);
		for (uint64_t left = test_random_below(6); left > 0; left--)
			bytes[test_random_below(len)] = (uint8_t)test_random();
		if (event_parse(&layout, cur_make(bytes, len), &event, &registers)) {
			check_parts(cur_make(bytes, len), &event);
			accepted++;
		}
		free(bytes);
	}
	CHECK(accepted > 10000 && accepted < 45000);
}

TEST(order_is_by_time_then_by_arrival)
{
	uint64_t times[1000];
	struct order order = { 0 };

	for (size_t i = 0; i < 1000; i++) {
		times[i] = test_random_below(50);
		order_push(&order, times[i], &times[i]);
	}
	for (uint64_t now = 0; now < 50; now++) {
		for (size_t i = 0; i < 1000; i++)
			CHECK(times[i] != now || order_pop(&order, now) == &times[i]);
		CHECK(!order_pop(&order, now));
	}
	order_deinit(&order);
}

TEST(ring_gives_records_whole_across_its_end)
{
	uint8_t data[256];
	struct perf_event_mmap_page control = { 0 };
	struct ring ring = { .control = &control, .data = data, .size = sizeof(data) };

	for (int round = 0; round < 1000; round++) {
		uint64_t words[sizeof(data) / 8] = { 0 };
		size_t len = 8 * (1 + test_random_below(sizeof(data) / 8));

		words[0] = (uint64_t)len << 48;
		for (size_t i = 1; i < len / 8; i++)
			words[i] = test_random();
		for (size_t i = 0; i < len; i++)
			data[control.data_head++ % sizeof(data)] = ((uint8_t *)words)[i];
		CHECK_EQ(ring_peek(&ring).left, 0);
		ring_note_head(&ring);

		struct cursor record = ring_peek(&ring);

		CHECK(record.left == len && memcmp(record.at, words, len) == 0);
		CHECK_EQ(control.data_tail, control.data_head - len);
		ring_consume(&ring, record);
	}
	/* A record of no length must not be read for ever. */
	memset(data, 0, sizeof(data));
	control.data_head += 64;
	ring_note_head(&ring);
	CHECK_EQ(ring_peek(&ring).left, 0);
	CHECK_EQ(ring.tail, control.data_head);
	buffer_deinit(&ring.wrapped);
}
