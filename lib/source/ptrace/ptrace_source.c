/* The main thread hears the tick, and starts a job for each process that is due. A job holds one
 * thread at a time and waits for its stop, so whatever hangs keeps no other process stopped. A
 * process whose job is still out misses the tick, and its next sample weighs more. */
#include "source/ptrace/ptrace_source.h"

#include <fcntl.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "source/ptrace/ptrace_options.h"
#include "source/ptrace/trace_rights.h"
#include "source/ptrace/tracer_setup.h"
#include "source/snapshot/outside_info.h"
#include "source/snapshot/target_threads.h"
#include "unwind/arch.h"

#define BUSY_ROUND_NS (25 * NS_PER_MS)
#define IDLE_ROUND_NS (100 * NS_PER_MS)
#define RESTING_THREADS_FOR_EACH_TICK 32
#define PLACE_AGAIN_NS (250 * NS_PER_MS)
/* After a longer gap between two ticks, no sample can stand for the time in it. */
#define LONGEST_GAP_NS (500 * NS_PER_MS)
/* Another profiler holds a thread for less than this. */
#define MIN_NOTED_REFUSAL_NS (50 * NS_PER_MS)

struct target {
	uint32_t pid;
	uint32_t parent_pid; /* 0 until it is old enough for its own totals to be read */
	struct watch watch;  /* empty while a look has it */
	bool is_being_looked_at;
	bool is_selected; /* by -G and --container */
	bool needs_baseline;
	bool has_lost_old_child; /* since its children's time last grew */
	bool passes_on;          /* its later children are targets too */
};

struct look_job {
	struct job job;
	struct ptrace_source *ptrace;
	struct target *target;
	struct look look;
};

struct search_job {
	struct job job;
	struct ptrace_source *ptrace;
	struct births births;
	uint32_t last_id;
	bool is_thorough;
};

static struct timeline *timeline_of(const struct ptrace_source *ptrace)
{
	return ptrace->samples->timeline;
}

static uint64_t now(const struct ptrace_source *ptrace)
{
	return machine_now(timeline_of(ptrace)->machine);
}

static bool has_filter(const struct ptrace_source *ptrace)
{
	return ptrace->options->cgroups.len || ptrace->samples->containers->len;
}

/* Of a process that the pipeline has scanned. */
static uint64_t known_vdso(const struct process *process)
{
	maps_each(mapping, process->maps) {
		if (mapping->file->kind == IMAGE_VDSO)
			return mapping->start_pc;
	}
	return 0;
}

static void begin_watch(const struct ptrace_source *ptrace, struct target *target, bool is_new)
{
	const struct process *process = map_get(&timeline_of(ptrace)->tasks.processes, target->pid);
	struct watch *watch = &target->watch;

	*watch = (struct watch){ target->pid, .has_chosen_threads = !target->passes_on,
		                 .code = { .known.pid = target->pid, .vdso_pc = UINT64_MAX },
		                 .family.read_at = now(ptrace) };
	target->needs_baseline = !is_new;
	if (process && !is_new)
		watch->code.vdso_pc = known_vdso(process);
	vec_each(tid, &ptrace->options->tids) {
		if (watch->has_chosen_threads && proc_process_of(ptrace->home, *tid) == watch->pid)
			watch_add_thread(watch, *tid);
	}
}

static struct target *add_target(struct ptrace_source *ptrace, uint32_t pid, bool is_new,
                                 bool passes_on)
{
	struct target *target = xmalloc(sizeof(*target));

	*target =
		(struct target){ pid, .is_selected = !has_filter(ptrace), .passes_on = passes_on };
	begin_watch(ptrace, target, is_new);
	map_put(&ptrace->targets, pid, target);
	return target;
}

static void remove_target(struct ptrace_source *ptrace, struct target *target)
{
	map_remove(&ptrace->targets, target->pid);
	watch_deinit(&target->watch);
	free(target);
}

