/* The truth is what the scheduler has accounted, as getrusage and cpu.stat give it:
 *
 *   -p, a COMMAND   the processes' CPU clocks, and for a COMMAND the children that it waited for
 *   -t              /proc/TID/schedstat
 *   -G              the cgroups' cpu.stat
 *   -a, -C          the time for which /proc/stat does not have the CPUs idle
 *
 * Those clocks know nothing of -C, of living children, or of a process that has ended. For that
 * there are counters: task-clock events without samples, which children inherit. They miss a few
 * microseconds at each context switch, and the end of each exit, so they come second. */
#include "source/perf/perf_meter.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "system/cgroupfs.h"

#define MAX_STAT_BYTES (16 * MIB)
#define ROOT_CGROUP_INODE 1
/* Of the sampler's descriptors, counters may take so small a part again. */
#define DESCRIPTOR_SHARE 4
/* /proc rounds down both the user and the system time of the children that were waited for. */
#define CHILDREN_ROUNDING_TICKS 2

static struct cursor read_task_file(const struct perf_meter *meter, uint32_t id, const char *name,
                                    struct buffer *text)
{
	auto_free char *path = xasprintf("%u/%s", id, name);

	return read_text_at(meter->sampler->home->proc, path, KIB, text);
}

static bool follows_command(const struct perf_meter *meter)
{
	const struct sampler_options *options = meter->sampler->options;

	return options->command_pid && !options->pids.len && !options->tids.len &&
	       !options->whole_machine && !options->cgroups.len;
}

static uint64_t waited_children_ns(const struct perf_meter *meter, uint32_t pid)
{
	auto_buffer struct buffer text = { 0 };

	return proc_stat_cpu_ns(read_task_file(meter, pid, "stat", &text), STAT_CHILDREN_TICKS);
}

static bool read_process_clock(uint32_t pid, uint64_t *ret)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid((pid_t)pid, &clock) != 0 || clock_gettime(clock, &time) < 0)
		return false;
	*ret = timespec_ns(time);
	return true;
}

/* A COMMAND is our own child, so its time is still to be had after its end. */
static uint64_t read_command_clock(const struct perf_meter *meter, uint32_t pid)
{
	struct rusage used = { 0 };
	uint64_t ns;

	if (read_process_clock(pid, &ns))
		return ns + (meter->has_children ? waited_children_ns(meter, pid) : 0);
	getrusage(RUSAGE_CHILDREN, &used);
	return rusage_cpu_ns(&used);
}

static bool read_task_clock(const struct perf_meter *meter, struct metered_task *task)
{
	auto_buffer struct buffer text = { 0 };

	if (follows_command(meter)) {
		task->cpu_ns = read_command_clock(meter, task->id);
		return true;
	}
	if (!task->is_thread)
		return read_process_clock(task->id, &task->cpu_ns);

	struct cursor schedstat = read_task_file(meter, task->id, "schedstat", &text);
	uint64_t ns = cur_number(&schedstat, 10);

	/* A kernel that keeps no such statistics shows 0. */
	task->cpu_ns = max_u64(task->cpu_ns, ns);
	return ns > 0;
}

/* These three return false if `ret` is less than the whole. */
static bool read_task_clocks(struct perf_meter *meter, uint64_t *ret)
{
	bool is_whole = !meter->has_children;

	vec_each(task, &meter->tasks) {
		task->has_ended = task->has_ended || !read_task_clock(meter, task);
		is_whole &= !task->has_ended;
		*ret += task->cpu_ns;
	}
	return is_whole;
}

static bool read_cgroup_clocks(const struct perf_meter *meter, uint64_t *ret)
{
	bool is_whole = true;

	vec_each(dir, &meter->sampler->cgroup_dirs) {
		uint64_t ns = 0;

		is_whole &= cgroup_read_usage(*dir, "/", &ns) == 0;
		*ret += ns;
	}
	return is_whole;
}

