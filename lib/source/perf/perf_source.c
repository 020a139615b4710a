/* Whatever led up to a sample was written before it. So a round notes the heads of the sample rings
 * first and drains the side-band second, and no sample misses its mapping. The samples are then
 * merged by time, and sent while they still lie in their rings. */
#include "source/perf/perf_source.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "source/perf/wakeups.h"

/* Rings wake us only at their watermark, so they are drained on a timer too. */
#define BUSY_ROUND_NS (25 * NS_PER_MS)
#define IDLE_ROUND_NS (100 * NS_PER_MS)
/* On an idle machine, waking up is most of our cost. */
#define ALWAYS_ON_ROUND_NS (250 * NS_PER_MS)
#define SAMPLES_BETWEEN_SIDE_BAND_READS 64
#define SAMPLES_FOR_EACH_SIDE_RING 4
/* Of a loss that the kernel knows nothing of. */
#define UNREADABLE_ID UINT64_MAX

static bool has_our_clock(const struct perf_source *perf)
{
	return perf->sampler->features & FEATURE_CLOCKID;
}

/* On a kernel that cannot use our clock, the first event has to stand for the present. */
static void tell_clock(struct perf_source *perf, uint64_t time, struct event_sink sink)
{
	struct event clock = { .type = EVENT_CLOCK };

	clock.wall_offset =
		clock_ns(CLOCK_REALTIME) - (has_our_clock(perf) ? monotonic_ns() : time);
	perf->has_told_clock = true;
	event_send(sink, &clock);
}

static void send(struct perf_source *perf, struct event *event, struct event_sink sink)
{
	if (!perf->has_told_clock && event->time)
		tell_clock(perf, event->time, sink);
	perf->newest_time = max_u64(perf->newest_time, event->time);
	perf_meter_see_change(&perf->meter, event);
	event_send(sink, event);
}

/* Pid 0 is the idle task, or a task outside our pid namespace. */
static bool is_of_unseen_task(const struct event *event)
{
	return !event->pid && event->type != EVENT_CGROUP && event->type != EVENT_KERNEL_CODE &&
	       event->type != EVENT_BPF_LOAD && event->type != EVENT_LOST &&
	       event->type != EVENT_GAP && event->type != EVENT_THROTTLE &&
	       event->type != EVENT_WAKEUP;
}

struct side_band_sink {
	struct perf_source *perf;
	struct event_sink sink;
};

static void send_side_band(void *context, struct event *event)
{
	const struct side_band_sink *to = context;

	if (!is_of_unseen_task(event))
		send(to->perf, event, to->sink);
}

static void drain_side_band(struct perf_source *perf, struct event_sink sink)
{
	side_band_drain(
		&perf->side_band, perf->sampler,
		(struct event_sink){ send_side_band, &(struct side_band_sink){ perf, sink } });
}

/* Returns false if it is to be dropped. */
static bool complete_sample(struct perf_source *perf, struct event *event)
{
	struct sample_event *sample = &event->sample;
	int kind = sampler_event_of(perf->sampler, event);

	perf_meter_see_sample(&perf->meter, event, kind < 0);
	if (kind < 0)
		return false;

	const struct sampled_event *sampled = &perf->sampler->events.items[kind];

	event->kind = (uint32_t)kind;
	if (!sample->period)
		sample->period = sampled->attr.sample_period;
	if (sampled->is_of_memory && !faults_weigh(perf->sampler, sample))
		return false;
	/* A counter's interrupt can come late, when the thread has entered the kernel. The user
	 * code that caused it is still on the stack, and the kernel's address is not ours. */
	if ((sample->in_kernel && sampled->attr.exclude_kernel) ||
	    perf->sampler->options->only_counts) {
		sample->pc = 0;
		sample->in_kernel = false;
		sample->walked.left = 0;
	}
	/* The probes' source counts every hit, and drops some itself. */
	return sampled->spec.probe || (event->pid && event->time >= perf->start_time);
}

static void parse_record(const void *context, const struct ring *ring, struct cursor record,
                         struct event *ret, struct registers *registers)
{
	const struct sampler *sampler = context;
	struct event_layout layout = faults_layout_of_next(sampler, ring);

	if (ring_has_next(ring, ring->wakeup_id))
		*ret = wakeup_parse(sampler, record);
	else if (!event_parse(&layout, record, ret, registers))
		*ret = (struct event){ EVENT_LOST, .id = UNREADABLE_ID, .lost = 1 };
}

static void send_record(struct perf_source *perf, struct event *event, struct event_sink sink)
{
	if (event->type == EVENT_LOST && event->id != UNREADABLE_ID)
		perf->reported_losses += event->lost;
	if (event->type == EVENT_SAMPLE ? complete_sample(perf, event) : !is_of_unseen_task(event))
		send(perf, event, sink);
}