static void end_target(struct ptrace_source *ptrace, struct target *target)
{
	struct target *parent = map_get(&ptrace->targets, target->parent_pid);

	if (parent)
		parent->has_lost_old_child = true;
	if (target->passes_on)
		event_send(ptrace->sink, &(struct event){ EVENT_EXIT, target->pid, target->pid,
		                                          .time = now(ptrace) });
	remove_target(ptrace, target);
}

/* No event tells of a move into a container. Samples lead the pipeline to ask, but a process that
 * is not selected has none. */
static void judge_selection(struct ptrace_source *ptrace, struct target *target)
{
	struct timeline *timeline = timeline_of(ptrace);
	struct process *process = map_get(&timeline->tasks.processes, target->pid);

	if (!process || !has_filter(ptrace) || !target->watch.busy_threads)
		return;
	target->is_selected = target_is_selected(ptrace->samples, ptrace->options, process);
	if (!target->is_selected && ptrace->tick.due_at > process->placed_time + PLACE_AGAIN_NS) {
		process->placed_time = ptrace->tick.due_at;
		timeline_place(timeline, process, 0, ptrace->tick.due_at);
	}
}

static void take_events(struct ptrace_source *ptrace, struct look *look)
{
	vec_each(owned, &look->events) {
		struct event *event = &(*owned)->event;

		if (event->type == EVENT_SAMPLE) {
			event->sample.period = unsampled_weigh(
				&ptrace->sums, event->sample.period,
				(*owned)->is_first_sample ? ptrace->tick.period_ns : 0);
			order_push(&ptrace->taken, event->time, *owned);
		} else {
			event_send(ptrace->sink, event);
			owned_event_free(*owned);
		}
	}
	look->events.len = 0;
	ptrace->sums.refused_ns += look->refused_ns;
	if (look->refused_ns) {
		ptrace->refused_pid = look->watch.pid;
		ptrace->tracer_pid = look->watch.tracer_pid;
	}
}

static bool has_old_child(const struct ptrace_source *ptrace, const struct target *parent)
{
	map_each(slot, &ptrace->targets) {
		if (((const struct target *)slot->value)->parent_pid == parent->pid)
			return true;
	}
	return parent->has_lost_old_child;
}

/* An old child's time has been counted as its own, and must not count again with its parent's. */
static void add_cpu_time(struct ptrace_source *ptrace, struct target *target,
                         const struct look *look)
{
	ptrace->sums.seen_ns += look->used_ns;
	ptrace->sums.family_ns += look->gain.own_ns;
	if (!look->gain.children_ns)
		return;
	if (!has_old_child(ptrace, target))
		ptrace->sums.family_ns += look->gain.children_ns;
	target->has_lost_old_child = false;
}

static void look_job_run(struct job *job)
{
	look_run(job->machine, &((struct look_job *)job)->look);
}

static void look_job_finish(struct job *untyped, bool stalled)
{
	struct look_job *job = (struct look_job *)untyped;
	struct ptrace_source *ptrace = job->ptrace;
	struct target *target = job->target;

	ptrace->looks--;
	target->is_being_looked_at = false;
	if (ptrace->has_stopped)
		return;
	if (stalled) {
		begin_watch(ptrace, target, false);
		return;
	}
	if (target->is_selected && !job->look.is_baseline)
		add_cpu_time(ptrace, target, &job->look);
	target->parent_pid = job->look.watch.family.parent_pid;
	take_events(ptrace, &job->look);
	target->watch = job->look.watch;
	job->look.watch = (struct watch){ 0 };
	if (!target->watch.threads.len)
		end_target(ptrace, target);
}

static void look_job_release(struct job *job)
{
	look_deinit(&((struct look_job *)job)->look);
}

