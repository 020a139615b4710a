#include "source/uprobes/probed_files.h"

#include <fcntl.h>

#include "base/alloc.h"
#include "probe/probe.h"

/* A question and its answer. The sampler's options and home never change, so a job can use them. */
struct check {
	struct job job;
	struct probed_file *probed;
	struct locate_request request; /* it owns the path */
	const struct ns_home *home;
	const struct sampler_options *options;
	pid_list targets; /* empty unless the recording follows tasks */
	struct located_file file;
	bool *fits;
	bool is_shared;
};

static bool claims_build(const struct probe *probe, const struct file_identity *identity)
{
	if (probe->build_id.len || identity->build_id.len)
		return build_id_matches(&probe->build_id, &identity->build_id);
	return probe->file_size == identity->size;
}

bool probed_file_is_likely(const struct sampler *sampler, const struct file_identity *identity)
{
	vec_each(event, &sampler->events) {
		if (event->spec.probe && claims_build(event->spec.probe, identity))
			return true;
	}
	return false;
}

static struct check check_make(const struct sampler *sampler, const struct tasks *tasks)
{
	struct check check = { .home = sampler->home,
		               .options = sampler->options,
		               .file.fd = -1,
		               .fits = xcalloc(sampler->events.len, sizeof(bool)) };

	if (sampler->info.follows_tasks) {
		map_each(slot, &tasks->processes)
			vec_push(&check.targets, (uint32_t)slot->key);
	}
	return check;
}

static void check_release(struct job *job)
{
	struct check *check = (struct check *)job;

	free((char *)check->request.mapping.path);
	vec_free(&check->targets);
	close_fd(&check->file.fd);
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
	auto_vec pid_list everyone = { 0 };

	proc_list_processes(check->home, &everyone);
	vec_each(pid, &everyone) {
		if (!pid_list_has(&check->targets, *pid) &&
		    maps_inode(check->home, *pid, check->file.identity.inode))
			return true;
	}
	return false;
}

/* The kernel needs only a name for the file. Closing such a descriptor asks no FUSE server, so any
 * thread may do it. */
static void keep_only_a_name(struct check *check)
{
	auto_free char *path = xasprintf("self/fd/%d", check->file.fd);
	int name = openat(check->home->proc, path, O_PATH | O_CLOEXEC);

	if (name < 0)
		return;
	close_fd(&check->file.fd);
	check->file.fd = name;
}

static void check_file(struct check *check)
{
	bool fits_any = false;

	for (size_t at = 0; check->file.fd >= 0 && at < check->options->events.len; at++) {
		const struct probe *probe = check->options->events.items[at].probe;

		check->fits[at] = probe && claims_build(probe, &check->file.identity) &&
		                  probe_fits_file(probe, check->file.fd);
		fits_any |= check->fits[at];
	}
	if (!fits_any) {
		close_fd(&check->file.fd);
		return;
	}
	if (check->targets.len)
		check->is_shared = is_mapped_by_others(check);
	keep_only_a_name(check);
}

static void take_results(struct probed_file *probed, struct check *check)
{
	probed->fd = take_fd(&check->file.fd);
	probed->fits = check->fits;
	probed->is_shared = check->is_shared;
	probed->is_foreign = probed->fd < 0 && check->file.identity.build_id.len;
	probed->device = check->file.identity.device;
	check->fits = NULL;
}

static void check_run(struct job *job)
{
	struct check *check = (struct check *)job;

	job->machine->open(job->machine, &check->request, &check->file);
	if (!check->file.is_found)
		check->file.identity = (struct file_identity){ 0 };
	check_file(check);
}

static void check_finish(struct job *job, bool stalled)
{
	struct check *check = (struct check *)job;

	check->probed->is_checking = false;
	if (!stalled)
		take_results(check->probed, check);
}

struct probed_file *probed_file_of_mapped(const struct sampler *sampler, const struct tasks *tasks,
                                          const struct mapped_file *file,
                                          const struct address_space *space)
{
	static const struct job_class class = { "check probed file", QUICK_JOB_NS, false,
		                                check_run,           check_finish, check_release };
	struct probed_file probed = { .fd = -1, .is_checking = true, .mapped_ns = file->mapped_ns };
	struct check check = check_make(sampler, tasks);

	check.job = (struct job){ .class = &class,
		                  .container = space->container,
		                  .subject = subject_of_path(file->mapping.path) };
	check.probed = xmemdup(&probed, sizeof(probed));
	check.request =
		(struct locate_request){ file->mapping, file->mapped_ns,
		                         .mapper = tasks_mapper(tasks, space, sampler->home) };
	check.request.mapping.path = xstrdup(file->mapping.path);
	machine_submit(file->files->images.machine, xmemdup(&check, sizeof(check)));
	return check.probed;
}

struct probed_file *probed_file_of_path(const struct sampler *sampler, const struct tasks *tasks,
                                        const char *path, struct file_identity *ret)
{
	struct check check = check_make(sampler, tasks);
	struct probed_file *probed = NULL;

	check.file.fd = ns_open_file(sampler->home, sampler->home->root, path);
	if (check.file.fd >= 0 && image_identify(check.file.fd, &check.file.identity) == 0) {
		check_file(&check);
		probed = xcalloc(1, sizeof(*probed));
		take_results(probed, &check);
		probed->is_pinned = true;
		*ret = check.file.identity;
	}
	check_release(&check.job);
	return probed;
}
