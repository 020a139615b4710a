#include "track/capture.h"

#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/number.h"
#include "track/limits.h"

#define SIDE_BAND_STALL_NS (2 * NS_PER_S)
#define LOADER_STALL_NS (10 * NS_PER_S)
#define FINISH_PATIENCE_NS (15 * NS_PER_S)
/* Rings wake us only at their watermark, so they are drained on a timer too. */
#define BUSY_ROUND_NS (25 * NS_PER_MS)
/* New mappings and threads are probed only after a round. */
#define PROBING_ROUND_NS (2 * NS_PER_MS)
#define IDLE_ROUND_NS (100 * NS_PER_MS)
#define PLACEMENT_PATIENCE_NS (20 * NS_PER_MS)
#define TARGET_PATIENCE_NS NS_PER_S
/* On an idle machine, waking up is most of our cost. */
#define ALWAYS_ON_ROUND_NS (250 * NS_PER_MS)
#define LIMITS_INTERVAL_NS (250 * NS_PER_MS)
#define SAMPLES_BETWEEN_SIDE_BAND_READS 64
/* With less room than this, the kernel may already have dropped a record. */
#define LARGEST_SIDE_RECORD (4 * KIB + 128)

static void poll_rings(struct capture *capture, const ring_list *rings)
{
	vec_each(ring, rings)
		vec_push(&capture->polled, (struct pollfd){ .fd = ring->fd, .events = POLLIN });
}

int capture_init(struct capture *capture, const struct capture_options *options, struct error *err)
{
	struct sampler *sampler = options->sampler;
	*capture = (struct capture){ .sampler = sampler,
		                     .only_counts = options->only_counts,
		                     .wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK) };
	if (capture->wake_fd < 0)
		return err_set(err, errno, "cannot create an eventfd");
	capture->side_band = worker_create(capture->wake_fd, SIDE_BAND_STALL_NS, err);
	capture->loader = worker_create(capture->wake_fd, LOADER_STALL_NS, err);
	capture->placer = worker_create(capture->wake_fd, SIDE_BAND_STALL_NS, err);
	if (!capture->side_band || !capture->loader || !capture->placer)
		return -1;
	files_init(&capture->files, sampler->home, capture->side_band, capture->loader,
	           options->max_leases);
	capture->files.images.naming = options->naming;
	capture->groups = (struct groups){ .host = options->host, .side_band = capture->side_band };
	capture->timeline.groups = &capture->groups;
	capture->timeline.placer = capture->placer;
	capture->timeline.files = &capture->files;
	if (sampler->features & FEATURE_CLOCKID)
		capture->timeline.wall_offset = clock_ns(CLOCK_REALTIME) - monotonic_ns();
	samples_init(&capture->samples, &capture->timeline, options->segment, options->containers);
	capture->jits = (struct jits){ .workers = { capture->side_band, capture->loader },
		                       .timeline = &capture->timeline,
		                       .notes = &sampler->notes };
	capture->samples.stacks.kernel.has_code_reports = sampler->reports_kernel_code;
	capture->samples.stacks.jits = &capture->jits;
	if (options->jvm_attach && jits_allow_attach(&capture->jits, capture->wake_fd, err) < 0)
		return -1;
	if (probes_init(&capture->probes, sampler, &capture->samples, capture->wake_fd, err) < 0)
		return -1;
	capture->branches = (struct branches){ .source = options->branch_source,
		                               .samples = &capture->samples,
		                               .command_pid = sampler->options->command_pid };
	vec_push(&capture->polled, (struct pollfd){ .fd = -1, .events = POLLIN });
	poll_rings(capture, &sampler->sample_rings);
	poll_rings(capture, &sampler->side_rings);
	vec_push(&capture->polled, (struct pollfd){ .fd = capture->wake_fd, .events = POLLIN });
	vec_push(&capture->polled, (struct pollfd){ .fd = -1, .events = POLLIN });
	return 0;
}

/* On a kernel that cannot use our clock, the first event has to stand for the present. */
static bool parse_record(struct capture *capture, const struct event_layout *layout,
                         struct cursor record, struct event *ret)
{
	if (!event_parse(layout, record, ret))
		return false;
	if (!capture->timeline.wall_offset)
		capture->timeline.wall_offset = clock_ns(CLOCK_REALTIME) - ret->time;
	return true;
}

static void add_side_loss(struct capture *capture, uint64_t time)
{
	timeline_add_loss(&capture->timeline, time);
	kernel_distrust_code(&capture->samples.stacks.kernel,
	                     max_u64(time, capture->timeline.newest_time));
}