static bool read_cpu_clocks(const struct perf_meter *meter, uint64_t *ret)
{
	const struct sampler *sampler = meter->sampler;
	auto_buffer struct buffer text = { 0 };
	struct cursor stat = read_text_at(sampler->home->proc, "stat", MAX_STAT_BYTES, &text);
	uint64_t unused;
	size_t online = cpus_unused_ticks(stat, sampler->options->cpus, &unused);
	size_t sampled = 0;

	vec_each(cpu, &sampler->cpus)
		sampled += sampler_uses_cpu(sampler, cpu->number);
	*ret = online * monotonic_ns() - unused * PROC_TICK_NS;
	return online == sampled;
}

/* Only differences mean anything. */
static bool read_clocks(struct perf_meter *meter, uint64_t *ret)
{
	*ret = 0;
	if (!meter->has_clocks)
		return false;
	if (meter->meter.scope == ACCOUNT_CPUS)
		return read_cpu_clocks(meter, ret);
	return meter->tasks.len ? read_task_clocks(meter, ret) : read_cgroup_clocks(meter, ret);
}

static uint64_t read_counters(const struct perf_meter *meter)
{
	uint64_t ns = 0;

	vec_each(fd, &meter->counters)
		ns += event_read(*fd).count;
	return ns;
}

/* Clocks that are not whole still bound the time from below, and so make up for what the counters
 * miss. They learn of a child's whole life at once, which must not all land in that one second. */
static void read_cpu_time(struct perf_meter *meter)
{
	uint64_t *total = &meter->reading.cpu_ns;
	uint64_t counted = read_counters(meter) - meter->counters_ns;
	uint64_t clocks;
	bool is_whole = read_clocks(meter, &clocks);

	clocks -= meter->first_clocks_ns;
	if ((int64_t)clocks < 0)
		clocks = 0;
	meter->counters_ns += counted;
	/* The kernel takes the counters from a process along with its events. */
	meter->has_failed |=
		!is_whole && (!meter->counters.len || meter->sampler->has_attached_again);
	if (is_whole)
		*total = max_u64(*total, clocks);
	else
		*total = max_u64(*total + counted, min_u64(clocks, *total + counted + counted / 2));
	if (clocks + CHILDREN_ROUNDING_TICKS * PROC_TICK_NS < *total)
		meter->reading.unseen_exits += meter->exits;
}

static const struct sampled_event *metered_event(const struct perf_meter *meter)
{
	return &meter->sampler->events.items[meter->meter.kind];
}

/* A thread has an event for each CPU, and each is part of the way to its next sample when the
 * thread ends. Whatever is unsampled beyond that has another cause. A clock of one mode always has
 * one, since it counts on in the other mode. So there a thread is taken to have used few CPUs. */
static uint64_t most_missed_by_thread(const struct perf_meter *meter)
{
	const struct perf_event_attr *attr = &metered_event(meter)->attr;
	uint64_t period = meter->longest_period;

	if (!event_spec_is_clock(&metered_event(meter)->spec))
		return meter->sampler->cpus.len * (period ? period : NS_PER_S);
	period = attr->freq ? NS_PER_S / attr->sample_freq : attr->sample_period;
	return attr->exclude_kernel || attr->exclude_user ? period
	                                                  : meter->sampler->cpus.len * period;
}

static uint64_t count_of_events(const struct perf_meter *meter)
{
	const struct sampler *sampler = meter->sampler;
	uint64_t counted = 0;

	vec_each(event, &sampler->fds.held) {
		struct event_reading reading =
			event->is_side_band ? (struct event_reading){ 0 } : event_read(event->fd);

		if (map_get(&sampler->event_by_id, reading.id) == metered_event(meter))
			counted += reading.count;
	}
	return counted;
}

static void find_missed(struct perf_meter *meter)
{
	uint64_t most = meter->exits * most_missed_by_thread(meter);
	uint64_t known = meter->sampled_weight + meter->unsampled_weight;

	/* Other events' periods do not add up to their count. */
	if (!meter->exits || event_spec_unit(&metered_event(meter)->spec) == UNIT_COUNT)
		return;

	uint64_t counted = count_of_events(meter);

	if (counted <= known)
		return;
	meter->unsampled_weight += counted - known;
	meter->reading.missed_weight += min_u64(counted - known, most);
}

