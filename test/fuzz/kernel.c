/* The kernel's records and BTS. The input is the five words of an event_layout, a word of flags,
 * and the content of a ring, which also serves as the AUX area and as a program's BTF. */
#include "base/alloc.h"
#include "base/number.h"
#include "branch/bts_thread.h"
#include "bts.h"
#include "fuzz.h"
#include "kernel/bpf_programs.h"
#include "source/perf/perf_record.h"
#include "system/perf_abi.h"

#define RING_BYTES 4096
#define BTF_TYPES 4
#define WORD sizeof(uint64_t)

static struct event_layout take_layout(struct cursor *input)
{
	struct event_layout layout = { .sample_type = cur_u64(input) };

	layout.user_regs_mask = cur_u64(input);
	layout.read_format = cur_u64(input);
	layout.branch_sample_type = cur_u64(input);
	layout.interrupt_regs_mask = cur_u64(input);

	uint64_t flags = cur_u64(input);

	layout.lacks_trailer = flags & 1;
	layout.has_build_ids = flags & 2;
	layout.lacks_exec_flag = flags & 4;
	return layout;
}

static void parse_record(const struct event_layout *layout, struct cursor record)
{
	/* A copy of its own, so that ASan sees a read past the record. */
	auto_free void *copy = xmemdup(record.at, record.left);
	struct registers registers;
	struct event event;

	if (!event_parse(layout, cur_make(copy, record.left), &event, &registers))
		return;
	if (event.type == EVENT_MMAP)
		touch_text(event.mmap.path);
	else if (event.type == EVENT_COMM)
		touch_text(event.comm.name);
	else if (event.type == EVENT_CGROUP)
		touch_text(event.cgroup.path);
	else if (event.type == EVENT_KERNEL_CODE)
		touch_text(event.code.name);
	else if (event.type == EVENT_SAMPLE)
		free(xmemdup(event.sample.user_stack.at, event.sample.user_stack.left));
}

static void check_branches(void *context, struct event *batch)
{
	size_t count = bts_count(batch->branches.records).kept;
	auto_free struct branch *branches = xmalloc(count * sizeof(*branches));

	(void)context;
	REQUIRE(bts_emit(batch->branches.records, branches) == count);
	for (size_t i = 0; i < count; i++)
		REQUIRE((int64_t)branches[i].from_pc > 0 && (int64_t)branches[i].to_pc > 0);
}

/* Records cross the ring's end. As from the kernel, each is a whole number of words. */
static struct ring fill_ring(struct cursor records, uint8_t *data,
                             struct perf_event_mmap_page *control)
{
	size_t len = min_u64(records.left, RING_BYTES) / WORD * WORD;
	size_t tail = RING_BYTES - len / 2 / WORD * WORD;

	for (size_t i = 0; i < len; i++)
		data[(tail + i) % RING_BYTES] = records.at[i];
	for (size_t at = 0; at < len;) {
		struct perf_event_header *header = (void *)(data + (tail + at) % RING_BYTES);

		header->size -= header->size % WORD;
		at += header->size ? header->size : len;
	}
	*control = (struct perf_event_mmap_page){ .data_head = tail + len };
	return (struct ring){
		.fd = -1, .control = control, .data = data, .size = RING_BYTES, .tail = tail
	};
}

static void read_records(const struct event_layout *layout, struct ring ring)
{
	if (layout->sample_type & PERF_SAMPLE_STACK_USER) {
		ring.stack_bytes = WORD;
		ring.bytes_after_stack = WORD;
	}
	ring_note_head(&ring);
	for (struct cursor record = ring_peek(&ring); record.left; record = ring_peek(&ring)) {
		uint64_t time;

		ring_peek_sample_time(&ring, &time);
		ring_prefetch(&ring);
		parse_record(layout, record);
		ring_consume(&ring, record);
	}
	buffer_deinit(&ring.wrapped);
}

static void read_branches(struct ring ring, uint8_t *aux)
{
	struct bts_thread thread = { .sink.take = check_branches,
		                     .ring = ring,
		                     .aux = aux,
		                     .aux_size = aux ? RING_BYTES : 0 };

	bts_thread_drain(&thread);
	bts_thread_finish(&thread);
	buffer_deinit(&thread.gathered);
	buffer_deinit(&thread.ring.wrapped);
}

void fuzz_kernel(struct cursor input)
{
	struct event_layout layout = take_layout(&input);
	auto_free uint8_t *data = xcalloc(RING_BYTES, 1);
	struct perf_event_mmap_page control;

	for (uint32_t type_id = 0; type_id < BTF_TYPES; type_id++)
		touch_text(btf_function_name(input, type_id));
	parse_record(&layout, input);
	read_records(&layout, fill_ring(input, data, &control));
	read_branches(fill_ring(input, data, &control), NULL);
	read_branches(fill_ring(input, data, &control), data);
}