static void drain_side_ring(struct capture *capture, struct ring *ring)
{
	const struct event_layout *layout = &capture->sampler->side_layout;
	struct event event = { 0 };

	ring_note_head(ring);

	/* The kernel reports a loss only with the next record, when samples may have passed. */
	bool was_full = ring->size - (ring->head - ring->tail) <
	                min_u64(LARGEST_SIDE_RECORD, ring->size / 8);

	for (struct cursor record = ring_peek(ring); record.left; record = ring_peek(ring)) {
		if (!parse_record(capture, layout, record, &event)) {
			capture->losses.records++;
		} else if (event.type == EVENT_LOST) {
			capture->losses.records += event.lost;
			add_side_loss(capture, event.time);
		} else if (event.type == EVENT_KERNEL_CODE || event.type == EVENT_BPF_LOAD) {
			kernel_add_event(&capture->samples.stacks.kernel, capture->side_band,
			                 &event);
		} else {
			branches_follow(&capture->branches, &event);
			timeline_add(&capture->timeline, layout, record, &event);
		}
		ring_consume(ring, record);
	}
	if (was_full)
		add_side_loss(capture, event.time);
}

static void drain_side_band(struct capture *capture)
{
	if (capture->has_stopped)
		return;
	vec_each(ring, &capture->sampler->side_rings)
		drain_side_ring(capture, ring);
}

/* A counter's interrupt can come late, when the thread has entered the kernel. The user code that
 * caused it is still on the stack, and the kernel's address is not ours to keep. */
static void undo_skid(struct sample_event *sample)
{
	if (sample->in_kernel)
		sample->pc = 0;
	sample->in_kernel = false;
}

static void take_sample(struct capture *capture, struct event *event)
{
	const struct hook *hook = hooks_receive(&capture->probes.hooks, event);
	int at = hook ? (int)hook->event_at : sampler_event_of(capture->sampler, event);

	/* Pid 0 is the idle task, or a task outside our pid namespace. */
	if (at < 0 || !event->pid || event->time < capture->start_time)
		return;
	if (capture->is_shedding) {
		capture->losses.samples++;
		return;
	}
	if (!event->sample.period)
		event->sample.period = capture->sampler->events.items[at].attr.sample_period;
	if (capture->sampler->events.items[at].attr.exclude_kernel)
		undo_skid(&event->sample);
	capture->timeline.newest_time = max_u64(capture->timeline.newest_time, event->time);
	timeline_advance(&capture->timeline, event->time);
	if (hook && !probes_want_hit(&capture->probes, hook, event))
		return;

	struct pending_sample sample = pending_describe(&capture->timeline, event, (size_t)at);

	if (hook)
		probes_describe_hit(&capture->probes, hook, &sample);
	if (capture->only_counts)
		capture->counted += samples_select(&capture->samples, sample.groups.counted);
	else if (capture->sampler->events.items[at].attr.context_switch)
		waits_begin(&capture->waits, &capture->samples, &sample);
	else
		samples_submit(&capture->samples, &sample);
}

static void take_loss(struct capture *capture, uint64_t count)
{
	capture->losses.samples += count;
	capture->reported_losses += count;
	waits_drop(&capture->waits);
}

static void take_record(struct capture *capture, struct ring *ring)
{
	struct cursor record = ring_peek(ring);
	struct event event;

	if (!parse_record(capture, &capture->sampler->sample_layout, record, &event))
		capture->losses.samples++;
	else if (event.type == EVENT_SAMPLE)
		take_sample(capture, &event);
	else if (event.type == EVENT_SWITCH)
		waits_switch(&capture->waits, &capture->samples, &event);
	else if (event.type == EVENT_LOST)
		take_loss(capture, event.lost);
	else if (event.type == EVENT_THROTTLE)
		capture->losses.throttles++;
	ring_consume(ring, record);
}

static void queue_ring(struct capture *capture, struct ring *ring)
{
	struct event event;

	if (!ring_peek_sample_time(ring, &event.time)) {
		struct cursor record = ring_peek(ring);

		if (!record.left)
			return;
		event_parse(&capture->sampler->sample_layout, record, &event);
	}
	order_push(&capture->ready_rings, event.time, ring);
}

static void retry(struct capture *capture, enum patience patience)
{
	samples_retry(&capture->samples, patience);
	branches_write(&capture->branches, patience);
	capture->losses.dropped_branches = capture->branches.dropped;
	capture->losses.branch_gaps = capture->branches.gaps;
}

/* An answer that comes in time spares the first samples after an exec from being parked, and
 * gives them their process's inner pid. */
