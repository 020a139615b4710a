/* Opens a sampler's events on its targets: CPUs, cgroups or tasks. */
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/number.h"
#include "source/perf/core_types.h"
#include "source/perf/refusal.h"
#include "source/perf/side_band.h"
#include "source/rings/chain_records.h"
#include "system/cgroupfs.h"
#include "system/tracefs.h"

#define ALL_TASKS (-1)
/* Threads born while a pass runs may be missed by it. A program that never stops making them has
 * given its events to the new ones by then. */
#define MAX_ATTACH_PASSES 8

/* Where an event is opened, on each CPU. */
struct site {
	int pid; /* or a cgroup's descriptor, or ALL_TASKS */
	unsigned long flags;
	bool inherits;
	bool from_exec;
};

static const struct site whole_cpus = { .pid = ALL_TASKS };

/* An event that refuses it goes without frames, which its samples then say. */
static void give_program(const struct sampler *sampler, const struct sampled_event *event, int fd)
{
	if (event && sampler->program >= 0 && event_spec_takes_program(&event->spec))
		ioctl(fd, PERF_EVENT_IOC_SET_BPF, sampler->program);
}

/* Opens a sampling event, or the side-band event for NULL. Sets errno on failure. */
static int open_event(struct sampler *sampler, struct sampled_event *event, const struct site *site,
                      size_t cpu_at)
{
	struct perf_event_attr attr = event ? event->attr : attr_side_band(sampler->features);
	const ring_list *rings = event ? &sampler->sample_rings : &sampler->side_rings;

	attr.inherit = site->inherits;
	/* New cgroups are then told of by an event on each whole CPU. */
	attr.cgroup &= !sampler->info.tells_moves;
	attr.enable_on_exec = site->from_exec;
	if (sampler->info.follows_tasks && sampler->fds.held.len >= sampler->max_held_fds &&
	    event_fds_hand_over(&sampler->fds) < 0)
		return -1;

	auto_close int fd =
		perf_open_on_core(&attr, site->pid, &sampler->cpus.items[cpu_at], -1, site->flags);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, rings->items[cpu_at].fd) < 0)
		return -1;
	give_program(sampler, event, fd);
	/* A task's events start at once: a holder may hold them by the time of sampler_start. */
	if (!site->from_exec && (!event || sampler->info.follows_tasks) &&
	    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) < 0)
		return -1;
	if (event)
		map_put(&sampler->event_by_id, event_read(fd).id, event);
	vec_push(&sampler->fds.held, (struct event_fd){ take_fd(&fd), !event });
	return 0;
}

/* On every CPU, also with -C: a task can map a file on one CPU and run it on another. */
static int open_side_band(struct sampler *sampler, const struct site *site)
{
	for (size_t at = 0; at < sampler->cpus.len; at++) {
		if (open_event(sampler, NULL, site, at) < 0)
			return -1;
	}
	return 0;
}

/* An event that writes to each of the rings from now on. The site is no task. */
static bool listen_at(struct sampler *sampler, const struct perf_event_attr *attr,
                      const struct site *site, const ring_list *rings)
{
	for (size_t at = 0; at < rings->len; at++) {
		auto_close int fd =
			perf_open(attr, site->pid, sampler->cpus.items[at].number, site->flags);

		if (fd < 0 || ring_connect(rings->items[at].fd, fd) < 0)
			return false;
		vec_push(&sampler->fds.held, (struct event_fd){ take_fd(&fd), true });
	}
	return true;
}

static bool open_doorbells(struct sampler *sampler, const struct site *site)
{
	struct perf_event_attr attr = attr_doorbell(sampler->features);

	return listen_at(sampler, &attr, site, &sampler->doorbells);
}

/* A tracepoint gives a task's number in the host's pid namespace, and the samples in ours. */
bool sampler_find_tracepoint(const struct sampler *sampler, const char *name,
                             struct perf_event_attr *ret, struct buffer *format)
{
	auto_close int self = ns_open_process(sampler->home, (uint32_t)getpid());
	auto_free char *events = tracefs_find_events(sampler->home->root);
	int64_t id;

