#include "source/snapshot/target_threads.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/number.h"

#define MAX_LIST_BYTES (64 * MIB)
#define MAX_CGROUPS 65536

/* The threads of one process may be in different cgroups, so their own lists are read. Those have
 * the ids of the reader's pid namespace. */
static void add_members(int dir, struct map *tids)
{
	auto_buffer struct buffer text = { 0 };

	if (read_file_at(dir, "cgroup.threads", MAX_LIST_BYTES, &text) < 0)
		read_file_at(dir, "tasks", MAX_LIST_BYTES, &text);
	for (struct cursor lines = buffer_cursor(&text); lines.left; cur_until(&lines, '\n'))
		map_put(tids, cur_number(&lines, 10), tids);
}

static int add_cgroup_tree(const char *name, struct map *tids, struct error *err)
{
	auto_free char *mount = cgroup_mount_of(AT_FDCWD, "/proc/self/mountinfo", "perf_event");
	auto_names name_list paths = { 0 };

	if (!mount)
		return err_set(err, 0, "no cgroup file system is mounted; mount /sys/fs/cgroup");
	vec_push(&paths, xasprintf("%s/%s", mount, name + strspn(name, "/")));
	for (size_t i = 0; i < paths.len; i++) {
		auto_close int dir = open(paths.items[i], O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		auto_names name_list entries = { 0 };

		if (dir < 0 && i == 0) {
			err_set(err, errno, "cannot open the cgroup %s", paths.items[i]);
			return err_fix(err,
			               "give -G its path below %s, as /proc/PID/cgroup shows it",
			               mount);
		}
		add_members(dir, tids);
		list_directory_at(dir, ".", MAX_CGROUPS, &entries);
		vec_each(entry, &entries) {
			auto_close int child =
				openat(dir, *entry, O_PATH | O_DIRECTORY | O_CLOEXEC);

			if (child >= 0 && paths.len < MAX_CGROUPS)
				vec_push(&paths, xasprintf("%s/%s", paths.items[i], *entry));
		}
	}
	return 0;
}

/* -p takes the id of any of a process's threads. */
static bool is_named(const struct tasks *tasks, const struct sampler_options *options,
                     const struct thread *thread)
{
	vec_each(pid, &options->pids) {
		const struct thread *named = map_get(&tasks->threads, *pid);

		if (thread->process->pid == (named ? named->process->pid : *pid))
			return true;
	}
	return pid_list_has(&options->tids, thread->tid) ||
	       (!options->pids.len && !options->tids.len);
}

static bool is_in_containers(const struct samples *samples, const struct process *process)
{
	struct groups *groups = samples->timeline->groups;

	return groups_select(groups, samples->containers,
	                     groups_count_sample(groups, process->membership, process->pid,
	                                         process->namespaces));
}

bool target_is_selected(const struct samples *samples, const struct sampler_options *options,
                        const struct process *process)
{
	const struct group *cgroup = process->membership.cgroup;
	bool is_in_cgroups = !options->cgroups.len;

	vec_each(name, &options->cgroups)
		is_in_cgroups |= cgroup_is_at_or_below(cgroup ? cgroup->path : "", *name);
	return is_in_cgroups && is_in_containers(samples, process);
}

static bool is_wanted(const struct samples *samples, const struct sampler_options *options,
                      const struct process *process)
{
	if (pid_is_prof(process->pid) || process->pid == options->command_pid)
		return false;
	return (process->is_denied || maps_first_ending_after(process->maps, 0)) &&
	       is_in_containers(samples, process);
}

static int add_cgroups(const struct sampler_options *options, struct map *tids, struct error *err)
{
	vec_each(name, &options->cgroups) {
		if (add_cgroup_tree(*name, tids, err) < 0)
			return -1;
	}
	return 0;
}

int target_cgroups_check(const struct sampler_options *options, struct error *err)
{
	struct map tids = { 0 };
	int status = add_cgroups(options, &tids, err);

	map_deinit(&tids);
	return status;
}

int target_threads_list(const struct samples *samples, const struct sampler_options *options,
                        pid_list *ret, struct error *err)
{
	const struct tasks *tasks = &samples->timeline->tasks;
	struct map in_cgroups = { 0 };
	int status = add_cgroups(options, &in_cgroups, err);

	map_each(slot, &tasks->threads) {
		const struct thread *thread = slot->value;

		if (!thread->has_exited && is_named(tasks, options, thread) &&
		    (!options->cgroups.len || map_get(&in_cgroups, thread->tid)) &&
		    is_wanted(samples, options, thread->process))
			vec_push(ret, thread->tid);
	}
	map_deinit(&in_cgroups);
	return status;
}