static void await_placements(struct capture *capture)
{
	const struct timeline *timeline = &capture->timeline;
	struct pollfd wake = { .fd = capture->wake_fd, .events = POLLIN };
	eventfd_t wakes;

	while (capture->ready_rings.heap.len && timeline->scans > timeline->snapshots &&
	       monotonic_ns() < capture->drained_at + PLACEMENT_PATIENCE_NS) {
		if (poll(&wake, 1, 1) > 0)
			eventfd_read(capture->wake_fd, &wakes);
		worker_collect(capture->placer);
		drain_side_band(capture);
	}
}

/* A long round has more samples than can be parked, so it takes tables as they become ready. */
static void keep_up(struct capture *capture)
{
	drain_side_band(capture);
	worker_collect(capture->loader);
}

/* Whatever led up to a sample was written before it. So with the samples' heads noted first and
 * the side-band drained second, no sample misses its mapping. */
static void drain_round(struct capture *capture)
{
	struct timeline *timeline = &capture->timeline;
	uint64_t settled = timeline->newest_time;
	size_t taken = 0;
	struct ring *next;

	capture->drained_at = monotonic_ns();
	if (capture->sampler->features & FEATURE_CLOCKID)
		settled = capture->drained_at;
	vec_each(ring, &capture->sampler->sample_rings) {
		ring_note_head(ring);
		queue_ring(capture, ring);
	}
	branches_drain(&capture->branches);
	drain_side_band(capture);
	await_placements(capture);
	branches_place(&capture->branches);
	if (capture->branches.source)
		settled = min_u64(settled, capture->branches.source->horizon);
	while ((next = order_pop(&capture->ready_rings, UINT64_MAX))) {
		if (capture->ready_rings.heap.len)
			ring_prefetch(capture->ready_rings.heap.items[0].item);
		take_record(capture, next);
		queue_ring(capture, next);
		if (++taken % SAMPLES_BETWEEN_SIDE_BAND_READS == 0)
			keep_up(capture);
	}
	timeline_advance(timeline, settled);
	tasks_forget_exited(&timeline->tasks, settled);
	retry(capture, MAY_WAIT);
	probes_follow(&capture->probes);
	capture->has_news = false;
	capture->is_busy = taken > 0;
	if (capture->drained_at >= capture->limits_read_at + LIMITS_INTERVAL_NS) {
		capture->limits_read_at = capture->drained_at;
		limits_read(&capture->groups);
	}
}

static void collect_jobs(struct capture *capture)
{
	size_t finished = worker_collect(capture->side_band);

	finished += worker_collect(capture->placer);
	finished += worker_collect(capture->loader);
	finished += jits_serve(&capture->jits, capture->has_stopped);
	finished += probes_collect(&capture->probes);
	capture->has_news |= finished > 0;
	if (finished)
		retry(capture, MAY_WAIT);
}

/* Does all but drain the samples. Returns whether the trace or a ring of theirs asked for that. */
static bool serve(struct capture *capture, int fd, uint64_t deadline)
{
	const struct branch_source *trace = capture->branches.source;
	struct pollfd *polled = capture->polled.items;
	size_t count = capture->polled.len;
	uint64_t now = monotonic_ns();
	uint64_t wait_ms = deadline > now ? (deadline - now + NS_PER_MS - 1) / NS_PER_MS : 0;
	eventfd_t wakes;

	polled[0].fd = trace && !trace->has_ended ? trace->fd : -1;
	polled[count - 1].fd = fd;
	poll(polled, count, (int)wait_ms);
	drain_side_band(capture);
	if (polled[count - 2].revents)
		eventfd_read(capture->wake_fd, &wakes);
	collect_jobs(capture);
	for (size_t i = 0; i < 1 + capture->sampler->sample_rings.len; i++) {
		if (polled[i].revents)
			return true;
	}
	return false;
}

static bool is_learning(const struct capture *capture)
{
	return capture->timeline.scans || capture->groups.look_ups ||
	       capture->groups.is_reading_cpu || jits_are_attaching(&capture->jits);
}

/* A chosen process may end right after the start. Its files are few, unlike a whole machine's. */
static void await_targets(struct capture *capture)
{
	uint64_t deadline = monotonic_ns() + TARGET_PATIENCE_NS;

	while ((capture->files.opening.total || capture->groups.look_ups) &&
	       monotonic_ns() < deadline)
		serve(capture, -1, monotonic_ns() + BUSY_ROUND_NS);
}

void capture_scan(struct capture *capture)
{
	const struct sampler *sampler = capture->sampler;
	pid_list everyone = { 0 };

	if (!sampler->follows_tasks)
		proc_list_processes(sampler->home, &everyone);
	vec_each(pid, &everyone)
		timeline_scan(&capture->timeline, *pid);
	vec_each(pid, &sampler->processes)
		timeline_scan(&capture->timeline, *pid);
	vec_free(&everyone);
	/* On a machine that keeps starting programs, there is never a moment with no scan at all.
	 */
	while (capture->timeline.snapshots)
		serve(capture, -1, monotonic_ns() + BUSY_ROUND_NS);
	if (sampler->follows_tasks)
		await_targets(capture);
	timeline_advance(&capture->timeline, 0);
}

