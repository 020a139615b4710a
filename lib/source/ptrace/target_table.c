/* A look holds one thread at a time and waits for its stop, so whatever hangs keeps no other
 * process stopped. A process whose look is still out misses the tick, and its next sample weighs
 * more. */
#include "source/ptrace/target_table.h"

#include "source/snapshot/target_threads.h"

#define RESTING_THREADS_FOR_EACH_TICK 12
/* After a longer gap between two ticks, no sample can stand for the time in it. */
#define LONGEST_GAP_NS (500 * NS_PER_MS)

struct target {
	uint32_t pid;
	struct family_time family; /* as in its watch; a young process has no parent there */
	struct watch watch;        /* empty while a look has it */
	bool is_being_looked_at;
	bool is_selected; /* by -G and --container */
	bool needs_baseline;
	bool has_lost_old_child; /* since its children's time last grew */
	bool passes_on;          /* its later children are targets too */
};

struct look_job {
	struct job job;
	struct target_table *table;
	struct target *target;
	struct look look;
};

static struct timeline *timeline_of(const struct target_table *table)
{
	return table->samples->timeline;
}

static uint64_t now(const struct target_table *table)
{
	return machine_now(timeline_of(table)->machine);
}

static bool has_filter(const struct target_table *table)
{
	return table->options->cgroups.len || table->samples->containers->len;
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

static void begin_watch(const struct target_table *table, struct target *target, bool is_new)
{
	const struct process *process = map_get(&timeline_of(table)->tasks.processes, target->pid);
	struct watch *watch = &target->watch;

	*watch = (struct watch){ target->pid, .has_chosen_threads = !target->passes_on,
		                 .code = { .known.pid = target->pid, .vdso_pc = UINT64_MAX },
		                 .family = target->family };
	target->needs_baseline = !is_new;
	if (process && !is_new)
		watch->code.vdso_pc = known_vdso(process);
	vec_each(tid, &table->options->tids) {
		if (watch->has_chosen_threads && proc_process_of(table->home, *tid) == watch->pid)
			watch_add_thread(watch, *tid);
	}
}

static struct target *add_target(struct target_table *table, uint32_t pid, bool is_new,
                                 bool passes_on)
{
	struct target *target = xmalloc(sizeof(*target));

	*target = (struct target){ pid, .is_selected = !has_filter(table), .passes_on = passes_on,
		                   .family = { .read_at = now(table), .is_unknown = !is_new } };
	begin_watch(table, target, is_new);
	map_put(&table->by_pid, pid, target);
	return target;
}

static void remove_target(struct target_table *table, struct target *target)
{
	map_remove(&table->by_pid, target->pid);
	watch_deinit(&target->watch);
	free(target);
}

static void end_target(struct target_table *table, struct target *target)
{
	struct target *parent = map_get(&table->by_pid, target->family.parent_pid);

	if (parent)
		parent->has_lost_old_child = true;
	if (target->passes_on)
		event_send(table->sink, &(struct event){ EVENT_EXIT, target->pid, target->pid,
		                                         .time = now(table) });
	remove_target(table, target);
}

/* No event tells of a move into a container. Samples lead the pipeline to ask, but a process that
 * is not selected has none. */
static void judge_selection(struct target_table *table, struct target *target)
{
	struct timeline *timeline = timeline_of(table);
	struct process *process = map_get(&timeline->tasks.processes, target->pid);

	if (!process || !has_filter(table) || !target->watch.busy_threads)
		return;
	target->is_selected = target_is_selected(table->samples, table->options, process);
	if (!target->is_selected && table->tick.due_at > process->placed_time + PLACE_AGAIN_NS) {
		process->placed_time = table->tick.due_at;
		timeline_place(timeline, process, 0, table->tick.due_at);
	}
}

static void take_events(struct target_table *table, struct look *look)
{
	vec_each(owned, &look->events) {
		struct event *event = &(*owned)->event;

		if (event->type == EVENT_SAMPLE) {
			event->sample.period = unsampled_weigh(
				&table->sums, event->sample.period,
				(*owned)->is_first_sample ? table->tick.period_ns : 0);
			order_push(&table->taken, event->time, *owned);
		} else {
			event_send(table->sink, event);
			owned_event_free(*owned);
		}
	}
	look->events.len = 0;
	table->sums.refused_ns += look->refused_ns;
	if (look->refused_ns)
		table->refusal = look->watch.refusal;
}

static bool has_old_child(const struct target_table *table, const struct target *parent)
{
	map_each(slot, &table->by_pid) {
		if (((const struct target *)slot->value)->family.parent_pid == parent->pid)
			return true;
	}
	return parent->has_lost_old_child;
}

/* An old child's time has been counted as its own, and must not count again with its parent's. */
static void add_cpu_time(struct target_table *table, struct target *target, const struct look *look)
{
	table->sums.seen_ns += look->used_ns;
	table->sums.family_ns += look->gain.own_ns;
	if (!look->gain.children_ns)
		return;
	if (!has_old_child(table, target))
		table->sums.family_ns += look->gain.children_ns;
	target->has_lost_old_child = false;
}

static void look_job_run(struct job *job)
{
	look_run(job->machine, &((struct look_job *)job)->look);
}

static void look_job_finish(struct job *untyped, bool stalled)
{
	struct look_job *job = (struct look_job *)untyped;
	struct target_table *table = job->table;
	struct target *target = job->target;

	table->looks--;
	target->is_being_looked_at = false;
	if (table->has_stopped)
		return;
	if (stalled) {
		begin_watch(table, target, false);
		return;
	}
	if (target->is_selected)
		add_cpu_time(table, target, &job->look);
	target->family = job->look.watch.family;
	target->needs_baseline |= job->look.is_baseline && !job->look.watch.threads.len;
	take_events(table, &job->look);
	target->watch = job->look.watch;
	job->look.watch = (struct watch){ 0 };
	if (job->look.has_ended)
		end_target(table, target);
}

static void look_job_release(struct job *job)
{
	look_deinit(&((struct look_job *)job)->look);
}

static void start_look(struct target_table *table, struct target *target)
{
	static const struct job_class class = { "look",       QUICK_JOB_NS,    true,
		                                look_job_run, look_job_finish, look_job_release };
	const struct timeline *timeline = timeline_of(table);
	const struct process *process = map_get(&timeline->tasks.processes, target->pid);
	const struct instance *instance =
		instances_of_process(&table->samples->interpreters.instances, target->pid);
	struct look_job *job = xcalloc(1, sizeof(*job));

	judge_selection(table, target);
	job->job.class = &class;
	job->job.subject = target->pid;
	job->job.container = process ? groups_budget_key(timeline->groups, process->membership) : 0;
	job->table = table;
	job->target = target;
	job->look.watch = target->watch;
	job->look.tick = table->tick;
	job->look.may_stop = target->is_selected && !table->options->only_counts;
	job->look.is_baseline = target->needs_baseline;
	if (instance) {
		job->look.interpreter = instance->interpreter;
		job->look.start = instance_chain_start(instance);
	}
	target->watch = (struct watch){ 0 };
	target->needs_baseline = false;
	target->is_being_looked_at = true;
	table->looks++;
	machine_submit(timeline->machine, job);
}

/* It gets its first look at once, since it may not live until the next tick. */
void target_table_take_birth(struct target_table *table, struct birth birth)
{
	const struct target *parent = map_get(&table->by_pid, birth.parent_pid);

	if (map_get(&table->by_pid, birth.pid) ||
	    !(table->options->whole_machine || (parent && parent->passes_on)))
		return;
	event_send(table->sink,
	           &(struct event){ EVENT_FORK, birth.pid, birth.pid, .time = now(table),
	                            .parent = { birth.parent_pid, birth.parent_pid } });

	struct target *target = add_target(table, birth.pid, true, true);

	target->needs_baseline = table->follows_gap;
	target->is_selected |= parent && parent->is_selected;
	start_look(table, target);
}

void target_table_add(struct target_table *table, uint32_t pid)
{
	add_target(table, pid, pid == table->tick.command_pid,
	           sampler_takes_whole(table->options, table->home, pid));
}

static void begin_tick(struct target_table *table, uint64_t periods)
{
	struct tick *tick = &table->tick;
	size_t threads = 0;
	size_t resting = 0;

	table->follows_gap = (periods - 1) * tick->period_ns > LONGEST_GAP_NS;
	map_each(slot, &table->by_pid) {
		struct target *target = slot->value;

		target->needs_baseline |= table->follows_gap;
		threads += target->watch.threads.len;
		resting += target->watch.threads.len - target->watch.busy_threads;
	}
	tick->number++;
	tick->stride = 1 + resting / RESTING_THREADS_FOR_EACH_TICK;
	tick->has_spare_fds = max_u64(threads, timeline_of(table)->tasks.living_threads) +
	                              (threads - resting) * (THREAD_FILE_COUNT - 1) <
	                      table->max_fds;
}

void target_table_look(struct target_table *table, uint64_t periods)
{
	begin_tick(table, periods);
	map_each_copy(slot, &table->by_pid) {
		struct target *target = slot->value;

		if (!target->is_being_looked_at &&
		    (target->needs_baseline || watch_is_due(&target->watch, &table->tick)))
			start_look(table, target);
	}
}

void target_table_deinit(struct target_table *table)
{
	map_each_copy(slot, &table->by_pid)
		remove_target(table, slot->value);
	map_deinit(&table->by_pid);
	order_deinit(&table->taken);
}