	if (!events || ns_inode(self, "pid") != INITIAL_PID_NAMESPACE)
		return false;

	auto_free char *path = xasprintf(".%s/%s", events, name);
	auto_close int dir = openat(sampler->home->root, path, O_PATH | O_CLOEXEC);

	if (read_number_at(dir, "id", &id) < 0)
		return false;
	*ret = attr_quiet(sampler->features);
	ret->type = PERF_TYPE_TRACEPOINT;
	ret->config = (uint64_t)id;
	ret->sample_period = 1;
	ret->exclude_kernel = 0;
	return read_text_at(dir, "format", 16 * KIB, format).left;
}

static int open_sampling(struct sampler *sampler, const struct site *site)
{
	for (size_t at = 0; at < sampler->cpus.len; at++) {
		unsigned cpu = (unsigned)sampler->cpus.items[at].number;

		vec_each(event, &sampler->events) {
			if (cpu_set_has(&event->cpus, cpu) &&
			    open_event(sampler, event, site, at) < 0)
				return -1;
		}
	}
	return 0;
}

static int open_both(struct sampler *sampler, const struct site *site)
{
	return open_side_band(sampler, site) < 0 ? -1 : open_sampling(sampler, site);
}

/* Its processes are listed last, so that none falls in between. */
static int listen_to_cgroup(struct sampler *sampler, const struct site *site)
{
	if (open_side_band(sampler, site) < 0 || !open_doorbells(sampler, site))
		return -1;
	cgroup_list_tree(site->pid, &sampler->info.processes);
	return 0;
}

bool sampler_cgroup_is_within_another(const struct sampler_options *options, const char **name)
{
	vec_each(other, &options->cgroups) {
		if (cgroup_is_at_or_below(*name, *other) &&
		    (other < name || !cgroup_is_at_or_below(*other, *name)))
			return true;
	}
	return false;
}

static int attach_cgroup(struct sampler *sampler, const char *mount, const char *name,
                         bool is_sampled_already, struct error *err)
{
	auto_free char *path = xasprintf("%s/%s", mount, name + strspn(name, "/"));
	auto_close int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (dir < 0) {
		err_set(err, errno, "cannot open the cgroup %s", path);
		return err_fix(err, "give -G its path below %s, as /proc/PID/cgroup shows it",
		               mount);
	}
	if (is_sampled_already)
		return 0;

	struct site site = { .pid = dir, .flags = PERF_FLAG_PID_CGROUP };

	if ((sampler->info.tells_moves && listen_to_cgroup(sampler, &site) < 0) ||
	    open_sampling(sampler, &site) < 0)
		return refusal_of_cgroup(name, errno, err);
	vec_push(&sampler->cgroup_dirs, take_fd(&dir));
	return 0;
}

/* Probes must know the files of a process before it moves in. */
static bool may_listen_to_cgroups_alone(const struct sampler *sampler, const char *mount)
{
	if (!mount || sampler_has_probes(sampler->options) ||
	    !sampler_can_spare(sampler, 2 * sampler->options->cgroups.len))
		return false;
	vec_each(name, &sampler->options->cgroups) {
		if (cgroup_is_at_or_below("/", *name) ||
		    !cgroup_holds_whole_processes(mount, *name))
			return false;
	}
	return true;
}

static bool watch_moves(struct sampler *sampler)
{
	auto_buffer struct buffer format = { 0 };
	struct perf_event_attr attr;

	if (!sampler_find_tracepoint(sampler, MOVE_TRACEPOINT, &attr, &format) ||
	    !move_layout_init(&sampler->moves, buffer_cursor(&format)))
		return false;
	attr.sample_type |= PERF_SAMPLE_RAW;
	attr.wakeup_events = 1;
	return listen_at(sampler, &attr, &whole_cpus, &sampler->side_rings);
}

/* A process can change while it is outside. Unless moves are told, only the side-band of the whole
 * machine shows that. */
