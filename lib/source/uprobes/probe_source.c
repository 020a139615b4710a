#include "source/uprobes/probe_source.h"

#include <inttypes.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "probe/arguments.h"
#include "probe/call_marks.h"
#include "source/uprobes/probed_files.h"
#include "system/cgroupfs.h"

/* Each takes some 40 ms to close, so beyond this threads are no longer probed one by one. */
#define MAX_THREAD_UPROBES 256
#define MAX_PROBED_FILES 1024
/* Beyond this the open calls are forgotten, so that a long recording does not grow. */
#define MAX_CALL_PLACES 262144
/* New mappings and threads are probed only after a round. */
#define PROBING_ROUND_NS (2 * NS_PER_MS)

static void remove_uprobes(struct probe_source *probes, struct probed_file *probed)
{
	map_each(slot, &probed->uprobe_sets)
		uprobes_remove(&probes->uprobes, slot->value);
	map_deinit(&probed->uprobe_sets);
}

static void release(struct probe_source *probes, struct probed_file *probed)
{
	remove_uprobes(probes, probed);
	probes->foreign_files += probed->is_foreign;
	machine_close(probes->uprobes.machine, probed->fd, 0, 0);
	free(probed->fits);
	free(probed);
}

/* Probes the files that the definitions name, ahead of any mapping. */
static void pin_files(struct probe_source *probes)
{
	vec_each(event, &probes->sampler->events) {
		struct file_identity identity;
		struct probed_file *probed =
			event->spec.pins_file
				? probed_file_of_path(probes->sampler, &probes->timeline->tasks,
		                                      event->spec.probe->path, &identity)
				: NULL;

		if (probed && probed->fd >= 0 && !map_get(&probes->files, content_key(&identity)))
			map_put(&probes->files, content_key(&identity), probed);
		else if (probed)
			release(probes, probed);
	}
}

/* The kernel decides which hits count; this only spares other cgroups the breakpoints. */
static bool is_selected(const struct probe_source *probes, const struct process *process)
{
	const struct sampler_options *options = probes->sampler->options;
	const struct groups *groups = probes->timeline->groups;
	const struct group *cgroup = process->membership.cgroup;
	bool is_in_cgroups = !options->cgroups.len;

	vec_each(name, &options->cgroups)
		is_in_cgroups |= cgroup && cgroup->path && cgroup_may_lie_in(cgroup->path, *name);
	return is_in_cgroups && process->living_threads &&
	       (groups_select(groups, probes->containers, process->membership.cgroup) ||
	        (process->membership.pid_namespace &&
	         groups_select(groups, probes->containers, process->membership.pid_namespace)));
}

static uint32_t cgroup_serial(const struct process *process)
{
	return process->membership.cgroup ? process->membership.cgroup->serial : 0;
}

static bool is_likely_copy(const struct probe_source *probes, const struct mapped_file *file)
{
	return file->image && probed_file_is_likely(probes->sampler, &file->image->identity);
}

static void consider(struct probe_source *probes, const struct process *process,
                     struct mapped_file *file)
{
	struct address_space space = {
		.pid = process->pid,
		.container = groups_budget_key(probes->timeline->groups, process->membership),
		.mnt_inode = process->namespaces.mnt,
	};

	file_open_early(file, space.pid, space.container);
	probes->pending += pending_is_asked(&file->opening);
	if (!is_likely_copy(probes, file))
		return;

	uint64_t key = content_key(&file->image->identity);
	struct probed_file *probed = map_get(&probes->files, key);

	if (!probed && probes->files.len < MAX_PROBED_FILES) {
		probed = probed_file_of_mapped(probes->sampler, &probes->timeline->tasks, file,
		                               &space);
		probed->holder = cgroup_serial(process);
		map_put(&probes->files, key, probed);
	}
	probes->has_too_many_files |= !probed;
	/* A runtime may map a file before it moves the process into its cgroup. */
	if (probed && !probed->holder)
		probed->holder = cgroup_serial(process);
}

/* A probe keeps its container's file system alive, so it goes with that container's cgroup. If
 * another maps the same file, the next pass opens it again through that one. */
