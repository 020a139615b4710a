#include "source/perf/wakeups.h"

#include "source/rings/chain_records.h"
#include "system/tracefs.h"

void wakeups_open(struct sampler *sampler)
{
	auto_buffer struct buffer format = { 0 };
	struct perf_event_attr attr;

	if (!sampler->options->off_cpu ||
	    !sampler_find_tracepoint(sampler, "sched/sched_wakeup", &attr, &format))
		return;
	sampler->woken_tid_at = tracefs_field_offset(buffer_cursor(&format), "pid_t pid");
	if (!sampler->woken_tid_at)
		return;
	attr.sample_type = CHAIN_SAMPLE_TYPE(sampler->sample_layout);
	for (size_t at = 0; at < sampler->cpus.len; at++) {
		struct ring *ring = &sampler->sample_rings.items[at];
		auto_close int fd = perf_open(&attr, -1, sampler->cpus.items[at].number, 0);

		if (fd < 0 || ring_connect(ring->fd, fd) < 0)
			return;
		ring->wakeup_id = event_read(fd).id;
		vec_push(&sampler->fds.held, (struct event_fd){ take_fd(&fd), false });
	}
	sampler->info.tells_wakeups = true;
}

struct event wakeup_parse(const struct sampler *sampler, struct cursor record)
{
	struct cursor rest = cur_from(record, 3 * sizeof(uint64_t)); /* header, pc and waker */
	struct event event = { EVENT_WAKEUP, .time = cur_u64(&rest) };

	cur_take(&rest, sampler->sample_rings.items[0].address_bytes);
	cur_take(&rest, 2 * sizeof(uint64_t)); /* the id and the CPU */

	struct cursor tid = cur_from(cur_slice(&rest, cur_u32(&rest)), sampler->woken_tid_at);

	event.tid = cur_u32(&tid);
	return event;
}
