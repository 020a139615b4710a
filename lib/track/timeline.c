#include "track/timeline.h"

#include <signal.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/fd.h"
#include "base/hash.h"
#include "base/number.h"
#include "track/moved_text.h"

enum change_kind {
	CHANGE_RECORD,
	CHANGE_SNAPSHOT,
	CHANGE_PROCESS_GONE,
	CHANGE_LOSS,
};

struct change {
	enum change_kind kind;
	struct event event;
	void *record; /* what the event's pointers point into */
	struct proc_snapshot snapshot;
	struct placement placement;
	struct membership membership;
	VEC(struct mapped_file *) files;
};

struct scan_job {
	struct job job;
	struct timeline *timeline;
	struct host_view host;
	bool wants_snapshot;
	struct placement placement;
	struct exec_place *exec_place; /* may be NULL; the job has a reference */
	uint32_t pid;
	uint64_t time;
	uint64_t read_ns;
	bool is_gone;
	struct proc_snapshot snapshot;
};

static struct change *add_change(struct timeline *timeline, enum change_kind kind, uint64_t time)
{
	struct change *change = xcalloc(1, sizeof(*change));

	change->kind = kind;
	change->event.time = time;
	order_push(&timeline->waiting, time, change);
	return change;
}

static void change_destroy(struct change *change)
{
	vec_each(file, &change->files)
		file_unref(*file);
	vec_free(&change->files);
	proc_snapshot_deinit(&change->snapshot);
	membership_set(&change->membership, (struct membership){ 0 });
	free(change->record);
	free(change);
}

struct exec_place *exec_place_ref(struct exec_place *place)
{
	if (place)
		place->refs++;
	return place;
}

void exec_place_unref(struct exec_place *place)
{
	if (!place || --place->refs)
		return;
	membership_set(&place->membership, (struct membership){ 0 });
	free(place);
}

static void scan_run(struct job *job)
{
	struct scan_job *scan = (struct scan_job *)job;

	placement_read(&scan->host, scan->pid, &scan->placement);
	if (!scan->wants_snapshot)
		return;
	if (proc_snapshot_read(&scan->host.home, scan->pid, &scan->snapshot) < 0)
		scan->is_gone = kill((pid_t)scan->pid, 0) < 0 && errno == ESRCH;
	else
		scan->is_gone = !scan->snapshot.threads.len;
	moved_text_restore(&scan->host.home, &scan->snapshot);
	scan->read_ns = clock_ns(CLOCK_REALTIME);
}

/* Within one scan both mappings are alive, so the device and the inode do identify the file. */
static struct mapped_file *scanned_file(const struct scan_job *scan, const struct mmap_event *mmap)
{
	struct timeline *timeline = scan->timeline;
	uint64_t key = hash_mix(hash_mix(hash_bytes(mmap->path, strlen(mmap->path)), mmap->inode),
	                        scan->placement.namespaces.mnt);
	struct mapped_file *file = map_get(&timeline->scanned_files, key);

	if (file && mmap->inode && file->mapping.inode == mmap->inode &&
	    file->mapping.device == mmap->device)
		return file_ref(file);
	file = files_add(timeline->files, mmap, scan->read_ns);
	file_open_at_leisure(file, scan->pid);
	file_unref(map_put(&timeline->scanned_files, key, file_ref(file)));
	return file;
}

static void forget_scanned_files(struct timeline *timeline)
{
	map_each(slot, &timeline->scanned_files)
		file_unref(slot->value);
	map_deinit(&timeline->scanned_files);
}

static void answer_samples(const struct scan_job *scan, struct membership membership,
                           struct namespaces namespaces)
{
	struct map *unanswered = &scan->timeline->exec_places;
	struct exec_place *place = scan->exec_place;

	if (!place)
		return;
	if (map_get(unanswered, scan->pid) == place)
		map_remove(unanswered, scan->pid);
	membership_set(&place->membership, membership);
	place->namespaces = namespaces;
	place->is_answered = true;
	exec_place_unref(place);
}

static void scan_finish(struct job *job, bool stalled)
{
	struct scan_job *scan = (struct scan_job *)job;
	struct timeline *timeline = scan->timeline;

	timeline->scans--;
	timeline->snapshots -= scan->wants_snapshot;
	if (stalled) {
		answer_samples(scan, (struct membership){ 0 }, (struct namespaces){ 0 });
		return;
	}

	/* Maps were read some time after the request, and hold only from then on. The first scan
	 * precedes every sample. */
	uint64_t from = scan->wants_snapshot && scan->time ? timeline->newest_time : scan->time;
	struct change *change =
		add_change(timeline, scan->is_gone ? CHANGE_PROCESS_GONE : CHANGE_SNAPSHOT, from);

	change->event.time = scan->time;
	vec_each(mmap, &scan->snapshot.maps)
		vec_push(&change->files, scanned_file(scan, mmap));
	if (scan->placement.cgroup)
		membership_set(&change->membership,
		               groups_place(timeline->groups, &scan->placement));
	answer_samples(scan, change->membership, scan->placement.namespaces);
	change->placement = scan->placement;
	change->placement.cgroup = NULL;
	change->event.pid = scan->pid;
	change->snapshot = scan->snapshot;
	scan->snapshot = (struct proc_snapshot){ 0 };
}

static void scan_destroy(struct job *job)
{
	proc_snapshot_deinit(&((struct scan_job *)job)->snapshot);
	placement_deinit(&((struct scan_job *)job)->placement);
	free(job);
}

