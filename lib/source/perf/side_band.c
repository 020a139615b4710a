/* A process's files must be opened before it ends, so its records should be read at once. But the
 * task that writes a record pays for the interrupt at a ring's watermark, whether or not anyone
 * polls, and a watermark cannot be changed. So these rings have a high one, and each CPU has a
 * doorbell: a second ring, which gets short forms of the same records and has a low watermark. It
 * is never read. Each look leaves it room for only a few records, and a full ring wakes nobody.
 *
 * What follows a wake-up is fetched by the clock, until a look finds nothing. If records keep
 * coming, nothing is polled, and they are read in batches. Most processes of a storm have then
 * ended before we hear of them, and are spared our reads of their /proc. */
#include "source/perf/side_band.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "system/cgroupfs.h"

/* An exec writes at least its name, and the mappings of its program and of the vDSO. */
#define LEAST_EXEC_BYTES (40 + 2 * 64)
#define LEAST_EXEC_BYTES_AT_DOORBELL (24 + 2 * 48)
/* That of an exec whose program has a path of 250 bytes. */
#define DOORBELL_ROOM_BYTES 400
/* The unit of poll's timeout. */
#define SHORTEST_PAUSE_NS NS_PER_MS
/* A pause is this small a part of the time for which records have kept coming. */
#define STORM_FOR_EACH_PAUSE 8
/* A CPU needs at least so long to write a byte of records. That limits a pause to 4 ms with the
 * largest rings, and to 1 ms with those of 128 KiB. */
#define NS_PER_BYTE 8
/* With less room than this, the kernel may already have dropped a record. */
#define LARGEST_RECORD (4 * KIB + 128)

/* A probe misses hits until its file's mapping has been read. */
static bool is_urgent(const struct sampler *sampler)
{
	return sampler_has_probes(sampler->options);
}

/* It listens to whole CPUs even for a few tasks, since each event of a task slows its clones. */
bool side_band_has_doorbells(const struct sampler *sampler)
{
	return (sampler->features & FEATURE_CPU_WIDE) && !is_urgent(sampler) &&
	       sampler_can_spare(sampler, 2);
}

/* The kernel wakes us when it has written more than this. */
uint32_t side_band_watermark(const struct sampler *sampler, size_t ring_bytes)
{
	if (side_band_has_doorbells(sampler))
		return (uint32_t)(ring_bytes / 4);
	return is_urgent(sampler) ? 1 : LEAST_EXEC_BYTES - 1;
}

uint32_t doorbell_watermark(void)
{
	return LEAST_EXEC_BYTES_AT_DOORBELL - 1;
}

struct perf_event_attr attr_doorbell(unsigned features)
{
	struct perf_event_attr attr = attr_quiet(features);

	attr.sample_id_all = 0;
	attr.comm = 1;
	attr.mmap = 1;
	return attr;
}

/* Returns whether it has had records since the last time. */
static bool reset_doorbell(struct ring *ring)
{
	uint64_t former_head = ring->head;

	ring_note_head(ring);
	ring_release((struct ring_space){ ring->control,
	                                  ring->head + DOORBELL_ROOM_BYTES - ring->size });
	return ring->head != former_head;
}

static bool is_sample(struct cursor record)
{
	return cur_u32(&record) == PERF_RECORD_SAMPLE;
}

/* The only samples in these rings are those of the tracepoint for moves. */
static struct event parse_move(const struct sampler *sampler, struct cursor record)
{
	struct cursor rest = cur_from(record, 2 * sizeof(uint64_t)); /* the header and the mover */
	struct event event = { .time = cur_u64(&rest) };
	auto_free char *path =
		move_parse(&sampler->moves, cur_slice(&rest, cur_u32(&rest)), &event.tid);

	if (!path || !sampler->info.tells_moves)
		return event;
	event.type = EVENT_MOVE;
	event.is_inside = false;
	vec_each(name, &sampler->options->cgroups)
		event.is_inside |= cgroup_may_lie_in(path, *name);
	/* Only below one of our cgroups can a thread of our processes move alone. */
	event.pid = event.is_inside ? proc_process_of(sampler->home, event.tid) : event.tid;
	return event;
}

static void drain_ring(struct side_band *side_band, const struct sampler *sampler,
                       struct ring *ring, struct event_sink sink)
{
	struct event event = { 0 };
	/* The kernel reports a loss only with the next record, when samples may have passed. */
	bool was_full =
		ring->size - (ring->head - ring->tail) < min_u64(LARGEST_RECORD, ring->size / 8);

	for (struct cursor record = ring_peek(ring); record.left; record = ring_peek(ring)) {
		if (is_sample(record))
			event = parse_move(sampler, record);
		else if (!event_parse(&sampler->side_layout, record, &event, NULL))
			event = (struct event){ EVENT_LOST, .time = side_band->newest_time,
				                .lost = 1 };
		side_band->newest_time = max_u64(side_band->newest_time, event.time);
		event.type = event.type == EVENT_LOST ? EVENT_GAP : event.type;
		event_send(sink, &event);
		ring_consume(ring, record);
	}
	if (was_full)
		event_send(sink, &(struct event){ EVENT_GAP, .time = event.time });
}

static void plan_next_drain(struct side_band *side_band, struct sampler *sampler, bool had_records)
{
	struct source_info *info = &sampler->info;
	uint64_t now = monotonic_ns();

	if (!had_records) {
		if (now >= info->side_band_due_at) {
			side_band->busy_since = info->side_band_due_at = 0;
			info->is_side_band_paused = false;
		}
		return;
	}
	if (!side_band->busy_since)
		side_band->busy_since = now;

	uint64_t pause = min_u64((now - side_band->busy_since) / STORM_FOR_EACH_PAUSE,
	                         sampler->side_rings.items[0].size * NS_PER_BYTE);

	info->is_side_band_paused = pause >= SHORTEST_PAUSE_NS;
	info->side_band_due_at = now + max_u64(pause - pause % NS_PER_MS, SHORTEST_PAUSE_NS);
}

void side_band_drain(struct side_band *side_band, struct sampler *sampler, struct event_sink sink)
{
	bool had_records = false;

	vec_each(ring, &sampler->doorbells)
		had_records |= reset_doorbell(ring);
	vec_each(ring, &sampler->side_rings) {
		ring_note_head(ring);
		if (ring->head == ring->tail)
			continue;
		had_records = true;
		drain_ring(side_band, sampler, ring, sink);
	}
	if (!is_urgent(sampler))
		plan_next_drain(side_band, sampler, had_records);
}