static void start_look(struct ptrace_source *ptrace, struct target *target)
{
	static const struct job_class class = { "look",       QUICK_JOB_NS,    true,
		                                look_job_run, look_job_finish, look_job_release };
	const struct timeline *timeline = timeline_of(ptrace);
	const struct process *process = map_get(&timeline->tasks.processes, target->pid);
	const struct instance *instance =
		instances_of_process(&ptrace->samples->interpreters.instances, target->pid);
	struct look_job *job = xcalloc(1, sizeof(*job));

	judge_selection(ptrace, target);
	job->job.class = &class;
	job->job.subject = target->pid;
	job->job.container = process ? groups_budget_key(timeline->groups, process->membership) : 0;
	job->ptrace = ptrace;
	job->target = target;
	job->look.watch = target->watch;
	job->look.tick = ptrace->tick;
	job->look.may_stop = target->is_selected && !ptrace->options->only_counts;
	job->look.is_baseline = target->needs_baseline;
	if (instance) {
		job->look.interpreter = instance->interpreter;
		job->look.start = instance_chain_start(instance);
	}
	target->watch = (struct watch){ 0 };
	target->needs_baseline = false;
	target->is_being_looked_at = true;
	ptrace->looks++;
	machine_submit(timeline->machine, job);
}

/* It gets its first look at once, since it may not live until the next tick. */
static void take_birth(struct ptrace_source *ptrace, struct birth birth)
{
	const struct target *parent = map_get(&ptrace->targets, birth.parent_pid);

	if (map_get(&ptrace->targets, birth.pid) ||
	    !(ptrace->options->whole_machine || (parent && parent->passes_on)))
		return;
	event_send(ptrace->sink,
	           &(struct event){ EVENT_FORK, birth.pid, birth.pid, .time = now(ptrace),
	                            .parent = { birth.parent_pid, birth.parent_pid } });

	struct target *target = add_target(ptrace, birth.pid, true, true);

	target->needs_baseline = ptrace->follows_gap;
	target->is_selected |= parent && parent->is_selected;
	start_look(ptrace, target);
}

static void search_run(struct job *untyped)
{
	struct search_job *job = (struct search_job *)untyped;

	births_search(&job->births, &untyped->machine->host.home, job->last_id, job->is_thorough);
}

static void search_finish(struct job *untyped, bool stalled)
{
	struct search_job *job = (struct search_job *)untyped;
	struct ptrace_source *ptrace = job->ptrace;

	ptrace->is_searching = false;
	if (stalled)
		births_begin(&ptrace->births, ptrace->home);
	if (stalled || ptrace->has_stopped)
		return;
	ptrace->births = job->births;
	job->births = (struct births){ 0 };
	vec_each(birth, &ptrace->births.found)
		take_birth(ptrace, *birth);
}

static void search_release(struct job *job)
{
	births_deinit(&((struct search_job *)job)->births);
}

static void start_search(struct ptrace_source *ptrace, bool is_thorough)
{
	static const struct job_class class = { "find births", QUICK_JOB_NS,  true,
		                                search_run,    search_finish, search_release };
	struct search_job job = { { .class = &class, .subject = SUBJECT_KERNEL },
		                  ptrace,
		                  ptrace->births,
		                  births_read_last_id(ptrace->loadavg),
		                  is_thorough };

	if (!is_thorough && job.last_id && job.last_id == job.births.last_id)
		return;
	ptrace->births = (struct births){ 0 };
	ptrace->is_searching = true;
	machine_submit(timeline_of(ptrace)->machine, xmemdup(&job, sizeof(job)));
}

static void begin_tick(struct ptrace_source *ptrace, uint64_t periods)
{
	struct tick *tick = &ptrace->tick;
	size_t threads = 0;
	size_t resting = 0;

	ptrace->follows_gap = (periods - 1) * tick->period_ns > LONGEST_GAP_NS;
	map_each(slot, &ptrace->targets) {
		struct target *target = slot->value;

		target->needs_baseline |= ptrace->follows_gap;
		threads += target->watch.threads.len;
		resting += target->watch.threads.len - target->watch.busy_threads;
	}
	tick->number++;
	tick->stride = 1 + resting / RESTING_THREADS_FOR_EACH_TICK;
	tick->has_spare_fds = max_u64(threads, timeline_of(ptrace)->tasks.living_threads) +
	                              (threads - resting) * (THREAD_FILE_COUNT - 1) <
	                      ptrace->max_fds;
}

static void tell_losses(struct ptrace_source *ptrace)
{
	struct event losses = { EVENT_LOST, .time = ptrace->tick.due_at,
		                .lost = unsampled_take_losses(&ptrace->sums,
		                                              ptrace->tick.period_ns) };

	if (losses.lost && !ptrace->options->only_counts)
		event_send(ptrace->sink, &losses);
}