static void dismiss_orphans(struct probe_source *probes)
{
	map_each_copy(slot, &probes->files) {
		const struct probed_file *probed = slot->value;
		/* The process that was asked for it had gone. Another may still map it. */
		bool is_due_again = probed->fd < 0 && !probed->device && probes->may_retry;

		if (!probed->is_pinned && !probed->is_checking &&
		    (is_due_again || !map_get(&probes->living_cgroups, probed->holder)))
			vec_push(&probes->leaving, map_remove(&probes->files, slot->key));
	}
	probes->may_retry = false;
}

static bool is_target_thread(const struct probe_source *probes, const struct thread *thread)
{
	const struct sampler_options *options = probes->sampler->options;

	return thread && (!options->tids.len || options->pids.len ||
	                  pid_list_has(&options->tids, thread->tid));
}

/* A call that is timed can go on, and return, in any thread of its process. */
static bool times_calls(const struct probe_source *probes)
{
	return probes->sampler->options->keeps_stack_marks;
}

static void probe_thread(struct probe_source *probes, struct probed_file *probed, uint32_t tid,
                         uint64_t since_ns)
{
	if (map_get(&probed->uprobe_sets, tid))
		return;
	map_put(&probed->uprobe_sets, tid,
	        uprobes_add(&probes->uprobes, probed->fd, probed->fits, tid,
	                    probes->has_started ? since_ns : 0));
	probes->has_probed = true;
}

static void remove_from_exited_threads(struct probe_source *probes, struct probed_file *probed)
{
	map_each_copy(slot, &probed->uprobe_sets) {
		const struct thread *thread = map_get(&probes->timeline->tasks.threads, slot->key);

		if (slot->key != ALL_THREADS && (!thread || thread->has_exited))
			uprobes_remove(&probes->uprobes,
			               map_remove(&probed->uprobe_sets, slot->key));
	}
}

/* Uprobes for all threads miss none that is born later, but slow all that map the file. */
static void probe_where_mapped(struct probe_source *probes, struct probed_file *probed)
{
	const struct timeline *timeline = probes->timeline;
	size_t needed =
		timeline->tasks.living_threads * uprobes_needed(&probes->uprobes, probed->fits);

	remove_from_exited_threads(probes, probed);
	if (!probed->is_shared || needed > MAX_THREAD_UPROBES ||
	    map_get(&probed->uprobe_sets, ALL_THREADS)) {
		probes->slows_others |= probed->is_shared;
		probe_thread(probes, probed, ALL_THREADS,
		             probed->uprobe_sets.len ? 0 : probed->mapped_ns);
		return;
	}
	map_each(slot, &timeline->tasks.threads) {
		const struct thread *thread = slot->value;

		if (!thread->has_exited &&
		    (times_calls(probes) || is_target_thread(probes, thread)))
			probe_thread(probes, probed, thread->tid,
			             max_u64(probed->mapped_ns,
			                     thread->seen_time + timeline->wall_offset));
	}
}

static void find_files(struct probe_source *probes)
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

static bool is_settled(const struct probe_source *probes)
{
	return !probes->pending && !probes->uprobes.opening;
}

static void follow_tasks(struct probe_source *probes)
{
	probes->pending = 0;
	find_files(probes);
	map_each(slot, &probes->files) {
		struct probed_file *probed = slot->value;

		probes->pending += probed->is_checking;
		if (probed->fd >= 0)
			probe_where_mapped(probes, probed);
	}
	while (probes->leaving.len && is_settled(probes))
		release(probes, probes->leaving.items[--probes->leaving.len]);
}

static bool maps_likely_copy(const struct probe_source *probes, const struct process *process)
{
	maps_each(mapping, process->maps) {
		if (is_likely_copy(probes, mapping->file))
			return true;
	}
	return false;
}

/* The kernel does not report a move to another cgroup, so /proc is asked. */
static void tidy(struct probe_source *probes, uint64_t now)
{
	probes->tidied_at = now;
	probes->may_retry = true;
	uprobes_trim(&probes->uprobes, now);
	map_each(slot, &probes->timeline->tasks.processes) {
		const struct process *process = slot->value;

		if (process->living_threads && !is_selected(probes, process) &&
		    maps_likely_copy(probes, process))
			timeline_place(probes->timeline, process, 0, now);
	}
}

