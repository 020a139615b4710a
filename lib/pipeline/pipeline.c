/* Time passes in steps and rounds. A step waits until something is due, reads the side-band and
 * collects finished jobs, so that files are opened within moments of being mapped. Samples are
 * cheaper in bulk, so only some steps are followed by a round, which drains them. */
#include "pipeline/pipeline.h"

#include "base/number.h"

/* How long the start waits for names and files, and the end for the last answers. */
#define START_TIMEOUT_NS NS_PER_S
#define STOP_TIMEOUT_NS (15 * NS_PER_S)
/* A signal to our process group reaches us twice, since the supervisor passes its own on. */
#define SAME_SIGNAL_NS (500 * NS_PER_MS)
/* While it waits so, it still looks for stalled jobs this often. */
#define WAITING_STEP_NS (25 * NS_PER_MS)
/* A round waits for the reads of VMs for at most an eighth of the time that its rings took to fill.
 */
#define ROUND_FOR_EACH_READ_AHEAD 8
#define MAX_READ_AHEAD_NS (2 * NS_PER_MS)
#define LIMITS_INTERVAL_NS (250 * NS_PER_MS)
/* A long round has more samples than can be parked, so it takes answers as they come, unless
 * walkers are reading what those would change. */
#define SAMPLES_BETWEEN_COLLECTIONS 64

void pipeline_init(struct pipeline *pipeline, struct source *source, struct machine *machine,
                   const glob_list *containers)
{
	*pipeline = (struct pipeline){
		.source = source,
		.machine = machine,
		.files.images.machine = machine,
		.groups = { .machine = machine,
		            .wants_memory_limits = source->info->samples_faults },
		.timeline = { .machine = machine,
		              .files = &pipeline->files,
		              .groups = &pipeline->groups,
		              .tasks.hears_late = source->info->checks_maps,
		              .checker = { .machine = machine,
		                           .tasks = &pipeline->timeline.tasks,
		                           .is_needless = source->info->checks_maps } },
		.kernel = { .machine = machine,
		            .has_code_reports = source->info->reports_kernel_code },
		.segment.info = source->info,
		.samples = { .timeline = &pipeline->timeline,
		             .kernel = &pipeline->kernel,
		             .containers = containers,
		             .residency = { .machine = machine,
		                            .tasks = &pipeline->timeline.tasks },
		             .walker.languages = &pipeline->languages,
		             .namer = { .segment = &pipeline->segment,
		                        .kernel = &pipeline->kernel,
		                        .languages = &pipeline->languages } },
		.branches.samples = &pipeline->samples,
		.accounting.samples = &pipeline->samples,
		.usage.samples = &pipeline->samples,
	};
	interpreters_init(&pipeline->samples.interpreters, machine, &pipeline->timeline.tasks,
	                  source->info);
	pipeline->samples.vms.machine = machine;
	early_walks_init(&pipeline->early_walks, source->info);
	waits_init(&pipeline->waits, &pipeline->samples, source->info);
}

void pipeline_begin_segment(struct pipeline *pipeline, struct profile *profile, row_id host)
{
	segment_begin(&pipeline->segment, profile, host, &pipeline->groups);
	namer_forget(&pipeline->samples.namer);
}

static uint64_t now(const struct pipeline *pipeline)
{
	return machine_now(pipeline->machine);
}

static void resume(struct pipeline *pipeline)
{
	samples_resume(&pipeline->samples);
	branch_queue_write(&pipeline->branches, true);
}

/* Each round leads to a read of a busy VM and a check of new pages, which must not lead to another
 * round. */
static uint64_t count_routine_jobs(const struct pipeline *pipeline)
{
	return pipeline->samples.vms.ended_jobs + pipeline->samples.residency.ended_jobs;
}

static void collect(struct pipeline *pipeline)
{
	uint64_t routine_before = count_routine_jobs(pipeline);
	size_t ended =
		pipeline->machine->collect ? pipeline->machine->collect(pipeline->machine) : 0;

	if (!ended)
		return;
	pipeline->has_news |= ended > count_routine_jobs(pipeline) - routine_before;
	resume(pipeline);
}

