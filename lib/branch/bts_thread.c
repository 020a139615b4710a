/* With intel_bts, the CPU writes records to the AUX area and the ring announces each finished
 * range. What lies between two ranges is padding, and is not all zeroed. With the older event, the
 * kernel copies the CPU's buffer to the ring, as samples that share one time, or loses it whole. */
#include "branch/bts_thread.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/fd.h"
#include "base/number.h"

#define WANTED_BYTES (2 * MIB)
#define MIN_AUX_BYTES (32 * KIB)
/* An announcement comes with each context switch. */
#define ANNOUNCEMENT_RING_BYTES (64 * KIB)
#define LARGEST_ANNOUNCEMENT 128
/* The CPU's buffer of 64 KiB, at 48 bytes a sample, and a report of a loss. */
#define LARGEST_BATCH (129 * KIB)
#define MIN_SAMPLE_RING_BYTES (256 * KIB)
/* With less room than this, the driver may have stopped without a word. */
#define AUX_MARGIN (4 * KIB)

static int map_samples(struct bts_thread *thread, int fd)
{
	for (size_t size = WANTED_BYTES; size >= MIN_SAMPLE_RING_BYTES; size /= 2) {
		int copy = dup(fd);

		if (copy < 0)
			break;
		if (ring_init(&thread->ring, copy, size) == 0)
			return 0;
	}
	return -1;
}

/* A writable mapping tells the kernel not to overwrite what is unread. */
static int map_aux(struct bts_thread *thread)
{
	struct ring *ring = &thread->ring;
	size_t offset = (size_t)getpagesize() + ring->size;

	for (size_t size = WANTED_BYTES; size >= MIN_AUX_BYTES; size /= 2) {
		ring->control->aux_offset = offset;
		ring->control->aux_size = size;

		void *aux = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring->fd,
		                 (off_t)offset);

		if (aux != MAP_FAILED) {
			thread->aux = aux;
			thread->aux_size = size;
			return 0;
		}
	}
	return -1;
}

int bts_thread_map(struct bts_thread *thread, int fd, bool has_aux)
{
	auto_close int event = fd;

	if (!has_aux)
		return map_samples(thread, event);
	if (ring_init(&thread->ring, take_fd(&event), ANNOUNCEMENT_RING_BYTES) < 0)
		return -1;
	return map_aux(thread);
}

static void give(struct bts_thread *thread, struct cursor records)
{
	thread->next.branches.records = records;
	event_send(thread->sink, &thread->next);
	thread->next.branches.follows_gap = false;
}

static void give_gathered(struct bts_thread *thread)
{
	if (thread->gathered.len)
		give(thread, buffer_cursor(&thread->gathered));
	thread->gathered.len = 0;
}

/* A thread that execs takes its process's id, and one that exits may have none left. */
static void read_tid(struct bts_thread *thread, struct cursor *body)
{
	cur_u32(body);

	uint32_t tid = cur_u32(body);

	if (tid == thread->next.pid)
		thread->next.tid = tid;
}

static void take_sample(struct bts_thread *thread, struct cursor body)
{
	uint64_t from_pc = cur_u64(&body);
	struct cursor ids = cur_slice(&body, sizeof(uint64_t));
	uint64_t time = cur_u64(&body);
	uint64_t record[] = { from_pc, cur_u64(&body), 0 };

	if (time != thread->next.time)
		give_gathered(thread);
	read_tid(thread, &ids);
	thread->next.time = time;
	thread->next.cpu = cur_u32(&body);
	buffer_put(&thread->gathered, record, sizeof(record));
}

static void take_range(struct bts_thread *thread, struct cursor body)
{
	uint64_t offset = cur_u64(&body);
	uint64_t size = cur_u64(&body);
	uint64_t flags = cur_u64(&body);
	/* The driver ends a range before the end of the area. */
	struct cursor rest =
		cur_from(cur_make(thread->aux, thread->aux_size), offset & (thread->aux_size - 1));
	struct cursor records = cur_slice(&rest, size);

	read_tid(thread, &body);
	thread->next.time = cur_u64(&body);
	thread->next.cpu = cur_u32(&body);
	if (records.left)
		give(thread, records);
	thread->aux_tail = offset + size;
	if (records.failed || (flags & PERF_AUX_FLAG_TRUNCATED)) {
		thread->next.branches.follows_gap = true;
		thread->was_truncated = true;
	}
}

static void take_record(struct bts_thread *thread, struct cursor record)
{
	struct cursor body = cur_from(record, sizeof(struct perf_event_header));
	uint32_t type = cur_u32(&record);

	if (type == PERF_RECORD_SAMPLE && !thread->aux) {
		take_sample(thread, body);
	} else if (type == PERF_RECORD_AUX && thread->aux) {
		take_range(thread, body);
	} else if (type == PERF_RECORD_LOST || type == PERF_RECORD_THROTTLE) {
		give_gathered(thread);
		thread->next.branches.follows_gap = true;
	}
}

static void read_ring(struct bts_thread *thread)
{
	struct ring *ring = &thread->ring;

	ring_note_head(ring);
	if (ring->head != ring->tail)
		thread->was_full = ring->size - (ring->head - ring->tail) <
		                   (thread->aux ? LARGEST_ANNOUNCEMENT : LARGEST_BATCH);
	for (struct cursor record = ring_peek(ring); record.left; record = ring_peek(ring)) {
		take_record(thread, record);
		ring_consume(ring, record);
	}
	give_gathered(thread);
}

static uint64_t aux_head(const struct bts_thread *thread)
{
	return __atomic_load_n(&thread->ring.control->aux_head, __ATOMIC_ACQUIRE);
}

/* Gives back what has been read, and returns whether the kernel may have stopped tracing. It could
 * run out of room until the very moment of the release, so the head is read after it. A lost
 * announcement may have been that of a truncation. */
static bool release_aux(struct bts_thread *thread)
{
	uint64_t old_tail = __atomic_exchange_n(&thread->ring.control->aux_tail, thread->aux_tail,
	                                        __ATOMIC_SEQ_CST);

	return thread->was_truncated || thread->was_full ||
	       aux_head(thread) - old_tail + AUX_MARGIN > thread->aux_size;
}

/* Disabling flushes the CPU's buffer, so the gap lies exactly after what is read next. */
static void stop_and_read(struct bts_thread *thread)
{
	ioctl(thread->ring.fd, PERF_EVENT_IOC_DISABLE, 0);
	read_ring(thread);
}

void bts_thread_drain(struct bts_thread *thread)
{
	read_ring(thread);
	if (!thread->aux || !release_aux(thread))
		return;
	stop_and_read(thread);
	thread->aux_tail = aux_head(thread);
	release_aux(thread);
	thread->next.branches.follows_gap = true;
	thread->was_truncated = false;
	thread->was_full = false;
	ioctl(thread->ring.fd, PERF_EVENT_IOC_ENABLE, 0);
}

void bts_thread_finish(struct bts_thread *thread)
{
	if (thread->ring.control)
		stop_and_read(thread);
	thread->next.branches.follows_gap |= thread->aux ? release_aux(thread) : thread->was_full;
	if (thread->next.branches.follows_gap)
		give(thread, cur_make(NULL, 0));
}

void bts_thread_deinit(struct bts_thread *thread)
{
	if (thread->aux)
		munmap(thread->aux, thread->aux_size);
	if (thread->ring.control)
		ring_deinit(&thread->ring);
	buffer_deinit(&thread->gathered);
	*thread = (struct bts_thread){ .sink = thread->sink, .next = thread->next };
}