int capture_set_probes(struct capture *capture, struct error *err)
{
	struct probes *probes = &capture->probes;
	uint64_t deadline = monotonic_ns() + SIDE_BAND_STALL_NS;

	/* --container selects by names, which may still be on their way. */
	while (probes->sampler && capture->groups.look_ups && monotonic_ns() < deadline)
		serve(capture, -1, monotonic_ns() + BUSY_ROUND_NS);
	probes_pin(probes);
	for (probes_follow(probes); !probes_are_settled(probes); probes_follow(probes))
		serve(capture, -1, monotonic_ns() + BUSY_ROUND_NS);
	probes->has_started = true;
	if (!probes->hooks.failure.text[0])
		return 0;
	*err = probes->hooks.failure;
	return -1;
}

void capture_start(struct capture *capture)
{
	limits_read(&capture->groups);
	sampler_start(capture->sampler);
	capture->drained_at = monotonic_ns();
	capture->is_busy = true;
	if (capture->sampler->features & FEATURE_CLOCKID)
		capture->start_time = capture->drained_at;
}

static uint64_t next_round(const struct capture *capture)
{
	bool has_changes = capture->timeline.waiting.heap.len > 0;

	if (capture->probes.sampler && (has_changes || capture->has_news))
		return capture->drained_at + PROBING_ROUND_NS;
	if (capture->sampler->options->is_always_on)
		return capture->drained_at + ALWAYS_ON_ROUND_NS;
	return capture->drained_at + ((capture->is_busy || has_changes) && !capture->only_counts
	                                      ? BUSY_ROUND_NS
	                                      : IDLE_ROUND_NS);
}

void capture_step(struct capture *capture, int fd, uint64_t deadline)
{
	if (serve(capture, fd, min_u64(next_round(capture), deadline)) ||
	    monotonic_ns() >= min_u64(next_round(capture), deadline))
		drain_round(capture);
}

/* Only up to the last round: what happened since is still in the rings. */
static void flush_waits(struct capture *capture)
{
	uint64_t until = capture->sampler->features & FEATURE_CLOCKID
	                         ? capture->drained_at
	                         : capture->timeline.newest_time;

	waits_flush(&capture->waits, &capture->samples, until + capture->timeline.wall_offset);
}

void capture_tidy(struct capture *capture)
{
	flush_waits(capture);
	probes_tidy(&capture->probes, capture->drained_at);
	branches_tidy(&capture->branches);
	groups_trim(&capture->groups);
	jits_trim(&capture->jits);
	walk_times_trim(&capture->samples.stacks.times);
	images_trim(&capture->files.images);
}

/* A loss at the very end has no later record to be reported with. */
static void count_last_losses(struct capture *capture)
{
	uint64_t all =
		event_fds_finish(&capture->sampler->fds) + probes_lost_hits(&capture->probes);

	capture->losses.samples += all - min_u64(all, capture->reported_losses);
}

int capture_finish(struct capture *capture, struct error *err)
{
	struct sampler *sampler = capture->sampler;
	uint64_t deadline = monotonic_ns() + FINISH_PATIENCE_NS;
	int status = branches_stop(&capture->branches, err);

	sampler_stop(sampler);
	probes_stop(&capture->probes);
	drain_round(capture);
	flush_waits(capture);
	count_last_losses(capture);
	capture->has_stopped = true;
	limits_read(&capture->groups);
	while ((capture->samples.parked.len || capture->branches.queued.len ||
	        is_learning(capture)) &&
	       monotonic_ns() < deadline) {
		serve(capture, -1, monotonic_ns() + BUSY_ROUND_NS);
		retry(capture, MAY_WAIT);
	}
	retry(capture, MUST_FINISH);
	return status;
}

void capture_deinit(struct capture *capture)
{
	if (!capture->sampler)
		return;
	capture->files.images.loader = NULL;
	worker_destroy(capture->placer);
	worker_destroy(capture->side_band);
	worker_destroy(capture->loader);
	branches_deinit(&capture->branches);
	probes_deinit(&capture->probes);
	jits_deinit(&capture->jits);
	waits_drop(&capture->waits);
	samples_deinit(&capture->samples);
	timeline_deinit(&capture->timeline);
	files_deinit(&capture->files);
	groups_deinit(&capture->groups);
	order_deinit(&capture->ready_rings);
	vec_free(&capture->polled);
	close_fd(&capture->wake_fd);
}