static void drain_round(struct perf_source *perf, struct event_sink sink)
{
	struct event round = { EVENT_ROUND,
		               .time = has_our_clock(perf) ? monotonic_ns() : perf->newest_time };
	ring_list *rings = &perf->sampler->sample_rings;
	size_t between_reads =
		SAMPLES_BETWEEN_SIDE_BAND_READS + SAMPLES_FOR_EACH_SIDE_RING * rings->len;
	size_t sent = 0;

	ring_reader_begin(&perf->reader, rings, perf->sampler->info.walk_ahead);
	drain_side_band(perf, sink);
	for (struct ring_record *record; (record = ring_reader_next(&perf->reader));) {
		send_record(perf, &record->event, sink);
		ring_release(record->space);
		if (++sent % between_reads == 0)
			drain_side_band(perf, sink);
	}
	/* Chains that no sample has followed yet must not fill a ring. */
	vec_each(ring, rings)
		ring_consume(ring, cur_make(NULL, 0));
	send(perf, &round, sink);
}

static void drain(struct source *source, enum drain drain, struct event_sink sink)
{
	(drain == DRAIN_ROUND ? drain_round : drain_side_band)((struct perf_source *)source, sink);
}

static void add_fds(struct source *source, enum drain drain, pollfd_list *fds)
{
	const struct sampler *sampler = ((struct perf_source *)source)->sampler;

	vec_each(ring, drain == DRAIN_ROUND ? &sampler->sample_rings : &sampler->side_rings)
		poll_for_input(fds, ring->fd);
	if (drain == DRAIN_ROUND)
		return;
	vec_each(ring, &sampler->doorbells)
		poll_for_input(fds, ring->fd);
}

static int start(struct source *source, struct error *err)
{
	struct perf_source *perf = (struct perf_source *)source;

	(void)err;
	wakeups_open(perf->sampler);
	perf_meter_start(&perf->meter);
	sampler_start(perf->sampler);
	perf->start_time = has_our_clock(perf) ? monotonic_ns() : 0;
	return 0;
}

void perf_source_count_losses(struct perf_source *perf, uint64_t count, struct event_sink sink)
{
	uint64_t told = min_u64(count, perf->reported_losses);

	perf->reported_losses -= told;
	if (count > told)
		event_send(sink, &(struct event){ EVENT_LOST, .lost = count - told });
}

static int stop(struct source *source, struct event_sink sink, struct error *err)
{
	struct perf_source *perf = (struct perf_source *)source;

	(void)err;
	event_fds_control(&perf->sampler->fds, PERF_EVENT_IOC_DISABLE);
	drain_side_band(perf, sink);
	perf_meter_stop(&perf->meter);
	drain_round(perf, sink);
	perf_source_count_losses(perf, event_fds_finish(&perf->sampler->fds), sink);
	perf_source_deinit(perf);
	return 0;
}

void perf_source_deinit(struct perf_source *perf)
{
	perf_meter_close(&perf->meter);
	ring_reader_deinit(&perf->reader);
}

static struct sample_kind kind_of(const struct sampler *sampler, const struct sampled_event *event)
{
	const struct event_spec *spec = &event->spec;
	bool asked_for_user = spec->exclude_kernel && (sampler->features & FEATURE_KERNEL);
	const char *modifier = asked_for_user ? ":u" : spec->exclude_user ? ":k" : "";
	struct sample_kind kind = {
		xasprintf("%s%s", spec->name, spec->name_has_modifiers ? "" : modifier),
		event_spec_row(spec, &event->attr), event_spec_takes_program(spec)
	};

	kind.row.kernel_only = spec->exclude_user;
	if (event->attr.context_switch)
		kind.row.unit = UNIT_WAITING;
	if (event->is_of_memory)
		kind.row.unit = UNIT_BYTES;
	if (kind.row.stack_method == METHOD_COPY && sampler->is_copy_capped)
		kind.row.stack_method = METHOD_CAPPED_COPY;
	return kind;
}

/* The probes' source changes its samples, and a fault's layout is looked up in a map that the main
 * thread changes. */
static bool may_have_walkers(const struct sampler_options *options)
{
	return !options->only_counts && !options->memory && !sampler_has_probes(options);
}

void perf_source_init(struct perf_source *perf, struct sampler *sampler)
{
	const struct sampler_options *options = sampler->options;
	struct source_info *info = &sampler->info;

	*perf = (struct perf_source){ { info, start, add_fds, drain, stop }, .sampler = sampler };
	vec_each(event, &sampler->events)
		vec_push(&info->kinds, kind_of(sampler, event));
	if (has_our_clock(perf) && perf_meter_open(&perf->meter, sampler))
		info->meter = &perf->meter.meter;
	perf->reader.merge.parser = (struct record_parser){ parse_record, sampler };
	if (may_have_walkers(options))
		ring_reader_start_walkers(&perf->reader, sampler_wanted_walkers(sampler));
	info->walkers = perf->reader.share_count;
	info->command_pid = options->command_pid;
	info->idle_round_ns = options->is_always_on ? ALWAYS_ON_ROUND_NS : IDLE_ROUND_NS;
	info->busy_round_ns = info->news_round_ns =
		options->is_always_on || options->only_counts ? info->idle_round_ns : BUSY_ROUND_NS;
}
