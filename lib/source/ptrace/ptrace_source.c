#include "source/ptrace/ptrace_source.h"

#include <fcntl.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "source/ptrace/ptrace_options.h"
#include "source/ptrace/trace_rights.h"
#include "source/ptrace/tracer_setup.h"
#include "source/snapshot/outside_info.h"
#include "source/snapshot/target_threads.h"
#include "system/capabilities.h"
#include "unwind/arch.h"

#define BUSY_ROUND_NS (25 * NS_PER_MS)
#define IDLE_ROUND_NS (100 * NS_PER_MS)
/* Another profiler holds a thread for less than this. */
#define MIN_NOTED_REFUSAL_NS (50 * NS_PER_MS)

struct search_job {
	struct job job;
	struct ptrace_source *ptrace;
	struct births births;
	uint32_t last_id;
	bool is_thorough;
};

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
		births_begin(&ptrace->births, ptrace->table.home);
	if (stalled || ptrace->table.has_stopped)
		return;
	ptrace->births = job->births;
	job->births = (struct births){ 0 };
	vec_each(birth, &ptrace->births.found)
		target_table_take_birth(&ptrace->table, *birth);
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
	machine_submit(ptrace->table.samples->timeline->machine, xmemdup(&job, sizeof(job)));
}

static void tell_losses(struct ptrace_source *ptrace)
{
	struct event losses = { EVENT_LOST, .time = ptrace->table.tick.due_at,
		                .lost = unsampled_take_losses(&ptrace->table.sums,
		                                              ptrace->table.tick.period_ns) };

	if (losses.lost && !ptrace->table.options->only_counts)
		event_send(ptrace->table.sink, &losses);
}

static void take_tick(struct ptrace_source *ptrace, uint64_t periods)
{
	ptrace->table.tick.due_at += periods * ptrace->table.tick.period_ns;
	if (tracer_is_to_pause()) {
		if (!ptrace->table.looks)
			tracer_pause();
		return;
	}
	target_table_look(&ptrace->table, periods);
	if (ptrace->is_searching)
		return;

	bool is_new_second = ptrace->table.tick.due_at >= ptrace->second_began_at + NS_PER_S;

	start_search(ptrace, is_new_second);
	if (is_new_second) {
		ptrace->second_began_at = ptrace->table.tick.due_at;
		tell_losses(ptrace);
	}
}

static void send_sample(const struct ptrace_source *ptrace, struct owned_event *owned)
{
	const struct thread_copy *copy = &owned->copy;
	enum call_graph call_graph = ptrace->table.options->call_graph;
	struct sample_event *sample = &owned->event.sample;

	sample->pc = copy->registers.values[UNWIND_NATIVE->pc];
	sample->has_user_part = true;
	sample->has_stack = call_graph != CALL_GRAPH_NONE;
	sample->user_chain = buffer_cursor(&copy->callers);
	sample->language_chain = buffer_cursor(&copy->chain);
	if (call_graph == CALL_GRAPH_UNWIND) {
		sample->registers = &copy->registers;
		sample->user_stack = buffer_cursor(&copy->stack);
		sample->is_copy_short = copy->stack.len < ptrace->table.tick.stack_bytes;
	}
	event_send(ptrace->table.sink, &owned->event);
	owned_event_free(owned);
}

static void drain(struct source *source, enum drain drain, struct event_sink sink)
{
	struct ptrace_source *ptrace = (struct ptrace_source *)source;
	uint64_t expirations;

	if (!ptrace->table.sink.take)
		event_send(sink,
		           &(struct event){ EVENT_CLOCK, .wall_offset = clock_ns(CLOCK_REALTIME) -
		                                                        monotonic_ns() });
	ptrace->table.sink = sink;
	if (drain == DRAIN_SIDE_BAND) {
		if (read(ptrace->timer, &expirations, sizeof(expirations)) > 0)
			take_tick(ptrace, expirations);
		return;
	}
	for (struct owned_event *owned; (owned = order_pop(&ptrace->table.taken, UINT64_MAX));)
		send_sample(ptrace, owned);
	event_send(sink, &(struct event){ EVENT_ROUND, .time = monotonic_ns() });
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
		proc_list_processes(ptrace->table.home, &everyone);
	vec_each(pid, info->follows_tasks ? &info->processes : &everyone) {
		if (!pid_is_prof(*pid))
			vec_push(&others, *pid);
	}
	return others;
}