static void take_sample(struct pipeline *pipeline, const struct event *event)
{
	struct bound_sample sample;

	if (++pipeline->taken % SAMPLES_BETWEEN_COLLECTIONS == 0 && !pipeline->early_walks.count)
		collect(pipeline);
	pipeline->is_busy = true;
	if (pipeline->is_shedding) {
		pipeline->span.lost_samples++;
		waits_doubt(&pipeline->waits);
		return;
	}
	timeline_advance(&pipeline->timeline, event->time);
	sample_bind(&pipeline->timeline, event, &sample);
	sample.trace = early_walk_of(&sample.event, &sample.space);
	accounting_add_sample(&pipeline->accounting, &sample);
	if (pipeline->source->info->kinds.items[event->kind].row.unit == UNIT_WAITING)
		waits_begin(&pipeline->waits, &sample);
	else
		samples_submit(&pipeline->samples, &sample);
}

static void redeem_tickets(struct pipeline *pipeline, bool is_ending)
{
	vec_each(language, &pipeline->languages)
		(*language)->redeem(*language, pipeline->segment.profile, pipeline->told_until,
		                    is_ending);
}

static void end_round(struct pipeline *pipeline, const struct event *event)
{
	pipeline->told_until = pipeline->samples.told_until = event->time;
	timeline_advance(&pipeline->timeline, event->time);
	maps_checker_end_round(&pipeline->timeline.checker, pipeline->samples.is_ending);
	waits_end_round(&pipeline->waits, event->time);
	redeem_tickets(pipeline, false);
	if (!event->keeps_exited)
		tasks_forget_exited(&pipeline->timeline.tasks, event->time);
	pending_answer(&pipeline->samples.next_round);
	resume(pipeline);
	vms_end_round(&pipeline->samples.vms, pipeline->samples.is_ending);
}

static void add_cgroup(struct pipeline *pipeline, const struct event *event)
{
	struct group *cgroup =
		groups_add_cgroup(&pipeline->groups, event->cgroup.id, event->cgroup.path);

	/* An older one may have used CPU time before there were samples. */
	if (pipeline->accounting.meter && event->time >= pipeline->accounting.meter->started_at)
		cpu_account_open(&cgroup->account, event->time);
}

void pipeline_take(void *context, struct event *event)
{
	struct pipeline *pipeline = context;
	struct timeline *timeline = &pipeline->timeline;

	timeline->newest_time = max_u64(timeline->newest_time, event->time);
	switch (event->type) {
	case EVENT_OTHER:
		break;
	case EVENT_SAMPLE:
		take_sample(pipeline, event);
		break;
	case EVENT_BRANCHES:
		timeline_advance(timeline, event->time);
		branch_queue_add(&pipeline->branches, event, &pipeline->span);
		break;
	case EVENT_SWITCH:
		waits_switch(&pipeline->waits, event);
		break;
	case EVENT_WAKEUP:
		waits_wake(&pipeline->waits, event);
		break;
	case EVENT_CGROUP:
		add_cgroup(pipeline, event);
		break;
	case EVENT_KERNEL_CODE:
	case EVENT_BPF_LOAD:
		kernel_add_event(&pipeline->kernel, event);
		break;
	case EVENT_GAP:
		pipeline->span.lost_records += event->lost;
		kernel_distrust_code(&pipeline->kernel, timeline->newest_time);
		timeline_add(timeline, event);
		break;
	case EVENT_LOST:
		pipeline->span.lost_samples += event->lost;
		waits_doubt(&pipeline->waits);
		break;
	case EVENT_THROTTLE:
		pipeline->span.throttles++;
		break;
	case EVENT_CLOCK:
		timeline->wall_offset = event->wall_offset;
		break;
	case EVENT_ROUND:
		end_round(pipeline, event);
		break;
	case EVENT_FORK:
		instances_see_fork(&pipeline->samples.interpreters.instances, event->pid,
		                   event->parent.pid);
		timeline_add(timeline, event);
		break;
	case EVENT_EXIT:
		residency_see_exit(&pipeline->samples.residency, event);
		timeline_add(timeline, event);
		break;
	default:
		timeline_add(timeline, event);
	}
}

static struct event_sink sink_of(struct pipeline *pipeline)
{
	return (struct event_sink){ pipeline_take, pipeline };
}

