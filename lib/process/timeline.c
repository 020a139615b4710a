#include "process/timeline.h"

#include "base/alloc.h"
#include "base/hash.h"

/* An event, or with EVENT_OTHER what a job has read of the event's process as of its time. */
struct change {
	struct event event;
	char *comm; /* the event's own copy; a mapping's path is not used again */
	struct proc_snapshot snapshot;
	struct placement placement; /* without its cgroup */
	struct membership membership;
	struct exec_placement *exec; /* may be NULL */
	VEC(struct mapped_file *) files;
};

struct scan_job {
	struct job job;
	struct timeline *timeline;
	uint32_t pid;
	uint64_t time;
	bool compares_text;
	struct exec_placement *exec; /* may be NULL; the job has a reference */
	struct placement placement;
	struct proc_snapshot snapshot;
};

struct exec_placement *exec_placement_ref(struct exec_placement *placement)
{
	if (placement)
		placement->refs++;
	return placement;
}

void exec_placement_unref(struct exec_placement *placement)
{
	if (!placement || --placement->refs)
		return;
	membership_set(&placement->membership, (struct membership){ 0 });
	free(placement);
}

static struct change *add_change(struct timeline *timeline, const struct event *event,
                                 uint64_t applies_at)
{
	struct change *change = xcalloc(1, sizeof(*change));

	change->event = *event;
	order_push(&timeline->changes, applies_at, change);
	return change;
}

static void change_destroy(struct timeline *timeline, struct change *change)
{
	if (change->exec && map_get(&timeline->execs, change->event.pid) == change->exec)
		map_remove(&timeline->execs, change->event.pid);
	exec_placement_unref(change->exec);
	vec_each(file, &change->files)
		file_unref(*file);
	vec_free(&change->files);
	proc_snapshot_deinit(&change->snapshot);
	membership_set(&change->membership, (struct membership){ 0 });
	free(change->comm);
	free(change);
}

static void place_run(struct job *job)
{
	job->machine->place(job->machine, &((struct scan_job *)job)->placement);
}

static void scan_run(struct job *job)
{
	struct scan_job *scan = (struct scan_job *)job;

	place_run(job);
	job->machine->scan(job->machine, scan->compares_text, &scan->snapshot);
}

static void scan_release(struct job *job)
{
	proc_snapshot_deinit(&((struct scan_job *)job)->snapshot);
	placement_deinit(&((struct scan_job *)job)->placement);
}

static struct change *add_answer(const struct scan_job *scan, bool stalled, uint64_t applies_at)
{
	struct change *change =
		add_change(scan->timeline, &(struct event){ .pid = scan->pid, .time = scan->time },
	                   applies_at);

	change->exec = scan->exec;
	if (stalled || !scan->placement.cgroup)
		return change;
	membership_set(&change->membership, groups_place(scan->timeline->groups, &scan->placement));
	change->placement = scan->placement;
	change->placement.cgroup = NULL;
	return change;
}

static void place_finish(struct job *job, bool stalled)
{
	struct scan_job *scan = (struct scan_job *)job;
	const struct change *change = add_answer(scan, stalled, scan->time);
	struct exec_placement *exec = scan->exec;

	if (!exec)
		return;
	membership_set(&exec->membership, change->membership);
	exec->namespaces = change->placement.namespaces;
	exec->inner_pid = change->placement.inner_pid;
	pending_answer(&exec->answer);
	/* Nothing can be opened through a process that has gone. */
	vec_each(file, &exec->files) {
		if (exec->membership.cgroup)
			file_open_early(
				*file, scan->pid,
				groups_budget_key(scan->timeline->groups, exec->membership));
		file_unref(*file);
	}
	vec_free(&exec->files);
}

static void start_place(struct timeline *timeline, struct placement told, uint64_t time,
                        struct exec_placement *exec)
{
	static const struct job_class class = { "place",   QUICK_JOB_NS, true,
		                                place_run, place_finish, scan_release };
	struct scan_job scan = { .job = { .class = &class, .subject = told.pid },
		                 .timeline = timeline,
		                 .pid = told.pid,
		                 .time = time,
		                 .exec = exec,
		                 .placement = told };

	machine_submit(timeline->machine, xmemdup(&scan, sizeof(scan)));
}