/* Only the tasks that are followed are known. */
static bool is_of_target(const struct probe_source *probes, const struct event *hit)
{
	return !probes->sampler->info.follows_tasks ||
	       is_target_thread(probes, map_get(&probes->timeline->tasks.threads, hit->tid));
}

static bool is_wanted(struct probe_source *probes, const struct uprobe *uprobe,
                      const struct event *hit)
{
	timeline_advance(probes->timeline, hit->time);

	const struct thread *thread = map_get(&probes->timeline->tasks.threads, hit->tid);

	if (!hit->pid || hit->time < probes->perf->start_time)
		return false;
	if (!is_of_target(probes, hit) &&
	    !(times_calls(probes) && map_get(&probes->timeline->tasks.processes, hit->pid)))
		return false;
	return !uprobes_is_double(&probes->uprobes, uprobe, hit,
	                          thread ? thread->process->reset_time : 0);
}

static void count_missed_return(void *context, const struct ended_call *call)
{
	struct probe_source *probes = context;

	probes->calls_jumped_away += call->end == CALL_JUMPED_AWAY;
}

/* How many calls return at this hit of a return probe. Most of its sites only tell the way. */
static size_t count_returns(struct probe_source *probes, const struct probe *probe,
                            const struct uprobe *uprobe, const struct event *event)
{
	if (!probe_follows_calls(probe))
		return 1;
	if (probes->calls.places.len > MAX_CALL_PLACES) {
		open_calls_deinit(&probes->calls);
		open_calls_init(&probes->calls, count_missed_return, probes);
	}

	struct call_hit hit = { .time = event->time,
		                .process = event->pid,
		                .function = event->kind,
		                .marks = call_marks_of(UNWIND_NATIVE, probe, uprobe->site,
		                                       event->sample.registers) };
	size_t count = hit.marks.stack ? open_calls_add(&probes->calls, &hit) : 0;

	return count ? count : (hit.marks.roles & SITE_RETURN) != 0;
}

static void mark_hit(const struct probe_source *probes, const struct probe *probe,
                     const struct uprobe *uprobe, struct event *event)
{
	struct call_marks marks =
		call_marks_of(UNWIND_NATIVE, probe, uprobe->site, event->sample.registers);

	if (!is_of_target(probes, event) || !sampler_uses_cpu(probes->sampler, (int)event->cpu))
		marks.roles |= SITE_UNSELECTED;
	if (uprobe->is_in_late_thread)
		marks.roles |= SITE_IN_LATE_THREAD;
	event->sample.site_roles = marks.roles;
	event->sample.stack_mark = marks.stack;
	event->sample.caller_mark = marks.caller;
}

static void take_hit(struct probe_source *probes, const struct probe *probe, struct event *event)
{
	const struct uprobe *uprobe = uprobes_receive(&probes->uprobes, event);

	if (!uprobe || !is_wanted(probes, uprobe, event))
		return;

	size_t count =
		probe->kind == PROBE_RETURN ? count_returns(probes, probe, uprobe, event) : 1;

	struct values_row values;

	if (count && probes->sampler->options->keeps_arguments) {
		values = arguments_read(UNWIND_NATIVE, probe->kind, uprobe->site, &event->sample);
		event->sample.values = &values;
	}
	if (times_calls(probes))
		mark_hit(probes, probe, uprobe, event);
	while (count--) {
		struct event copy = *event;

		event_send(probes->sink, &copy);
	}
}

static void take_event(void *context, struct event *event)
{
	struct probe_source *probes = context;
	const struct probe *probe = event->type == EVENT_SAMPLE
	                                    ? probes->sampler->events.items[event->kind].spec.probe
	                                    : NULL;

	if (probe)
		take_hit(probes, probe, event);
	else
		event_send(probes->sink, event);
}