/* A step without its round. Returns whether the source asks for one. */
static bool serve(struct pipeline *pipeline, uint64_t deadline)
{
	struct source *source = pipeline->source;
	const struct source_info *info = source->info;
	bool is_round_due = false;

	pipeline->polled.len = 0;
	source->add_fds(source, DRAIN_ROUND, &pipeline->polled);

	size_t round_fds = pipeline->polled.len;

	if (!info->is_side_band_paused)
		source->add_fds(source, DRAIN_SIDE_BAND, &pipeline->polled);
	if (info->side_band_due_at)
		deadline = min_u64(deadline, info->side_band_due_at);

	int signal = pipeline->machine->wait(pipeline->machine, &pipeline->polled, deadline);

	pipeline->signal = signal ? signal : pipeline->signal;
	/* A scan applies from the newest event on, so it needs all that came before it. */
	if (!info->is_side_band_paused || now(pipeline) >= info->side_band_due_at ||
	    pipeline->timeline.scans)
		source->drain(source, DRAIN_SIDE_BAND, sink_of(pipeline));
	collect(pipeline);
	for (size_t i = 0; i < round_fds; i++)
		is_round_due |= pipeline->polled.items[i].revents != 0;
	return is_round_due;
}

/* --container and probes select by names. And a chosen process may end right after the start; its
 * files are few, unlike a whole machine's. */
static bool awaits_targets(const struct pipeline *pipeline)
{
	return pipeline->groups.look_ups ||
	       (pipeline->source->info->follows_tasks && pipeline->files.open_jobs.total);
}

static void scan_processes(struct pipeline *pipeline)
{
	const struct source_info *info = pipeline->source->info;
	auto_vec pid_list everyone = { 0 };

	if (!info->follows_tasks && !info->tells_moves)
		pipeline->machine->list_processes(pipeline->machine, &everyone);
	vec_each(pid, everyone.len ? &everyone : &info->processes)
		timeline_scan(&pipeline->timeline, *pid);
	while (pipeline->timeline.scans && !pipeline->signal)
		serve(pipeline, now(pipeline) + WAITING_STEP_NS);

	uint64_t deadline = now(pipeline) + START_TIMEOUT_NS;

	while (awaits_targets(pipeline) && now(pipeline) < deadline && !pipeline->signal)
		serve(pipeline, now(pipeline) + WAITING_STEP_NS);
	timeline_advance(&pipeline->timeline, 0);
}

int pipeline_start(struct pipeline *pipeline, struct error *err)
{
	int status;

	if (pipeline->source->info->chain_taker)
		pipeline->samples.walker.runtimes.vms = &pipeline->samples.vms;
	scan_processes(pipeline);
	while ((status = pipeline->source->start(pipeline->source, err)) > 0 && !pipeline->signal)
		serve(pipeline, now(pipeline) + WAITING_STEP_NS);
	accounting_start(&pipeline->accounting, pipeline->source->info->meter);
	limits_read(&pipeline->groups);
	usage_read(&pipeline->usage);
	pipeline->round_at = now(pipeline);
	pipeline->is_busy = true;
	return status < 0 ? -1 : 0;
}

static uint64_t next_round(const struct pipeline *pipeline)
{
	const struct source_info *info = pipeline->source->info;

	if (pipeline->has_news || pipeline->timeline.changes.heap.len)
		return pipeline->round_at + info->news_round_ns;
	return pipeline->round_at + (pipeline->is_busy ? info->busy_round_ns : info->idle_round_ns);
}

/* A VM's sample needs a read that began after it, and waiting for one costs more than all else. */
static void read_vms_ahead(struct pipeline *pipeline)
{
	struct vms *vms = &pipeline->samples.vms;
	size_t earlier = vms->reading_ahead;
	uint64_t began_at = now(pipeline);
	uint64_t deadline =
		began_at + min_u64((began_at - pipeline->round_at) / ROUND_FOR_EACH_READ_AHEAD,
	                           MAX_READ_AHEAD_NS);

	vms_begin_round(vms);
	while (vms->reading_ahead > earlier && now(pipeline) < deadline)
		serve(pipeline, deadline);
}

void pipeline_step(struct pipeline *pipeline, uint64_t deadline)
{
	if (!serve(pipeline, min_u64(next_round(pipeline), deadline)) &&
	    now(pipeline) < min_u64(next_round(pipeline), deadline))
		return;
	read_vms_ahead(pipeline);
	pipeline->round_at = now(pipeline);
	pipeline->is_busy = pipeline->has_news = false;
	early_walks_begin_round(&pipeline->early_walks, &pipeline->timeline.tasks);
	pipeline->source->drain(pipeline->source, DRAIN_ROUND, sink_of(pipeline));
	early_walks_end_round(&pipeline->early_walks);
	residency_check_news(&pipeline->samples.residency);
	if (pipeline->round_at >= pipeline->limits_read_at + LIMITS_INTERVAL_NS) {
		pipeline->limits_read_at = pipeline->round_at;
		limits_read(&pipeline->groups);
	}
}

