#include "track/copies.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "probe/probe.h"

/* What a check needs, and what it finds. It owns everything, so that a worker can run it. */
struct check {
	struct ns_home home;
	probe_list probes; /* one for each of the sampler's events; no sites if it is no probe */
	pid_list targets;  /* empty unless the recording follows tasks */
	int fd;
	struct file_identity identity;
	bool *fits;
	bool is_shared;
};

struct check_job {
	struct job job;
	struct copy *copy;
	struct locate_request request; /* it owns the path */
	struct check check;
};

static bool claims_build(const struct probe *probe, const struct file_identity *identity)
{
	if (probe->build_id.len || identity->build_id.len)
		return build_id_matches(&probe->build_id, &identity->build_id);
	return probe->file_size == identity->size;
}

bool copy_is_likely(const struct sampler *sampler, const struct file_identity *identity)
{
	vec_each(event, &sampler->events) {
		if (event->spec.probe && claims_build(event->spec.probe, identity))
			return true;
	}
	return false;
}

static struct check check_make(const struct sampler *sampler, const struct tasks *tasks)
{
	struct check check = { .home = *sampler->home,
		               .fd = -1,
		               .fits = xcalloc(sampler->events.len, sizeof(bool)) };

	vec_each(event, &sampler->events)
		vec_push(&check.probes,
		         event->spec.probe ? probe_copy(event->spec.probe) : (struct probe){ 0 });
	if (sampler->follows_tasks) {
		map_each(slot, &tasks->processes)
			vec_push(&check.targets, (uint32_t)slot->key);
	}
	return check;
}

static void check_deinit(struct check *check)
{
	probe_list_deinit(&check->probes);
	vec_free(&check->targets);
	close_fd(&check->fd);
	free(check->fits);
}

/* The device is left out, because overlayfs shows two. A false match only costs precision. */
static bool maps_inode(const struct ns_home *home, uint32_t pid, uint64_t inode)
{
	struct proc_snapshot snapshot = { 0 };
	bool found = false;

	proc_snapshot_read(home, pid, &snapshot);
	vec_each(mapping, &snapshot.maps)
		found |= (uint32_t)mapping->inode == (uint32_t)inode;
	proc_snapshot_deinit(&snapshot);
	return found;
}

static bool is_mapped_by_others(const struct check *check)
{
	pid_list everyone = { 0 };
	bool found = false;

	proc_list_processes(&check->home, &everyone);
	vec_each(pid, &everyone) {
		found = found || (!pid_list_has(&check->targets, *pid) &&
		                  maps_inode(&check->home, *pid, check->identity.inode));
	}
	vec_free(&everyone);
	return found;
}

/* The kernel needs only a name for the file. Closing such a descriptor asks no FUSE server, so any
 * thread may do it. */
static void keep_only_a_name(struct check *check)
{
	auto_free char *path = xasprintf("self/fd/%d", check->fd);
	int name = openat(check->home.proc, path, O_PATH | O_CLOEXEC);

	if (name < 0)
		return;
	close_fd(&check->fd);
	check->fd = name;
}

static void check_file(struct check *check)
{
	bool fits_any = false;

	for (size_t at = 0; check->fd >= 0 && at < check->probes.len; at++) {
		const struct probe *probe = &check->probes.items[at];

		check->fits[at] = probe->sites.len && claims_build(probe, &check->identity) &&
		                  probe_fits_file(probe, check->fd);
		fits_any |= check->fits[at];
	}
	if (!fits_any) {
		close_fd(&check->fd);
		return;
	}
	if (check->targets.len)
		check->is_shared = is_mapped_by_others(check);
	keep_only_a_name(check);
}

static void take_results(struct copy *copy, struct check *check)
{
	copy->fd = take_fd(&check->fd);
	copy->fits = check->fits;
	copy->is_shared = check->is_shared;
	copy->is_foreign = copy->fd < 0 && check->identity.build_id.len;
	copy->device = check->identity.device;
	check->fits = NULL;
}

static void check_run(struct job *job)
{
	struct check_job *own = (struct check_job *)job;
	struct check *check = &own->check;
	enum image_gap gap;

	check->fd = locate_file(&check->home, &own->request, &check->identity, &gap);
	if (check->fd < 0)
		check->identity = (struct file_identity){ 0 };
	check_file(check);
}

static void check_finish(struct job *job, bool stalled)
{
	struct check_job *own = (struct check_job *)job;

	own->copy->is_checking = false;
	if (!stalled)
		take_results(own->copy, &own->check);
}

static void check_destroy(struct job *job)
{
	struct check_job *own = (struct check_job *)job;

	check_deinit(&own->check);
	free((char *)own->request.mapping.path);
	free(own);
}

struct copy *copy_of_mapped(const struct sampler *sampler, const struct tasks *tasks,
                            const struct mapped_file *file, uint32_t pid)
{
	static const struct job_class class = { check_run, check_finish, check_destroy };
	const struct process *process = map_get(&tasks->processes, pid);
	struct copy *copy = xmalloc(sizeof(*copy));
	struct check_job job = {
		.job.class = &class,
		.copy = copy,
		.request = { file->mapping, file->mapped_ns,
		             tasks_witnesses(tasks, pid, process->namespaces.mnt,
		                             sampler->home->mnt_inode) },
		.check = check_make(sampler, tasks),
	};

	*copy = (struct copy){ .fd = -1, .is_checking = true, .mapped_ns = file->mapped_ns };
	job.request.mapping.path = xstrdup(file->mapping.path);
	worker_submit_urgent(file->files->side_band, xmemdup(&job, sizeof(job)));
	return copy;
}

struct copy *copy_of_path(const struct sampler *sampler, const struct tasks *tasks,
                          const char *path, struct file_identity *ret)
{
	struct check check = check_make(sampler, tasks);
	struct copy *copy = NULL;

	check.fd = ns_open_file(sampler->home, sampler->home->root, path);
	if (check.fd >= 0 && image_identify(check.fd, &check.identity) == 0) {
		check_file(&check);
		copy = xcalloc(1, sizeof(*copy));
		take_results(copy, &check);
		copy->is_pinned = true;
		*ret = check.identity;
	}
	check_deinit(&check);
	return copy;
}