static void drain(struct source *source, enum drain drain, struct event_sink sink)
{
	struct probe_source *probes = (struct probe_source *)source;
	struct source *perf = &probes->perf->source;
	uint64_t now = monotonic_ns();

	probes->sink = sink;
	perf->drain(perf, drain, (struct event_sink){ take_event, probes });
	if (drain != DRAIN_ROUND)
		return;
	follow_tasks(probes);
	if (now >= probes->tidied_at + NS_PER_S)
		tidy(probes, now);
}

static void add_fds(struct source *source, enum drain drain, pollfd_list *fds)
{
	struct source *perf = &((struct probe_source *)source)->perf->source;

	perf->add_fds(perf, drain, fds);
}

/* Sampling begins once the processes that already run have their probes. */
static int start(struct source *source, struct error *err)
{
	struct probe_source *probes = (struct probe_source *)source;

	if (!probes->has_pinned)
		pin_files(probes);
	probes->has_pinned = true;
	follow_tasks(probes);
	if (!is_settled(probes))
		return 1;
	probes->has_started = true;
	if (!probes->uprobes.failure.text[0])
		return probes->perf->source.start(&probes->perf->source, err);
	*err = probes->uprobes.failure;
	return -1;
}

static int stop(struct source *source, struct event_sink sink, struct error *err)
{
	struct probe_source *probes = (struct probe_source *)source;
	const struct uprobes *uprobes = &probes->uprobes;
	struct source *perf = &probes->perf->source;

	map_each(slot, &probes->files)
		remove_uprobes(probes, slot->value);
	vec_each(probed, &probes->leaving)
		remove_uprobes(probes, *probed);
	probes->sink = sink;
	perf->stop(perf, (struct event_sink){ take_event, probes }, err);
	open_calls_deinit(&probes->calls);
	perf_source_count_losses(
		probes->perf, uprobes->fired - min_u64(uprobes->delivered, uprobes->fired), sink);
	return 0;
}

void probe_source_init(struct probe_source *probes, struct perf_source *perf,
                       struct timeline *timeline, const glob_list *containers)
{
	*probes = (struct probe_source){
		.source = { perf->source.info, start, add_fds, drain, stop },
		.perf = perf,
		.sampler = perf->sampler,
		.timeline = timeline,
		.containers = containers,
		.uprobes = { .sampler = perf->sampler, .machine = timeline->machine },
	};
	open_calls_init(&probes->calls, count_missed_return, probes);
	probes->source.info->news_round_ns = PROBING_ROUND_NS;
}

void probe_source_add_notes(const struct probe_source *probes, name_list *notes)
{
	const struct uprobes *uprobes = &probes->uprobes;
	size_t foreign = probes->foreign_files;

	map_each(slot, &probes->files)
		foreign += ((const struct probed_file *)slot->value)->is_foreign;
	if (!probes->has_probed && probes->has_started)
		vec_push(notes,
		         xstrdup("no selected process mapped the probed build, so nothing was "
		                 "probed; check the target and the file"));
	if (uprobes->late_sets)
		vec_push(notes,
		         xasprintf("%" PRIu64 " new copies or threads were probed up to %.1f ms "
		                   "after they appeared; hits before then are missing",
		                   uprobes->late_sets,
		                   (double)uprobes->longest_delay_ns / NS_PER_MS));
	if (probes->calls_jumped_away)
		vec_push(notes,
		         xasprintf("%" PRIu64 " calls left by a tail call that cannot be followed, "
		                   "so their returns are missing; " FORCE_ADVICE,
		                   probes->calls_jumped_away));
	if (foreign)
		vec_push(notes, xasprintf("%zu files have the probed build-id but other code, and "
		                          "were not probed",
		                          foreign));
	if (probes->has_too_many_files)
		vec_push(notes, xasprintf("only %d copies of the build were probed at once; select "
		                          "fewer containers",
		                          MAX_PROBED_FILES));
	if (probes->slows_others)
		vec_push(notes, xstrdup("the target has too many threads to probe one by one, so "
		                        "other processes that map the file were slowed too"));
	if (uprobes->failure.text[0])
		vec_push(notes, xstrdup(uprobes->failure.text));
}