static int attach_cgroups(struct sampler *sampler, const char *mount, struct error *err)
{
	if (!sampler->info.tells_moves && open_side_band(sampler, &whole_cpus) < 0)
		return refusal_of_target(errno, NEED_ALL_TASKS, err);
	if (!mount)
		return err_set(err, 0,
		               "no cgroup file system is mounted; mount /sys/fs/cgroup, or use -a "
		               "in place of -G");
	vec_each(name, &sampler->options->cgroups) {
		if (attach_cgroup(sampler, mount, *name,
		                  sampler_cgroup_is_within_another(sampler->options, name),
		                  err) < 0)
			return -1;
	}
	return 0;
}

/* Returns the number of threads that it attached to, or -1 with errno. */
static int attach_new_threads(struct sampler *sampler, uint32_t pid, bool samples, struct map *seen)
{
	auto_vec pid_list tids = { 0 };
	int attached = 0;

	proc_list_threads(sampler->home, pid, &tids);
	if (!tids.len)
		vec_push(&tids, pid);
	vec_each(tid, &tids) {
		struct site site = { .pid = (int)*tid, .inherits = true };

		if (map_put(seen, *tid, sampler))
			continue;
		if ((samples ? open_both(sampler, &site) : open_side_band(sampler, &site)) == 0)
			attached++;
		else if (errno != ESRCH)
			return -1;
	}
	return attached;
}

/* Sets errno on failure. */
static int attach_process(struct sampler *sampler, uint32_t pid, bool samples)
{
	struct map seen = { 0 };

	if (pid_list_has(&sampler->info.processes, pid))
		return 0;

	int first = attach_new_threads(sampler, pid, samples, &seen);

	for (int pass = 1; first > 0 && pass < MAX_ATTACH_PASSES; pass++) {
		if (attach_new_threads(sampler, pid, samples, &seen) <= 0)
			break;
		sampler->may_double = true;
	}
	map_deinit(&seen);
	if (first <= 0)
		return first < 0 ? -1 : fail_with(ESRCH);
	vec_push(&sampler->info.processes, pid);
	return 0;
}

/* A holder that was forked now would keep the targets' files open, so it must do without one. */
static bool has_room_for_more(struct sampler *sampler)
{
	if (sampler->fds.held.len >= sampler->max_held_fds / 2)
		event_fds_close_ended(&sampler->fds);
	return sampler->fds.held.len < sampler->max_held_fds / 2;
}

int sampler_attach_again(struct sampler *sampler, uint32_t pid)
{
	struct site thread = { .pid = (int)pid };
	bool is_one_thread = pid_list_has(&sampler->options->tids, pid);
	struct map seen = { 0 };

	if (!has_room_for_more(sampler))
		return fail_with(EMFILE);
	sampler->may_double = true;
	sampler_forget_claims(sampler, pid);

	int attached = attach_new_threads(sampler, pid, !is_one_thread, &seen);

	map_deinit(&seen);
	if (attached <= 0)
		return attached < 0 ? -1 : fail_with(ESRCH);
	sampler->has_attached_again = true;
	return is_one_thread ? open_sampling(sampler, &thread) : 0;
}

/* A program can write only to an event that no task inherits, so this one is the whole CPU's. */
int sampler_open_chain_output(struct sampler *sampler, size_t cpu_at)
{
	struct perf_event_attr attr = attr_quiet(sampler->features);
	struct ring *ring = &sampler->sample_rings.items[cpu_at];

	attr.config = PERF_COUNT_SW_BPF_OUTPUT;
	attr.sample_period = 1;
	attr.sample_type = CHAIN_SAMPLE_TYPE(sampler->sample_layout);
	attr.disabled = 0;

	auto_close int fd = perf_open(&attr, ALL_TASKS, sampler->cpus.items[cpu_at].number, 0);

	if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) < 0)
		return -1;
	ring->chain_id = event_read(fd).id;
	vec_push(&sampler->fds.held, (struct event_fd){ fd, false });
	return take_fd(&fd);
}

void sampler_attach_program(struct sampler *sampler, int program)
{
	sampler->program = program;
	vec_each(held, &sampler->fds.held) {
		if (!held->is_side_band)
			give_program(sampler,
			             map_get(&sampler->event_by_id, event_read(held->fd).id),
			             held->fd);
	}
}