void timeline_place(struct timeline *timeline, const struct process *process, uint64_t cgroup_id,
                    uint64_t time)
{
	const struct group *cgroup = map_get(&timeline->groups->by_id, cgroup_id);
	struct placement told = { .pid = process->pid,
		                  .namespaces = process->namespaces,
		                  .cgroup = cgroup ? xstrdup(cgroup->path) : NULL,
		                  .cgroup_id = cgroup ? cgroup_id : 0 };

	start_place(timeline, told, time, NULL);
}

static void place_after_exec(struct timeline *timeline, const struct event *event)
{
	struct exec_placement *exec = xmalloc(sizeof(*exec));

	*exec = (struct exec_placement){ .refs = 1, .time = event->time };
	pending_ask(&exec->answer);
	map_put(&timeline->execs, event->pid, exec);
	start_place(timeline, (struct placement){ .pid = event->pid }, event->time, exec);
}

struct exec_placement *timeline_open_exec(const struct timeline *timeline, uint32_t pid,
                                          uint64_t time)
{
	struct exec_placement *exec = map_get(&timeline->execs, pid);

	return exec && exec->time <= time && pending_is_asked(&exec->answer) ? exec : NULL;
}

/* Within one scan both mappings are alive, so the device and the inode do identify the file. */
static struct mapped_file *scanned_file(const struct scan_job *scan, const struct mmap_event *mmap,
                                        uint32_t container)
{
	struct timeline *timeline = scan->timeline;
	uint64_t key = hash_mix(hash_mix(hash_bytes(mmap->path, strlen(mmap->path)), mmap->inode),
	                        scan->placement.namespaces.mnt);
	struct mapped_file *file = map_get(&timeline->scanned_files, key);

	if (file && mmap->inode && file->mapping.inode == mmap->inode &&
	    file->mapping.device == mmap->device)
		return file_ref(file);
	file = files_add(timeline->files, mmap, scan->snapshot.read_ns);
	file_open_unhurried(file, scan->pid, container);
	file_unref(map_put(&timeline->scanned_files, key, file_ref(file)));
	return file;
}

static void forget_scanned_files(struct timeline *timeline)
{
	map_each(slot, &timeline->scanned_files)
		file_unref(slot->value);
	map_deinit(&timeline->scanned_files);
}

static void start_scan(struct scan_job scan);

static void scan_finish(struct job *job, bool stalled)
{
	struct scan_job *scan = (struct scan_job *)job;
	struct timeline *timeline = scan->timeline;

	timeline->scans--;
	map_remove(&timeline->scanned_pids, scan->pid);
	if (stalled)
		return;

	/* Maps were read some time after the request, and hold only from then on. The first scan,
	 * at time 0, precedes every sample. */
	struct change *change = add_answer(scan, false, scan->time ? timeline->newest_time : 0);
	uint32_t container = groups_budget_key(timeline->groups, change->membership);
	const struct proc_neighbour *neighbour = scan->snapshot.neighbours.items;

	vec_each(mmap, &scan->snapshot.maps)
		vec_push(&change->files, scanned_file(scan, mmap, container));
	/* Comparing text opens a file, and if that hangs the process must still have its maps. */
	if (neighbour && !scan->compares_text)
		start_scan((struct scan_job){
			.job = { .container = container,
		                 .subject = subject_of_path(neighbour->mapping.path) },
			.timeline = timeline,
			.pid = scan->pid,
			.time = scan->time,
			.compares_text = true });
	change->snapshot = scan->snapshot;
	scan->snapshot = (struct proc_snapshot){ 0 };
}

static void start_scan(struct scan_job scan)
{
	static const struct job_class class = { "scan",   QUICK_JOB_NS, true,
		                                scan_run, scan_finish,  scan_release };

	scan.job.class = &class;
	scan.job.priority = PRIORITY_NORMAL;
	scan.placement.pid = scan.snapshot.pid = scan.pid;
	scan.timeline->scans++;
	machine_submit(scan.timeline->machine, xmemdup(&scan, sizeof(scan)));
}

void timeline_scan(struct timeline *timeline, uint32_t pid)
{
	start_scan((struct scan_job){ .job.subject = pid,
	                              .timeline = timeline,
	                              .pid = pid,
	                              .time = timeline->newest_time });
}

/* Returns false if one is under way already. */
static bool scan_once(struct timeline *timeline, uint32_t pid)
{
	if (map_put(&timeline->scanned_pids, pid, timeline))
		return false;
	timeline_scan(timeline, pid);
	return true;
}

