#include "source/perf/wakeups.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/number.h"
#include "source/rings/chain_records.h"
#include "system/tracefs.h"

/* The tracepoint gives a thread's number in the host's pid namespace, and the samples in ours. */
static bool find_tracepoint(struct sampler *sampler, int64_t *id)
{
	auto_close int self = ns_open_process(sampler->home, (uint32_t)getpid());
	auto_free char *events = tracefs_find_events(sampler->home->root);
	auto_buffer struct buffer format = { 0 };

	if (!events || ns_inode(self, "pid") != INITIAL_PID_NAMESPACE)
		return false;

	auto_free char *path = xasprintf(".%s/sched/sched_wakeup", events);
	auto_close int dir = openat(sampler->home->root, path, O_PATH | O_CLOEXEC);

	sampler->woken_tid_at =
		tracefs_field_offset(read_text_at(dir, "format", 16 * KIB, &format), "pid_t pid");
	return sampler->woken_tid_at && read_number_at(dir, "id", id) == 0;
}

void wakeups_open(struct sampler *sampler)
{
	struct perf_event_attr attr = attr_quiet(sampler->features);
	int64_t id;

	if (!sampler->options->off_cpu || !find_tracepoint(sampler, &id))
		return;
	attr.type = PERF_TYPE_TRACEPOINT;
	attr.config = (uint64_t)id;
	attr.sample_period = 1;
	attr.sample_type = CHAIN_SAMPLE_TYPE(sampler->sample_layout);
	attr.exclude_kernel = 0;
	for (size_t at = 0; at < sampler->cpus.len; at++) {
		struct ring *ring = &sampler->sample_rings.items[at];
		auto_close int fd = perf_open(&attr, -1, sampler->cpus.items[at].number, 0);

		if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0 ||
		    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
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