static void take_tick(struct ptrace_source *ptrace, uint64_t periods)
{
	ptrace->tick.due_at += periods * ptrace->tick.period_ns;
	if (tracer_is_to_pause()) {
		if (!ptrace->looks)
			tracer_pause();
		return;
	}
	begin_tick(ptrace, periods);
	map_each_copy(slot, &ptrace->targets) {
		struct target *target = slot->value;

		if (!target->is_being_looked_at &&
		    (target->needs_baseline || watch_is_due(&target->watch, &ptrace->tick)))
			start_look(ptrace, target);
	}
	if (ptrace->is_searching)
		return;

	bool is_new_second = ptrace->tick.due_at >= ptrace->second_began_at + NS_PER_S;

	start_search(ptrace, is_new_second);
	if (is_new_second) {
		ptrace->second_began_at = ptrace->tick.due_at;
		tell_losses(ptrace);
	}
}

static void send_sample(const struct ptrace_source *ptrace, struct owned_event *owned)
{
	const struct thread_copy *copy = &owned->copy;
	enum call_graph call_graph = ptrace->options->call_graph;
	struct sample_event *sample = &owned->event.sample;

	sample->pc = copy->registers.values[UNWIND_NATIVE->pc];
	sample->has_user_part = true;
	sample->has_stack = call_graph != CALL_GRAPH_NONE;
	sample->user_chain = buffer_cursor(&copy->callers);
	sample->language_chain = buffer_cursor(&copy->chain);
	if (call_graph == CALL_GRAPH_UNWIND && copy->registers.known) {
		sample->registers = &copy->registers;
		sample->user_stack = buffer_cursor(&copy->stack);
		sample->is_copy_short = copy->stack.len < ptrace->tick.stack_bytes;
	}
	event_send(ptrace->sink, &owned->event);
	owned_event_free(owned);
}

static void drain(struct source *source, enum drain drain, struct event_sink sink)
{
	struct ptrace_source *ptrace = (struct ptrace_source *)source;
	uint64_t expirations;

	if (!ptrace->sink.take)
		event_send(sink,
		           &(struct event){ EVENT_CLOCK, .wall_offset = clock_ns(CLOCK_REALTIME) -
		                                                        monotonic_ns() });
	ptrace->sink = sink;
	if (drain == DRAIN_SIDE_BAND) {
		if (read(ptrace->timer, &expirations, sizeof(expirations)) > 0)
			take_tick(ptrace, expirations);
		return;
	}
	for (struct owned_event *owned; (owned = order_pop(&ptrace->taken, UINT64_MAX));)
		send_sample(ptrace, owned);
	event_send(sink, &(struct event){ EVENT_ROUND, .time = now(ptrace) });
}

static void add_fds(struct source *source, enum drain drain, pollfd_list *fds)
{
	if (drain == DRAIN_SIDE_BAND)
		poll_for_input(fds, ((struct ptrace_source *)source)->timer);
}

/* The processes that there are now, without prof's own two. */
static pid_list list_targets(const struct ptrace_source *ptrace)
{
	const struct source_info *info = ptrace->source.info;
	auto_vec pid_list everyone = { 0 };
	pid_list others = { 0 };

	if (!info->follows_tasks)
		proc_list_processes(ptrace->home, &everyone);
	vec_each(pid, info->follows_tasks ? &info->processes : &everyone) {
		if (*pid != (uint32_t)getpid() && *pid != (uint32_t)getppid())
			vec_push(&others, *pid);
	}
	return others;
}

static bool is_named_whole(const struct ptrace_source *ptrace, uint32_t pid)
{
	vec_each(id, &ptrace->options->pids) {
		if (proc_process_of(ptrace->home, *id) == pid)
			return true;
	}
	return !ptrace->options->tids.len;
}