/* While a CPU is in another BPF program, or in a call on a map, the kernel skips our program and
 * its sample, and counts neither. So this bounds them by the periods that passed without a sample.
 * A clock counts on while its CPU idles, so there the CPU time stands in for the count. */
static void bound_skipped(struct perf_meter *meter)
{
	const struct sampled_event *event = metered_event(meter);
	bool is_clock = event_spec_is_clock(&event->spec);

	meter->was_read_without_program |= meter->sampler->program < 0;
	if (meter->sampler->program < 0 || !meter->samples || event->attr.exclude_kernel ||
	    event->attr.exclude_user || event_spec_unit(&event->spec) == UNIT_COUNT)
		return;

	int64_t unsampled = (int64_t)((is_clock ? meter->reading.cpu_ns - meter->single_weight
	                                        : count_of_events(meter) - meter->sampled_weight) -
	                              meter->reading.missed_weight);
	uint64_t period = max_u64(meter->sampled_weight / meter->samples, 1);

	if (meter->was_read_without_program)
		meter->unsampled_before_program = unsampled;
	meter->was_read_without_program = false;
	unsampled -= meter->unsampled_before_program;
	if (unsampled > 0)
		meter->reading.skipped_samples =
			max_u64(meter->reading.skipped_samples, (uint64_t)unsampled / period);
}

static bool read_meter(struct cpu_meter *base, struct cpu_reading *ret)
{
	struct perf_meter *meter = (struct perf_meter *)base;

	if (!meter->is_stopped)
		read_cpu_time(meter);
	find_missed(meter);
	bound_skipped(meter);
	meter->exits = 0;
	*ret = meter->reading;
	return !meter->has_failed;
}

static bool covers(const struct cpu_meter *base, const char *cgroup)
{
	const struct sampler *sampler = ((const struct perf_meter *)base)->sampler;

	if (sampler->info.follows_tasks || sampler->options->cpus)
		return false;
	vec_each(top, &sampler->options->cgroups) {
		if (cgroup_is_at_or_below(cgroup, *top))
			return true;
	}
	return !sampler->options->cgroups.len;
}

/* A task that has just ended is no failure. */
static void open_counter(struct perf_meter *meter, const struct perf_event_attr *attr, int target,
                         int cpu)
{
	const struct sampler *sampler = meter->sampler;

	if (meter->counters.len >= sampler->max_held_fds / DESCRIPTOR_SHARE) {
		meter->has_failed = true;
		return;
	}

	int fd = perf_open(attr, target, cpu, sampler->cgroup_dirs.len ? PERF_FLAG_PID_CGROUP : 0);

	if (fd >= 0)
		vec_push(&meter->counters, fd);
	else
		meter->has_failed |= errno != ESRCH;
}

/* `target` is a thread, or a cgroup's descriptor. */
static void open_counters(struct perf_meter *meter, int target, bool inherits)
{
	const struct sampler *sampler = meter->sampler;
	struct perf_event_attr attr = attr_quiet(sampler->features);

	attr.config = sampler->cgroup_dirs.len ? PERF_COUNT_SW_CPU_CLOCK : PERF_COUNT_SW_TASK_CLOCK;
	attr.inherit = inherits;
	attr.disabled = 0;
	if (!sampler->cgroup_dirs.len && !sampler->options->cpus) {
		open_counter(meter, &attr, target, -1);
		return;
	}
	vec_each(cpu, &sampler->cpus) {
		if (sampler_uses_cpu(sampler, cpu->number))
			open_counter(meter, &attr, target, cpu->number);
	}
}

/* All threads are listed before any has a counter, so none both inherits one and gets its own. */
static void meter_tasks(struct perf_meter *meter)
{
	const struct sampler *sampler = meter->sampler;
	auto_vec pid_list threads = { 0 };

	vec_each(pid, &sampler->info.processes) {
		auto_vec pid_list own = { 0 };

		if (!sampler_takes_whole(sampler->options, sampler->home, *pid))
			continue;
		vec_push(&meter->tasks, (struct metered_task){ .id = *pid });
		proc_list_threads(sampler->home, *pid, &own);
		if (!own.len)
			vec_push(&own, *pid);
		vec_each(tid, &own)
			vec_push(&threads, *tid);
	}
	vec_each(tid, &threads)
		open_counters(meter, (int)*tid, true);
	vec_each(tid, &sampler->options->tids) {
		if (pid_list_has(&threads, *tid))
			continue;
		vec_push(&threads, *tid);
		vec_push(&meter->tasks, (struct metered_task){ .id = *tid, .is_thread = true });
		open_counters(meter, (int)*tid, false);
	}
}

