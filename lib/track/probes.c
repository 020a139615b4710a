#include "track/probes.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "probe/arguments.h"
#include "track/copies.h"

/* Each takes some 40 ms to close, so beyond this threads are no longer probed one by one. */
#define MAX_THREAD_HOOKS 256
#define MAX_COPIES 1024

int probes_init(struct probes *probes, struct sampler *sampler, const struct samples *samples,
                int wake_fd, struct error *err)
{
	*probes = (struct probes){ .timeline = samples->timeline, .samples = samples };
	if (!sampler_has_probes(sampler->options))
		return 0;
	probes->sampler = sampler;
	return hooks_init(&probes->hooks, sampler, wake_fd, err);
}

static void remove_hooks(struct probes *probes, struct copy *copy)
{
	map_each(slot, &copy->hook_sets)
		hooks_remove(&probes->hooks, slot->value);
	map_deinit(&copy->hook_sets);
}

static void release(struct probes *probes, struct copy *copy)
{
	remove_hooks(probes, copy);
	probes->foreign_copies += copy->is_foreign;
	close_on_worker(probes->hooks.closer, copy->fd);
	free(copy->fits);
	free(copy);
}

void probes_pin(struct probes *probes)
{
	if (!probes->sampler)
		return;
	vec_each(event, &probes->sampler->events) {
		struct file_identity identity;
		struct copy *copy =
			event->spec.pins_file
				? copy_of_path(probes->sampler, &probes->timeline->tasks,
		                               event->spec.probe->path, &identity)
				: NULL;

		if (copy && copy->fd >= 0 && !map_get(&probes->copies, content_key(&identity)))
			map_put(&probes->copies, content_key(&identity), copy);
		else if (copy)
			release(probes, copy);
	}
}

/* Our own view of paths may start below the root, so the name is looked for at any depth. The
 * kernel decides which hits count; this only spares other cgroups the breakpoints. */
static bool lies_in(const char *path, const char *cgroup)
{
	const char *name = cgroup + strspn(cgroup, "/");
	size_t len = strlen(name);

	while (len && name[len - 1] == '/')
		len--;
	for (const char *slash = path; len && (slash = strchr(slash, '/')); slash++) {
		if (strncmp(slash + 1, name, len) == 0 && strchr("/", slash[1 + len]))
			return true;
	}
	return !len;
}

static bool is_selected(const struct probes *probes, const struct process *process)
{
	const struct sampler_options *options = probes->sampler->options;
	const struct group *cgroup = process->membership.cgroup;
	bool is_in_cgroups = !options->cgroups.len;

	vec_each(name, &options->cgroups)
		is_in_cgroups |= cgroup && cgroup->path && lies_in(cgroup->path, *name);
	return is_in_cgroups && process->living_threads &&
	       (samples_select(probes->samples, process->membership.cgroup) ||
	        (process->membership.pid_namespace &&
	         samples_select(probes->samples, process->membership.pid_namespace)));
}

static uint32_t cgroup_serial(const struct process *process)
{
	return process->membership.cgroup ? process->membership.cgroup->serial : 0;
}

static bool is_likely_copy(const struct probes *probes, const struct mapped_file *file)
{
	return file->image && copy_is_likely(probes->sampler, &file->image->identity);
}

static void consider(struct probes *probes, const struct process *process, struct mapped_file *file)
{
	file_identify(file, process->pid, process->namespaces.mnt);
	probes->pending += file->is_opening;
	if (!is_likely_copy(probes, file))
		return;

	uint64_t key = content_key(&file->image->identity);
	struct copy *copy = map_get(&probes->copies, key);

	if (!copy && probes->copies.len < MAX_COPIES) {
		copy = copy_of_mapped(probes->sampler, &probes->timeline->tasks, file,
		                      process->pid);
		copy->holder = cgroup_serial(process);
		map_put(&probes->copies, key, copy);
	}
	probes->has_too_many_copies |= !copy;
	/* A runtime may map a file before it moves the process into its cgroup. */
	if (copy && !copy->holder)
		copy->holder = cgroup_serial(process);
}

/* A probe keeps its container's file system alive, so it goes with that container's cgroup. If
 * another maps the same file, the next pass opens it again through that one. */
