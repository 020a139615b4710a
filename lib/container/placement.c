#include "container/placement.h"

#include <sys/utsname.h>

#include "base/alloc.h"
#include "base/fd.h"
#include "base/number.h"
#include "system/cgroupfs.h"
#include "system/procfs.h"

static bool proves_container(const char *cgroup)
{
	struct container_names names = { 0 };
	bool found = runtime_parse_cgroup(cgroup, &names);

	container_names_deinit(&names);
	return found;
}

/* A runtime on a hybrid host may leave some hierarchies alone, so the most telling path counts. */
static char *read_cgroup(int process, bool *ret_is_perf_path)
{
	static const char *const controllers[] = { "perf_event", "cpu", "name=systemd" };
	auto_buffer struct buffer text = { 0 };
	char *best = NULL;
	int best_rank = -1;

	if (proc_read_cgroups(process, &text) < 0)
		return NULL;
	for (size_t i = 0; i < COUNT_OF(controllers); i++) {
		char *path = cgroup_find_path(buffer_cursor(&text), controllers[i]);
		int rank = (strcmp(path, "/") != 0) + proves_container(path);

		if (rank <= best_rank) {
			free(path);
			continue;
		}
		free(best);
		best = path;
		best_rank = rank;
		*ret_is_perf_path = i == 0;
	}
	return best;
}

void placement_read(const struct host_view *host, uint32_t pid, struct placement *ret)
{
	auto_close int process = proc_open_living(&host->home, pid);
	bool is_perf_path = false;

	ns_adopt_cgroup_namespace(host->cgroup_namespace);
	*ret = (struct placement){ .pid = pid, .inner_pid = pid };
	ret->cgroup = read_cgroup(process, &is_perf_path);
	ret->namespaces = proc_namespaces(process);
	if (ret->namespaces.pid != host->own_pid_inode)
		ret->inner_pid = proc_inner_pid(process);
	/* An exiting task gives up its namespaces after its root directory. */
	if (proc_has_exited(process))
		placement_deinit(ret);
	if (ret->cgroup && is_perf_path)
		ret->cgroup_id = cgroup_id_of(host->perf_cgroups, ret->cgroup);
}

void placement_deinit(struct placement *placement)
{
	free(placement->cgroup);
	placement->cgroup = NULL;
}

static bool is_service(const char *cgroup)
{
	return cur_ends_with(cur_of_text(cgroup), ".service");
}

/* Groups that hold whatever happens to run there. */
static bool is_common_ground(const char *cgroup)
{
	struct cursor path = cur_of_text(cgroup);

	return cur_ends_with(path, "/") || cur_ends_with(path, "/..") ||
	       cur_ends_with(path, ".scope") || cur_ends_with(path, ".slice");
}

bool placement_may_be_container(const struct host_view *host, const struct placement *placement)
{
	struct namespaces namespaces = placement->namespaces;

	if (has_own_pids(namespaces) || has_own_cgroups(namespaces) ||
	    proves_container(placement->cgroup))
		return true;
	return namespaces.mnt != host->mnt_inode && !is_service(placement->cgroup) &&
	       strcmp(placement->cgroup, "/") != 0;
}

/* The nearest ancestor with other pids, or with other cgroups if the pids are the host's. A
 * launcher such as `unshare --fork` keeps its own pids, but has already moved in otherwise. */
static int open_outsider(const struct host_view *host, const struct placement *placement)
{
	struct namespaces inside = placement->namespaces;
	auto_close int process = ns_open_process(&host->home, placement->pid);

	for (int depth = 0; process >= 0 && depth < MAX_ANCESTORS; depth++) {
		int parent = proc_open_parent(&host->home, process);
		struct namespaces found = proc_namespaces(parent);

		close_fd(&process);
		process = parent;
		if (has_own_pids(inside) && ns_inode(parent, "pid_for_children") == inside.pid)
			continue;
		if (has_own_pids(inside) ? found.pid != inside.pid : found.cgroup != inside.cgroup)
			return take_fd(&process);
	}
	return -1;
}

/* In our own container the runtime's files are out of sight, but it has set the host name. */
static char *name_namespaces(const struct host_view *host, uint32_t pid_inode)
{
	struct utsname system;

	if (pid_inode == host->own_pid_inode && uname(&system) == 0 && system.nodename[0])
		return xstrdup(system.nodename);
	return xasprintf("pid:[%u]", pid_inode);
}

static enum verdict judge_namespaces(const struct host_view *host,
                                     const struct placement *placement, bool is_new_cgroup,
                                     struct container_names *ret)
{
	auto_close int outsider = open_outsider(host, placement);
	bool is_perf_path;
	auto_free char *outside_cgroup = read_cgroup(outsider, &is_perf_path);
	bool is_own_cgroup =
		outside_cgroup ? strcmp(outside_cgroup, placement->cgroup) != 0 : is_new_cgroup;

	/* Such as a browser's sandbox, which has pids of its own but the same files. */
	if (outsider >= 0 && ns_inode(outsider, "mnt") == placement->namespaces.mnt)
		return NO_CONTAINER;
	if (is_own_cgroup && !is_common_ground(placement->cgroup) && placement->cgroup[0] == '/') {
		ret->cgroup = xstrdup(placement->cgroup);
		ret->id = xstrdup(base_name(placement->cgroup));
		ret->name = xstrdup(ret->id);
		return UNKNOWN_RUNTIME;
	}
	if (!has_own_pids(placement->namespaces))
		return NO_CONTAINER;
	ret->name = name_namespaces(host, placement->namespaces.pid);
	return NAMESPACES_ONLY;
}

enum verdict placement_judge(const struct host_view *host, const struct placement *placement,
                             bool is_new_cgroup, struct container_names *ret)
{
	struct runtime_query query = { &host->home, host->root, placement->cgroup, placement->pid };
	struct namespaces namespaces = placement->namespaces;

	ns_adopt_cgroup_namespace(host->cgroup_namespace);
	if (runtime_look_up(&query, ret) && ret->cgroup)
		return KNOWN_RUNTIME;
	container_names_deinit(ret);
	if (is_service(placement->cgroup) ||
	    !(has_own_pids(namespaces) || has_own_cgroups(namespaces)))
		return NO_CONTAINER;
	return judge_namespaces(host, placement, is_new_cgroup, ret);
}

enum verdict placement_judge_alone(const struct placement *placement, struct container_names *ret)
{
	if (runtime_parse_cgroup(placement->cgroup, ret) && ret->cgroup) {
		ret->is_final = true;
		return KNOWN_RUNTIME;
	}
	container_names_deinit(ret);
	if (is_service(placement->cgroup) || !has_own_pids(placement->namespaces))
		return NO_CONTAINER;
	ret->name = xasprintf("pid:[%u]", placement->namespaces.pid);
	return NAMESPACES_ONLY;
}