void pipeline_tidy(struct pipeline *pipeline)
{
	waits_flush(&pipeline->waits, pipeline->told_until);
	branch_queue_tidy(&pipeline->branches);
	groups_trim(&pipeline->groups);
	usage_read(&pipeline->usage);
	residency_check_all(&pipeline->samples.residency);
	images_trim(&pipeline->files.images);
	interpreters_tidy(&pipeline->samples.interpreters);
	vms_tidy(&pipeline->samples.vms, &pipeline->timeline.tasks);
	vec_each(language, &pipeline->languages)
		(*language)->tidy(*language);
}

static void write_pages(struct segment *segment, struct residency *residency)
{
	vec_each(row, &residency->rows)
		profile_add_page(segment->profile, *row);
	residency->rows.len = 0;
	vec_each(note, &residency->notes)
		profile_add_note_text(segment->profile, segment->host, *note);
	name_list_deinit(&residency->notes);
}

void pipeline_flush(struct pipeline *pipeline, uint64_t begin_time, uint64_t end_time)
{
	struct span_row span = pipeline->span;

	span.begin_time = begin_time;
	span.end_time = end_time;
	span.host = pipeline->segment.host;
	span.skipped_samples = accounting_write(&pipeline->accounting, pipeline->told_until);
	span.skipped_samples -= min_u64(span.skipped_samples, span.lost_samples);
	profile_add_span(pipeline->segment.profile, span);
	pipeline->lost_samples += span.lost_samples;
	pipeline->span = (struct span_row){ 0 };
	write_pages(&pipeline->segment, &pipeline->samples.residency);
	segment_describe_groups(&pipeline->segment, &pipeline->groups, end_time);
}

static bool awaits_answers(const struct pipeline *pipeline)
{
	return pipeline->samples.parked.len || pipeline->branches.batches.len ||
	       pipeline->machine->awaited_jobs;
}

/* The signal that stopped the recording does not end this wait, but a further one does. */
static void await_last_answers(struct pipeline *pipeline)
{
	struct machine *machine = pipeline->machine;
	uint64_t began_at = now(pipeline);

	while (awaits_answers(pipeline) && now(pipeline) < began_at + STOP_TIMEOUT_NS) {
		pipeline->polled.len = 0;
		if (machine->wait(machine, &pipeline->polled, now(pipeline) + WAITING_STEP_NS) &&
		    now(pipeline) > began_at + SAME_SIGNAL_NS)
			return;
		machine->collect(machine);
		pending_answer(&pipeline->samples.next_round);
		resume(pipeline);
	}
}

/* The reading of usage that follows settles the processes which the check has found ended. */
static void check_last_pages(struct pipeline *pipeline)
{
	residency_check_all(&pipeline->samples.residency);
	await_last_answers(pipeline);
	usage_read(&pipeline->usage);
	await_last_answers(pipeline);
}

int pipeline_stop(struct pipeline *pipeline, struct error *err)
{
	pipeline->samples.is_ending = true;

	int status = pipeline->source->stop(pipeline->source, sink_of(pipeline), err);

	limits_read(&pipeline->groups);
	usage_read(&pipeline->usage);
	await_last_answers(pipeline);
	waits_finish(&pipeline->waits);
	samples_finish_all(&pipeline->samples);
	branch_queue_write(&pipeline->branches, false);
	redeem_tickets(pipeline, true);
	await_last_answers(pipeline);
	redeem_tickets(pipeline, true);
	if (pipeline->source->info->samples_faults)
		check_last_pages(pipeline);
	return status;
}

void pipeline_deinit(struct pipeline *pipeline)
{
	branch_queue_deinit(&pipeline->branches);
	waits_deinit(&pipeline->waits);
	early_walks_deinit(&pipeline->early_walks);
	usage_deinit(&pipeline->usage);
	samples_deinit(&pipeline->samples);
	vec_each(language, &pipeline->languages)
		(*language)->destroy(*language);
	vec_free(&pipeline->languages);
	timeline_deinit(&pipeline->timeline);
	images_deinit(&pipeline->files.images);
	groups_deinit(&pipeline->groups);
	kernel_deinit(&pipeline->kernel);
	vec_free(&pipeline->segment.events);
	vec_free(&pipeline->polled);
}