static void dismiss_orphans(struct probes *probes)
{
	VEC(uint64_t) orphans = { 0 };

	map_each(slot, &probes->copies) {
		const struct copy *copy = slot->value;
		/* The process that was asked for it had gone. Another may still map it. */
		bool is_due_again = copy->fd < 0 && !copy->device && probes->may_retry;

		if (!copy->is_pinned && !copy->is_checking &&
		    (is_due_again || !map_get(&probes->living_cgroups, copy->holder)))
			vec_push(&orphans, slot->key);
	}
	vec_each(key, &orphans)
		vec_push(&probes->leaving, map_remove(&probes->copies, *key));
	vec_free(&orphans);
	probes->may_retry = false;
}

static bool is_target_thread(const struct probes *probes, const struct thread *thread)
{
	const struct sampler_options *options = probes->sampler->options;

	return thread && (!options->tids.len || options->pids.len ||
	                  pid_list_has(&options->tids, thread->tid));
}

static void hook(struct probes *probes, struct copy *copy, uint32_t tid, uint64_t since_ns)
{
	if (map_get(&copy->hook_sets, tid))
		return;
	map_put(&copy->hook_sets, tid,
	        hooks_add(&probes->hooks, copy->fd, copy->fits, tid,
	                  probes->has_started ? since_ns : 0));
	probes->has_probed = true;
}

static void unhook_exited_threads(struct probes *probes, struct copy *copy)
{
	pid_list exited = { 0 };

	map_each(slot, &copy->hook_sets) {
		const struct thread *thread = map_get(&probes->timeline->tasks.threads, slot->key);

		if (slot->key != ALL_THREADS && (!thread || thread->has_exited))
			vec_push(&exited, (uint32_t)slot->key);
	}
	vec_each(tid, &exited)
		hooks_remove(&probes->hooks, map_remove(&copy->hook_sets, *tid));
	vec_free(&exited);
}

/* Hooks for all threads miss none that is born later, but slow every process that maps the file. */
static void hook_copy(struct probes *probes, struct copy *copy)
{
	const struct timeline *timeline = probes->timeline;
	size_t needed = timeline->tasks.living_threads * hooks_needed(&probes->hooks, copy->fits);

	unhook_exited_threads(probes, copy);
	if (!copy->is_shared || needed > MAX_THREAD_HOOKS ||
	    map_get(&copy->hook_sets, ALL_THREADS)) {
		probes->slows_others |= copy->is_shared;
		hook(probes, copy, ALL_THREADS, copy->hook_sets.len ? 0 : copy->mapped_ns);
		return;
	}
	map_each(slot, &timeline->tasks.threads) {
		const struct thread *thread = slot->value;

		if (!thread->has_exited && is_target_thread(probes, thread))
			hook(probes, copy, thread->tid,
			     max_u64(copy->mapped_ns, thread->seen_time + timeline->wall_offset));
	}
}

static void find_copies(struct probes *probes)
{
	const struct map *processes = &probes->timeline->tasks.processes;

	map_deinit(&probes->living_cgroups);
	map_each(slot, processes) {
		if (is_selected(probes, slot->value))
			map_put(&probes->living_cgroups, cgroup_serial(slot->value), probes);
	}
	dismiss_orphans(probes);
	map_each(slot, processes) {
		const struct process *process = slot->value;

		if (!process->maps || !is_selected(probes, process))
			continue;
		maps_each(mapping, process->maps)
			consider(probes, process, mapping->file);
	}
}

void probes_follow(struct probes *probes)
{
	if (!probes->sampler || probes->has_stopped)
		return;
	probes->pending = 0;
	find_copies(probes);
	map_each(slot, &probes->copies) {
		struct copy *copy = slot->value;

		probes->pending += copy->is_checking;
		if (copy->fd >= 0)
			hook_copy(probes, copy);
	}
	while (probes->leaving.len && probes_are_settled(probes))
		release(probes, probes->leaving.items[--probes->leaving.len]);
}

size_t probes_collect(struct probes *probes)
{
	if (!probes->sampler)
		return 0;
	worker_collect(probes->hooks.closer);
	return worker_collect(probes->hooks.opener);
}