/* The first that measures time, or else the first that is neither a probe nor a wait; or -1. */
static int choose_event(const struct sampler *sampler)
{
	int first = -1;

	for (int kind = 0; kind < (int)sampler->events.len; kind++) {
		const struct sampled_event *event = &sampler->events.items[kind];

		if (!event_spec_is_plain(&event->spec) || event->attr.context_switch)
			continue;
		if (event_spec_unit(&event->spec) != UNIT_COUNT)
			return kind;
		first = first < 0 ? kind : first;
	}
	return first;
}

/* In another pid namespace, most of what runs on the CPUs is not sampled. */
static bool sees_all_tasks(const struct sampler *sampler)
{
	auto_close int self = ns_open_process(sampler->home, (uint32_t)getpid());

	return proc_namespaces(self).pid == INITIAL_PID_NAMESPACE;
}

/* The root cgroup has the idle task, whose time a counter would take for work. */
static bool has_cgroups_below_root(const struct sampler *sampler)
{
	struct stat dir;

	return sampler->cgroup_dirs.len &&
	       (fstat(sampler->cgroup_dirs.items[0], &dir) < 0 || dir.st_ino != ROOT_CGROUP_INODE);
}

static void close_counters(struct perf_meter *meter)
{
	vec_each(fd, &meter->counters)
		close_fd(fd);
	vec_free(&meter->counters);
}

bool perf_meter_open(struct perf_meter *meter, const struct sampler *sampler)
{
	bool has_target = sampler->info.follows_tasks || has_cgroups_below_root(sampler);
	int kind = choose_event(sampler);

	if (kind < 0)
		return false;
	meter->meter = (struct cpu_meter){ .kind = (uint32_t)kind,
		                           .scope = has_target ? ACCOUNT_TARGET : ACCOUNT_CPUS,
		                           .covers = covers,
		                           .read = read_meter };
	meter->sampler = sampler;
	meter->has_clocks = has_target ? !sampler->options->cpus : sees_all_tasks(sampler);
	if (sampler->info.follows_tasks)
		meter_tasks(meter);
	/* These outlast a cgroup that is removed. */
	for (size_t i = 0; has_target && i < sampler->cgroup_dirs.len; i++)
		open_counters(meter, sampler->cgroup_dirs.items[i], false);
	/* Some counters are worse than none, and the clocks may do alone. */
	if (meter->has_failed)
		close_counters(meter);
	meter->has_failed = false;
	return true;
}

void perf_meter_start(struct perf_meter *meter)
{
	meter->counters_ns = read_counters(meter);
	meter->meter.started_at = monotonic_ns();
	read_clocks(meter, &meter->first_clocks_ns);
}

void perf_meter_see_change(struct perf_meter *meter, const struct event *event)
{
	meter->has_children |= event->type == EVENT_GAP ||
	                       (event->type == EVENT_FORK && event->pid != event->parent.pid);
	meter->exits += event->type == EVENT_EXIT && meter->tasks.len;
}

void perf_meter_see_sample(struct perf_meter *meter, const struct event *event, bool is_double)
{
	if (!meter->sampler ||
	    map_get(&meter->sampler->event_by_id, event->id) != metered_event(meter))
		return;

	uint64_t period = event->sample.period ? event->sample.period
	                                       : metered_event(meter)->attr.sample_period;

	meter->samples++;
	meter->sampled_weight += period;
	meter->single_weight += is_double ? 0 : period;
	meter->longest_period = max_u64(meter->longest_period, period);
}

void perf_meter_stop(struct perf_meter *meter)
{
	if (meter->sampler)
		read_cpu_time(meter);
	meter->is_stopped = true;
}

void perf_meter_close(struct perf_meter *meter)
{
	close_counters(meter);
	vec_free(&meter->tasks);
}