static int start_timer(struct ptrace_source *ptrace, struct error *err)
{
	struct itimerspec times = { timespec_of(ptrace->tick.period_ns), timespec_of(now(ptrace)) };

	ptrace->tick.due_at = timespec_ns(times.it_value) - ptrace->tick.period_ns;
	if (timerfd_settime(ptrace->timer, TFD_TIMER_ABSTIME, &times, NULL) < 0)
		return err_set(err, errno, "cannot start the sampler's timer");
	return 0;
}

static int start(struct source *source, struct error *err)
{
	struct ptrace_source *ptrace = (struct ptrace_source *)source;

	if (target_cgroups_check(ptrace->options, err) < 0)
		return -1;
	births_begin(&ptrace->births, ptrace->home);

	auto_vec pid_list pids = list_targets(ptrace);

	vec_each(pid, &pids)
		add_target(ptrace, *pid, *pid == ptrace->tick.command_pid,
		           is_named_whole(ptrace, *pid));
	return start_timer(ptrace, err);
}

static int stop(struct source *source, struct event_sink sink, struct error *err)
{
	struct ptrace_source *ptrace = (struct ptrace_source *)source;

	(void)err;
	ptrace->has_stopped = true;
	close_fd(&ptrace->timer);
	drain(source, DRAIN_ROUND, sink);
	tell_losses(ptrace);
	return 0;
}

static bool has_schedstat(const struct ns_home *home)
{
	auto_buffer struct buffer text = { 0 };

	return schedstat_parse(read_text_at(home->proc, "self/schedstat", KIB, &text)).arrivals;
}

int ptrace_source_init(struct ptrace_source *ptrace, struct sampler *sampler,
                       struct samples *samples, struct error *err)
{
	const struct sampler_options *options = sampler->options;
	struct source_info *info = &sampler->info;
	struct sample_kind kind = ptrace_options_kind(options);

	*ptrace = (struct ptrace_source){
		{ info, start, add_fds, drain, stop },
		samples,
		options,
		sampler->home,
		.max_fds = sampler->max_held_fds,
		.loadavg = openat(sampler->home->proc, "loadavg", O_RDONLY | O_CLOEXEC),
		.timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC),
		/* Without a copy of the stack, one word still shows that memory can be read. */
		.tick = { .period_ns = NS_PER_S / kind.row.frequency,
		          .stack_bytes = max_u64(kind.row.stack_bytes, sizeof(uint64_t)),
		          .command_pid = options->command_pid },
	};
	vec_push(&info->kinds, kind);
	if (ptrace->timer < 0)
		return err_set(err, errno, "cannot create the sampler's timer");
	if (outside_info_init(info, options, sampler->home, err) < 0)
		return -1;
	if (!info->follows_tasks && !options->whole_machine) {
		info->follows_tasks = true;
		vec_push(&info->processes, options->command_pid);
	}
	if (options->skips_languages)
		info->chain_taker = NULL;
	info->command_pid = options->command_pid;
	info->checks_maps = true;
	info->idle_round_ns = IDLE_ROUND_NS;
	info->busy_round_ns = info->news_round_ns = BUSY_ROUND_NS;
	ptrace->tick.has_schedstat = has_schedstat(sampler->home);

	auto_vec pid_list pids = list_targets(ptrace);

	if (trace_rights_check(sampler->home, &pids, err) < 0)
		return -1;
	tracer_set_up();
	return 0;
}

char *ptrace_source_news(struct ptrace_source *ptrace)
{
	struct error why;

	if (ptrace->has_told_of_refusal || ptrace->sums.refused_ns < MIN_NOTED_REFUSAL_NS)
		return NULL;
	ptrace->has_told_of_refusal = true;
	trace_rights_explain(ptrace->home, ptrace->refused_pid, ptrace->tracer_pid, &why);
	return xasprintf("not every busy process could be sampled: %s", why.text);
}

void ptrace_source_deinit(struct ptrace_source *ptrace)
{
	map_each_copy(slot, &ptrace->targets)
		remove_target(ptrace, slot->value);
	map_deinit(&ptrace->targets);
	births_deinit(&ptrace->births);
	order_deinit(&ptrace->taken);
	if (!ptrace->options)
		return;
	close_fd(&ptrace->timer);
	close_fd(&ptrace->loadavg);
}