void timeline_scan_if_wanted(struct timeline *timeline, struct process *process)
{
	if (process->wants_scan && timeline->machine->scan)
		process->wants_scan = !scan_once(timeline, process->pid);
}

/* The job that opens it takes its container's turn, so it starts once that is known. */
static struct mapped_file *add_file(struct timeline *timeline, const struct event *event)
{
	struct mapped_file *file =
		files_add(timeline->files, &event->mmap, event->time + timeline->wall_offset);
	const struct process *process = map_get(&timeline->tasks.processes, event->pid);
	struct exec_placement *exec = map_get(&timeline->execs, event->pid);
	struct membership membership = exec      ? exec->membership
	                               : process ? process->membership
	                                         : (struct membership){ 0 };

	if (exec && pending_is_asked(&exec->answer))
		vec_push(&exec->files, file_ref(file));
	else
		file_open_early(file, event->pid, groups_budget_key(timeline->groups, membership));
	return file;
}

void timeline_add(struct timeline *timeline, const struct event *event)
{
	struct change *change = add_change(timeline, event, event->time);

	if (event->type == EVENT_MMAP)
		vec_push(&change->files, add_file(timeline, event));
	/* Moves must not keep the start waiting, as it does until no scan is under way. */
	if (event->type == EVENT_MOVE && event->is_inside && timeline->has_begun)
		scan_once(timeline, event->pid);
	if (event->type != EVENT_COMM)
		return;
	change->event.comm.name = change->comm = xstrdup(event->comm.name);
	if (event->comm.is_exec || event->comm.may_be_exec)
		place_after_exec(timeline, event);
}

/* Each CPU reports its own gaps. Scanning every process for each would queue work without end, so
 * this waits until most earlier scans are done. A process that is sampled does not wait. */
static void scan_after_gap(struct timeline *timeline)
{
	if (!timeline->owes_scans || timeline->scans > timeline->tasks.processes.len / 2)
		return;
	timeline->owes_scans = false;
	map_each(slot, &timeline->tasks.processes) {
		struct process *process = slot->value;

		if (process->wants_scan)
			timeline_scan(timeline, process->pid);
		process->wants_scan = false;
	}
}

static void apply_answer(struct tasks *tasks, const struct change *change)
{
	uint64_t time = change->event.time;

	if (change->snapshot.is_gone) {
		tasks_end_process(tasks, change->event.pid, time);
		return;
	}
	tasks_apply_snapshot(tasks, &change->snapshot, time, change->files.items);
	if (change->membership.cgroup)
		tasks_apply_placement(tasks, &change->placement, change->membership, time);
}

static void apply_event(struct timeline *timeline, const struct change *change)
{
	const struct event *event = &change->event;

	tasks_apply(&timeline->tasks, event, change->files.len ? change->files.items[0] : NULL);

	struct process *process = map_get(&timeline->tasks.processes, event->pid);

	/* While one ring was full, others took events whose successors may be lost. */
	if (process && event->time < timeline->gap_end_time)
		process_doubt(process, timeline->gap_end_time - 1);
	if (process && event->type == EVENT_MOVE && event->is_inside)
		timeline_scan_if_wanted(timeline, process);
}

static void apply(struct timeline *timeline, const struct change *change)
{
	const struct event *event = &change->event;

	if (event->type == EVENT_OTHER) {
		apply_answer(&timeline->tasks, change);
	} else if (event->type == EVENT_GAP) {
		timeline->gap_end_time = timeline->newest_time + 1;
		timeline->owes_scans = true;
		tasks_doubt_all(&timeline->tasks, event->time, timeline->newest_time);
	} else {
		apply_event(timeline, change);
	}
}

void timeline_advance(struct timeline *timeline, uint64_t until)
{
	timeline->has_begun = true;
	for (struct change *change; (change = order_pop(&timeline->changes, until));) {
		apply(timeline, change);
		change_destroy(timeline, change);
	}
	scan_after_gap(timeline);
	if (!timeline->scans && timeline->scanned_files.len)
		forget_scanned_files(timeline);
}

void timeline_deinit(struct timeline *timeline)
{
	for (struct change *change; (change = order_pop(&timeline->changes, UINT64_MAX));)
		change_destroy(timeline, change);
	order_deinit(&timeline->changes);
	forget_scanned_files(timeline);
	map_deinit(&timeline->scanned_pids);
	map_deinit(&timeline->execs);
	maps_checker_deinit(&timeline->checker);
	tasks_deinit(&timeline->tasks);
}