bool probes_are_settled(const struct probes *probes)
{
	return !probes->pending && !probes->hooks.opening;
}

bool probes_want_hit(struct probes *probes, const struct hook *hook, const struct event *hit)
{
	const struct thread *thread = map_get(&probes->timeline->tasks.threads, hit->tid);

	/* Only the tasks that are followed are known. */
	if (probes->sampler->follows_tasks && !is_target_thread(probes, thread))
		return false;
	return !hooks_is_double(&probes->hooks, hook, hit,
	                        thread ? thread->process->reset_time : 0);
}

void probes_describe_hit(struct probes *probes, const struct hook *hook,
                         struct pending_sample *sample)
{
	const struct sampler *sampler = probes->sampler;
	enum probe_kind kind = sampler->events.items[hook->event_at].spec.probe->kind;

	probes->arguments.len = 0;
	if (sampler->options->keeps_arguments)
		arguments_describe(UNWIND_NATIVE, kind, hook->site, &sample->event,
		                   &probes->arguments);
	if (probes->arguments.len)
		sample->arguments = buffer_text(&probes->arguments);
	if (sampler->options->keeps_stack_marks)
		sample->row.stack_mark = arguments_stack_mark(UNWIND_NATIVE, kind, &sample->event);
}

static bool maps_likely_copy(const struct probes *probes, const struct process *process)
{
	maps_each(mapping, process->maps) {
		if (is_likely_copy(probes, mapping->file))
			return true;
	}
	return false;
}

/* The kernel does not report a move to another cgroup. */
void probes_tidy(struct probes *probes, uint64_t now)
{
	if (!probes->sampler)
		return;
	hooks_trim(&probes->hooks, now);
	probes->may_retry = true;
	map_each(slot, &probes->timeline->tasks.processes) {
		const struct process *process = slot->value;

		if (process->living_threads && !is_selected(probes, process) &&
		    maps_likely_copy(probes, process))
			timeline_place(probes->timeline, process->pid, now);
	}
}

void probes_stop(struct probes *probes)
{
	probes->has_stopped = true;
	map_each(slot, &probes->copies)
		remove_hooks(probes, slot->value);
	vec_each(copy, &probes->leaving)
		remove_hooks(probes, *copy);
}

uint64_t probes_lost_hits(const struct probes *probes)
{
	return probes->hooks.fired - min_u64(probes->hooks.delivered, probes->hooks.fired);
}

void probes_add_notes(const struct probes *probes, name_list *notes)
{
	const struct hooks *hooks = &probes->hooks;
	size_t foreign = probes->foreign_copies;

	map_each(slot, &probes->copies)
		foreign += ((const struct copy *)slot->value)->is_foreign;
	if (probes->sampler && !probes->has_probed)
		vec_push(notes,
		         xstrdup("no selected process mapped the probed build, so nothing was "
		                 "probed; check the target and the file"));
	if (hooks->late_sets)
		vec_push(notes,
		         xasprintf("%" PRIu64 " new copies or threads were probed up to %.1f ms "
		                   "after they appeared; hits before then are missing",
		                   hooks->late_sets, (double)hooks->longest_delay_ns / NS_PER_MS));
	if (foreign)
		vec_push(notes, xasprintf("%zu files have the probed build-id but other code, and "
		                          "were not probed",
		                          foreign));
	if (probes->has_too_many_copies)
		vec_push(notes, xasprintf("only %d copies of the build were probed at once; select "
		                          "fewer containers",
		                          MAX_COPIES));
	if (probes->slows_others)
		vec_push(notes, xstrdup("the target has too many threads to probe one by one, so "
		                        "other processes that map the file were slowed too"));
	if (hooks->failure.text[0])
		vec_push(notes, xstrdup(hooks->failure.text));
}

void probes_deinit(struct probes *probes)
{
	map_each(slot, &probes->copies)
		release(probes, slot->value);
	vec_each(copy, &probes->leaving)
		release(probes, *copy);
	map_deinit(&probes->copies);
	map_deinit(&probes->living_cgroups);
	vec_free(&probes->leaving);
	buffer_deinit(&probes->arguments);
	hooks_deinit(&probes->hooks);
	*probes = (struct probes){ 0 };
}