/* Its later children inherit from the first events of all, which have the program. */
void sampler_cover_thread(struct sampler *sampler, uint32_t tid)
{
	if (!sampler->info.follows_tasks || !has_room_for_more(sampler))
		return;
	sampler->may_double = true;
	open_sampling(sampler, &(struct site){ .pid = (int)tid });
}

static int attach_listed_tasks(struct sampler *sampler, struct error *err)
{
	const struct sampler_options *options = sampler->options;

	sampler->may_double = options->pids.len + options->tids.len > 1;
	vec_each(pid, &options->pids) {
		if (attach_process(sampler, proc_process_of(sampler->home, *pid), true) < 0)
			return refusal_of_task("process", *pid, errno, err);
	}
	/* Any thread of the process can map the code that this one runs. */
	vec_each(tid, &options->tids) {
		if (attach_process(sampler, proc_process_of(sampler->home, *tid), false) < 0 ||
		    open_sampling(sampler, &(struct site){ .pid = (int)*tid }) < 0)
			return refusal_of_task("thread", *tid, errno, err);
	}
	return 0;
}

static int attach_command(struct sampler *sampler, struct error *err)
{
	uint32_t pid = sampler->options->command_pid;

	if (open_both(sampler,
	              &(struct site){ .pid = (int)pid, .inherits = true, .from_exec = true }) < 0)
		return refusal_of_task("process", pid, errno, err);
	vec_push(&sampler->info.processes, pid);
	return 0;
}

/* What is left of -a without the privilege for whole CPUs. */
static int attach_permitted_processes(struct sampler *sampler, struct error *err)
{
	auto_vec pid_list pids = { 0 };
	size_t refused = 0;

	if (sampler->options->command_pid && attach_command(sampler, err) < 0)
		return -1;
	sampler->may_double = true;
	proc_list_processes(sampler->home, &pids);
	vec_each(pid, &pids) {
		if (!pid_is_prof(*pid) && attach_process(sampler, *pid, true) < 0 && errno != ESRCH)
			refused++;
	}
	refusal_explain(EACCES, NEED_ALL_TASKS, err);
	if (!sampler->info.processes.len)
		return err_wrap(err, "this user has no process here to record");
	vec_push(&sampler->info.notes,
	         xasprintf("only this user's processes and their children were "
	                   "recorded, and %zu others were left out: %s",
	                   refused, err->text));
	return 0;
}

/* A target runs BPF programs that anyone has loaded, so this takes whole CPUs. So do new cgroups,
 * and the kernel tells of those only to an event that asks for something else too. */
static bool watch_machine(struct sampler *sampler)
{
	struct perf_event_attr attr = attr_quiet(sampler->features);

	attr.ksymbol = 1;
	attr.bpf_event = 1;
	attr.cgroup = sampler->info.tells_moves && (sampler->features & FEATURE_CGROUP);
	return (attr.cgroup || sampler_samples_kernel(sampler)) &&
	       listen_at(sampler, &attr, &whole_cpus, &sampler->side_rings);
}

int sampler_attach(struct sampler *sampler, struct error *err)
{
	const struct sampler_options *options = sampler->options;
	auto_free char *mount =
		options->cgroups.len
			? cgroup_mount_of(AT_FDCWD, "/proc/self/mountinfo", "perf_event")
			: NULL;

	sampler->info.tells_moves =
		may_listen_to_cgroups_alone(sampler, mount) && watch_moves(sampler);
	sampler->info.reports_kernel_code = watch_machine(sampler);
	if (!sampler->info.tells_moves && !open_doorbells(sampler, &whole_cpus))
		return refusal_explain(errno, NEED_ALL_TASKS, err);
	if (options->cgroups.len)
		return attach_cgroups(sampler, mount, err);
	if (options->whole_machine && (sampler->features & FEATURE_CPU_WIDE)) {
		if (open_both(sampler, &whole_cpus) < 0)
			return refusal_of_target(errno, NEED_ALL_TASKS, err);
		return 0;
	}
	sampler->info.follows_tasks = true;
	if (options->whole_machine)
		return attach_permitted_processes(sampler, err);
	if (options->pids.len || options->tids.len)
		return attach_listed_tasks(sampler, err);
	return attach_command(sampler, err);
}