static struct scan_job *new_scan(struct timeline *timeline, uint32_t pid, uint64_t time,
                                 bool wants_snapshot)
{
	static const struct job_class class = { scan_run, scan_finish, scan_destroy };
	struct scan_job scan = {
		.job.class = &class,
		.timeline = timeline,
		.host = *timeline->groups->host,
		.wants_snapshot = wants_snapshot,
		.pid = pid,
		.time = time,
	};

	timeline->scans++;
	timeline->snapshots += wants_snapshot;
	return xmemdup(&scan, sizeof(scan));
}

void timeline_scan(struct timeline *timeline, uint32_t pid)
{
	if (timeline->files->side_band)
		worker_submit(timeline->files->side_band,
		              &new_scan(timeline, pid, timeline->newest_time, true)->job);
}

void timeline_place(struct timeline *timeline, uint32_t pid, uint64_t time)
{
	if (timeline->placer)
		worker_submit(timeline->placer, &new_scan(timeline, pid, time, false)->job);
}

static void place_after_exec(struct timeline *timeline, uint32_t pid, uint64_t time)
{
	if (!timeline->placer)
		return;

	struct scan_job *scan = new_scan(timeline, pid, time, false);

	scan->exec_place = xmalloc(sizeof(*scan->exec_place));
	*scan->exec_place = (struct exec_place){ .refs = 1, .time = time };
	map_put(&timeline->exec_places, pid, scan->exec_place);
	worker_submit(timeline->placer, &scan->job);
}

struct exec_place *timeline_open_place(const struct timeline *timeline, uint32_t pid, uint64_t time)
{
	struct exec_place *place = map_get(&timeline->exec_places, pid);

	return place && place->time <= time ? place : NULL;
}

void timeline_add(struct timeline *timeline, const struct event_layout *layout,
                  struct cursor record, const struct event *event)
{
	timeline->newest_time = max_u64(timeline->newest_time, event->time);
	if (event->type == EVENT_CGROUP)
		groups_add_cgroup(timeline->groups, event->cgroup.id, event->cgroup.path);
	/* Pid 0 is a task outside our pid namespace. */
	if (event->type == EVENT_OTHER || event->type == EVENT_CGROUP || !event->pid)
		return;
	if (event->type == EVENT_COMM && (event->comm.is_exec || layout->lacks_exec_flag))
		place_after_exec(timeline, event->pid, event->time);

	struct change *change = add_change(timeline, CHANGE_RECORD, event->time);

	change->record = xmemdup(record.at, record.left);
	event_parse(layout, cur_make(change->record, record.left), &change->event);
	if (event->type == EVENT_MMAP) {
		struct mapped_file *file = files_add(timeline->files, &event->mmap,
		                                     event->time + timeline->wall_offset);
		const struct process *process = map_get(&timeline->tasks.processes, event->pid);

		file_open_early(file, event->pid, process ? process->namespaces.mnt : 0);
		vec_push(&change->files, file);
	}
}

void timeline_add_loss(struct timeline *timeline, uint64_t time)
{
	add_change(timeline, CHANGE_LOSS, time);
}

static void apply_loss(struct timeline *timeline, uint64_t time)
{
	timeline->loss_end_time = timeline->newest_time;
	tasks_distrust(&timeline->tasks, time);
	timeline->owes_scans = true;
}

/* Each CPU reports its own losses. Scanning every process for each would queue work without end, so
 * this waits until most earlier scans are done. A process that is sampled does not wait. */
static void scan_after_loss(struct timeline *timeline)
{
	if (!timeline->owes_scans || timeline->snapshots > timeline->tasks.processes.len / 2)
		return;
	timeline->owes_scans = false;
	map_each(slot, &timeline->tasks.processes) {
		struct process *process = slot->value;

		if (process->wants_scan)
			timeline_scan(timeline, process->pid);
		process->wants_scan = false;
	}
}

static void apply(struct timeline *timeline, const struct change *change)
{
	struct tasks *tasks = &timeline->tasks;
	const struct event *event = &change->event;

	switch (change->kind) {
	case CHANGE_RECORD:
		/* While one ring was full, others took mappings that may have been replaced. */
		if (event->type == EVENT_MMAP && event->time <= timeline->loss_end_time)
			tasks_thread(tasks, event->pid, event->tid)->process->wants_scan = true;
		else
			tasks_apply(tasks, event,
			            change->files.len ? change->files.items[0] : NULL);
		break;
	case CHANGE_SNAPSHOT:
		tasks_apply_snapshot(tasks, &change->snapshot, event->time, change->files.items);
		if (change->membership.cgroup)
			tasks_apply_placement(tasks, &change->placement, change->membership,
			                      event->time);
		break;
	case CHANGE_PROCESS_GONE:
		tasks_end_process(tasks, event->pid, event->time);
		break;
	case CHANGE_LOSS:
		apply_loss(timeline, event->time);
		break;
	}
}

void timeline_advance(struct timeline *timeline, uint64_t until)
{
	struct change *change;

	while ((change = order_pop(&timeline->waiting, until))) {
		apply(timeline, change);
		change_destroy(change);
	}
	scan_after_loss(timeline);
	if (!timeline->snapshots && timeline->scanned_files.len)
		forget_scanned_files(timeline);
}

void timeline_deinit(struct timeline *timeline)
{
	struct change *change;

	while ((change = order_pop(&timeline->waiting, UINT64_MAX)))
		change_destroy(change);
	order_deinit(&timeline->waiting);
	forget_scanned_files(timeline);
	map_deinit(&timeline->exec_places);
	tasks_deinit(&timeline->tasks);
}