static int start_timer(struct ptrace_source *ptrace, struct error *err)
{
	struct itimerspec times = { timespec_of(ptrace->table.tick.period_ns),
		                    timespec_of(monotonic_ns()) };

	ptrace->table.tick.due_at = timespec_ns(times.it_value) - ptrace->table.tick.period_ns;
	if (timerfd_settime(ptrace->timer, TFD_TIMER_ABSTIME, &times, NULL) < 0)
		return err_set(err, errno, "cannot start the sampler's timer");
	return 0;
}

static int start(struct source *source, struct error *err)
{
	struct ptrace_source *ptrace = (struct ptrace_source *)source;

	if (target_cgroups_check(ptrace->table.options, err) < 0)
		return -1;
	births_begin(&ptrace->births, ptrace->table.home);

	auto_vec pid_list pids = list_targets(ptrace);

	vec_each(pid, &pids)
		target_table_add(&ptrace->table, *pid);
	return start_timer(ptrace, err);
}

static int stop(struct source *source, struct event_sink sink, struct error *err)
{
	struct ptrace_source *ptrace = (struct ptrace_source *)source;

	(void)err;
	ptrace->table.has_stopped = true;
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

static void complete_info(struct source_info *info, const struct sampler_options *options)
{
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
}

int ptrace_source_init(struct ptrace_source *ptrace, struct sampler *sampler,
                       struct samples *samples, struct error *err)
{
	const struct sampler_options *options = sampler->options;
	struct source_info *info = &sampler->info;
	struct sample_kind kind = ptrace_options_kind(options);
	/* Without a copy of the stack, one word still shows that memory can be read. */
	struct tick tick = { .period_ns = NS_PER_S / kind.row.frequency,
		             .stack_bytes = max_u64(kind.row.stack_bytes, sizeof(uint64_t)),
		             .command_pid = options->command_pid,
		             .wants_callers = options->call_graph != CALL_GRAPH_NONE,
		             .has_schedstat = has_schedstat(sampler->home),
		             .keeps_setuid = !geteuid() || (capabilities_effective() &
		                                            CAPABILITY_BIT(SYS_PTRACE)) };

	*ptrace = (struct ptrace_source){
		{ info, start, add_fds, drain, stop },
		.loadavg = openat(sampler->home->proc, "loadavg", O_RDONLY | O_CLOEXEC),
		.timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC),
		.table = { samples, options, sampler->home, sampler->max_held_fds, .tick = tick },
	};
	vec_push(&info->kinds, kind);
	if (ptrace->timer < 0)
		return err_set(err, errno, "cannot create the sampler's timer");
	if (outside_info_init(info, options, sampler->home, err) < 0)
		return -1;
	complete_info(info, options);

	auto_vec pid_list pids = list_targets(ptrace);

	if (trace_rights_check(sampler->home, &pids, err) < 0)
		return -1;
	tracer_set_up();
	return 0;
}

char *ptrace_source_news(struct ptrace_source *ptrace)
{
	struct error why;

	if (ptrace->has_told_of_refusal || ptrace->table.sums.refused_ns < MIN_NOTED_REFUSAL_NS)
		return NULL;
	ptrace->has_told_of_refusal = true;
	trace_refusal_explain(ptrace->table.home, ptrace->table.refusal, &why);
	return xasprintf("not every busy process could be sampled: %s", why.text);
}

void ptrace_source_deinit(struct ptrace_source *ptrace)
{
	births_deinit(&ptrace->births);
	target_table_deinit(&ptrace->table);
	if (!ptrace->table.options)
		return;
	close_fd(&ptrace->timer);
	close_fd(&ptrace->loadavg);
}
