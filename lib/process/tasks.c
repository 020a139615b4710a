#include "process/tasks.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"

#define EXIT_GRACE_NS (50 * NS_PER_MS)

static struct process *process_ref(struct process *process)
{
	if (process)
		process->refs++;
	return process;
}

static void process_unref(struct process *process)
{
	while (process && --process->refs == 0) {
		struct process *parent = process->parent;

		maps_unref(process->maps);
		maps_check_unref(process->check);
		membership_set(&process->membership, (struct membership){ 0 });
		free(process);
		process = parent;
	}
}

static void set_maps(struct process *process, struct maps *maps)
{
	maps_unref(process->maps);
	process->maps = maps;
}

static struct process *living_ancestor(struct process *process)
{
	while (process && !process->living_threads)
		process = process->parent;
	return process;
}

/* It replaces any earlier process of that pid. */
static struct process *add_process(struct tasks *tasks, uint32_t pid)
{
	struct process *process = xmalloc(sizeof(*process));

	*process = (struct process){ .refs = 1, .pid = pid, .wants_scan = true };
	process_unref(map_put(&tasks->processes, pid, process));
	return process;
}

static struct process *find_process(struct tasks *tasks, uint32_t pid)
{
	struct process *process = map_get(&tasks->processes, pid);

	return process ? process : add_process(tasks, pid);
}

static void mark_exited(struct tasks *tasks, struct thread *thread, uint64_t time)
{
	if (thread->has_exited)
		return;
	thread->has_exited = true;
	thread->exit_time = thread->process->exit_time = time;
	tasks->endings += --thread->process->living_threads == 0;
	tasks->living_threads--;
	vec_push(&tasks->exited, thread->tid);
}

static void free_thread(struct tasks *tasks, struct thread *thread)
{
	if (!thread)
		return;
	mark_exited(tasks, thread, 0);
	process_unref(thread->process);
	free(thread);
}

static struct thread *add_thread(struct tasks *tasks, struct process *process, uint32_t tid)
{
	struct thread *thread = xmalloc(sizeof(*thread));

	*thread = (struct thread){ .tid = tid, .process = process_ref(process) };
	process->living_threads++;
	tasks->living_threads++;
	free_thread(tasks, map_put(&tasks->threads, tid, thread));
	return thread;
}

static struct thread *known_thread(const struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct thread *thread = map_get(&tasks->threads, tid);

	return thread && thread->process->pid == pid ? thread : NULL;
}

struct thread *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct thread *thread = known_thread(tasks, pid, tid);

	if (thread)
		return thread;
	thread = add_thread(tasks, find_process(tasks, pid), tid);
	thread->process->wants_scan = true;
	return thread;
}

/* 0 if the event does not tell when it happened. */
static uint64_t exact_time(const struct tasks *tasks, const struct event *event)
{
	return tasks->hears_late ? 0 : event->time;
}

static void inherit_forebears(struct process *child, const struct process *parent)
{
	child->forebears[0] = (struct forebear){ parent->pid, parent->inner_pid, parent->reset_time,
		                                 parent->began_time, child->began_time };
	memcpy(child->forebears + 1, parent->forebears,
	       sizeof(child->forebears) - sizeof(*child->forebears));
}

/* What the languages have learnt of its memory holds no more. */
static void begin_anew(struct process *process, uint64_t time)
{
	process->reset_time = time;
	memset(process->forebears, 0, sizeof(process->forebears));
}

/* Nor do its maps, and their checks. */
static void reset(struct process *process, uint64_t time)
{
	begin_anew(process, time);
	set_maps(process, NULL);
	maps_check_unref(process->check);
	process->check = NULL;
}

static struct process *fork_process(struct tasks *tasks, const struct event *event,
                                    struct process *parent)
{
	struct process *child = add_process(tasks, event->pid);

	child->reset_time = event->time;
	child->began_time = exact_time(tasks, event);
	if (parent) {
		inherit_forebears(child, parent);
		child->parent = process_ref(living_ancestor(parent));
		child->maps = maps_ref(parent->maps);
		child->namespaces = parent->namespaces;
		membership_set(&child->membership, parent->membership);
		/* In a pid namespace, only /proc knows the child's number. It is asked at the
		 * first sample in any case, since the child may have new namespaces. */
		if (!parent->membership.pid_namespace)
			child->inner_pid = child->pid;
		child->doubted_at = parent->doubted_at;
		child->wants_scan = parent->wants_scan || parent->doubted_at || !parent->maps;
	}
	return child;
}

static void apply_fork(struct tasks *tasks, const struct event *event)
{
	const struct thread *creator = known_thread(tasks, event->parent.pid, event->parent.tid);
	struct process *process;
	char comm[COMM_SIZE] = { 0 };

	if (creator)
		memcpy(comm, creator->comm, sizeof(comm));
	if (event->pid == event->parent.pid)
		process = find_process(tasks, event->pid);
	else
		process = fork_process(tasks, event, creator ? creator->process : NULL);

	struct thread *thread = add_thread(tasks, process, event->tid);

	memcpy(thread->comm, comm, sizeof(comm));
	thread->seen_time = event->time;
}

static void apply_comm(struct tasks *tasks, const struct event *event)
{
	struct thread *thread = tasks_thread(tasks, event->pid, event->tid);
	struct process *process = thread->process;

	if (event->comm.is_exec) {
		/* A thread that execs takes over the tid of the first one, which has exited. Its
		 * own tid ends without an event. */
		if (thread->has_exited || process->living_threads > 1) {
			tasks_end_process(tasks, event->pid, event->time);
			thread = add_thread(tasks, process, event->tid);
		}
		reset(process, event->time);
		process->began_time = exact_time(tasks, event);
		process->doubted_at = 0;
		process->wants_scan = false;
		process->is_denied = false;
		process->is_in_exec = true;
		process->loaded_time = 0;
		process->execs++;
		tasks->endings++;
	}
	cur_copy_text(cur_of_text(event->comm.name), thread->comm, sizeof(thread->comm));
	thread->named_time = event->time;
}

static struct mapping mapping_of(const struct mmap_event *mmap, struct mapped_file *file)
{
	return (struct mapping){ mmap->start_pc, mmap->start_pc + mmap->len, mmap->file_off, file };
}

static bool is_of_kind(const struct process *process, uint64_t pc, enum image_kind kind)
{
	const struct mapping *mapping = maps_find(process->maps, pc);

	return mapping && mapping->file->kind == kind;
}

static bool is_full(const struct process *process)
{
	return process->maps && process->maps->count >= MAX_MAPPINGS;
}

/* An event tells of old memory again after mprotect, and when anonymous memory grows at one end.
 * Only an inode tells the former from a new mapping, so without one it counts as new. */
static bool is_told_again(const struct mapping *old, const struct mapping *new)
{
	uint64_t inode = new->file->mapping.inode;

	if (old->file->mapping.inode != inode)
		return false;
	return inode || (old->start_pc == new->start_pc
	                         ? old->end_pc < new->end_pc
	                         : old->start_pc > new->start_pc && old->end_pc == new->end_pc);
}

static void apply_mmap(struct tasks *tasks, const struct event *event, struct mapped_file *file)
{
	struct process *process = tasks_thread(tasks, event->pid, event->tid)->process;
	struct mapping mapping = mapping_of(&event->mmap, file);
	const struct mapping *old = maps_first_ending_after(process->maps, mapping.start_pc);

	/* It may be a copy of the text that it replaces, which a scan can tell. */
	if (file->kind == IMAGE_ANONYMOUS && (is_of_kind(process, mapping.start_pc, IMAGE_FILE) ||
	                                      is_of_kind(process, mapping.end_pc - 1, IMAGE_FILE)))
		process->wants_scan = true;
	/* After the vDSO, only the new program itself maps files. */
	if (process->loaded_time && file->kind == IMAGE_FILE)
		process->is_in_exec = false;
	else if (file->kind == IMAGE_VDSO)
		process->loaded_time = event->time;
	file->told_time = event->time;
	file->replaces_code = old && old->start_pc < mapping.end_pc;
	file->made_time = file->replaces_code && is_told_again(old, &mapping)
	                          ? old->file->made_time
	                          : exact_time(tasks, event);
	/* Unmapped ones pile up, since the kernel does not report them. A scan finds the rest
	 * again. */
	if (is_full(process)) {
		reset(process, event->time);
		process->wants_scan = true;
	}
	maps_insert(&process->maps, mapping);
}

static void apply_exit(struct tasks *tasks, const struct event *event)
{
	struct thread *thread = known_thread(tasks, event->pid, event->tid);

	if (!thread)
		return;
	/* An exec that changes privileges reports an exit before its first mapping, and goes on. */
	if (thread->process->is_in_exec && !thread->process->maps && !thread->process->wants_scan) {
		struct proc_thread task = { .tid = thread->tid };

		memcpy(task.comm, thread->comm, sizeof(task.comm));
		vec_push(&tasks->detached, task);
		return;
	}
	mark_exited(tasks, thread, event->time);
}

/* A thread can enter a namespace alone, as our own workers do. */
static void apply_namespaces(struct tasks *tasks, const struct event *event)
{
	struct process *process = tasks_thread(tasks, event->pid, event->tid)->process;

	if (event->tid != event->pid)
		return;
	if (process->namespaces.pid != event->namespaces.pid)
		process->placed_time = 0;
	process->namespaces = event->namespaces;
}

/* Nothing is told of a process while it is outside, not even its end. So one that leaves is let go
 * of, with its files. */
static void apply_move(struct tasks *tasks, const struct event *event)
{
	if (!event->is_inside) {
		tasks_end_process(tasks, event->pid, event->time);
		return;
	}

	struct thread *thread = tasks_thread(tasks, event->pid, event->tid);

	if (thread->has_exited)
		thread = add_thread(tasks, thread->process, event->tid);
	process_doubt(thread->process, event->time);
}

void tasks_apply(struct tasks *tasks, const struct event *event, struct mapped_file *file)
{
	switch (event->type) {
	case EVENT_FORK:
		apply_fork(tasks, event);
		break;
	case EVENT_COMM:
		apply_comm(tasks, event);
		break;
	case EVENT_EXIT:
		apply_exit(tasks, event);
		break;
	case EVENT_MMAP:
		apply_mmap(tasks, event, file);
		break;
	case EVENT_MOVE:
		apply_move(tasks, event);
		break;
	case EVENT_NAMESPACES:
		apply_namespaces(tasks, event);
		break;
	default:
		break;
	}
}

static void adopt_parent(struct tasks *tasks, struct process *process, uint32_t parent_pid)
{
	struct process *parent = map_get(&tasks->processes, parent_pid);

	/* Reused pids could otherwise close a circle. */
	for (const struct process *above = parent; above; above = above->parent) {
		if (above == process)
			return;
	}
	if (!process->parent)
		process->parent = process_ref(parent);
}

/* /proc cannot show that a mapping has never changed, since a new file can have the path and the
 * inode number of an old one. So only those stay that were told after the scan was asked for: they
 * may be newer than what it has read. */
static void settle_doubt(struct process *process, uint64_t time)
{
	struct maps *known = maps_ref(process->maps);

	process->doubted_at = 0;
	begin_anew(process, time);
	set_maps(process, NULL);
	maps_each(mapping, known) {
		if (mapping->file->told_time > time)
			maps_insert(&process->maps, *mapping);
	}
	maps_unref(known);
}

void tasks_apply_snapshot(struct tasks *tasks, const struct proc_snapshot *snapshot, uint64_t time,
                          struct mapped_file *const *files)
{
	struct process *process = map_get(&tasks->processes, snapshot->pid);

	if (!snapshot->threads.len || (process && process->reset_time > time))
		return;
	process = find_process(tasks, snapshot->pid);

	bool is_settling = process->doubted_at && process->doubted_at <= time;

	if (is_settling)
		settle_doubt(process, time);
	vec_each(listed, &snapshot->threads) {
		struct thread *thread = tasks_thread(tasks, snapshot->pid, listed->tid);

		if (!thread->comm[0] || (is_settling && thread->named_time <= time))
			memcpy(thread->comm, listed->comm, sizeof(thread->comm));
		thread->seen_time = time;
	}
	if (process->living_threads > snapshot->threads.len)
		tasks_end_process(tasks, snapshot->pid, time);
	for (size_t i = 0; i < snapshot->maps.len && !is_full(process); i++) {
		struct mapping mapping = mapping_of(&snapshot->maps.items[i], files[i]);

		if (!maps_overlap(process->maps, mapping.start_pc, mapping.end_pc) ||
		    (snapshot->maps.items[i].is_moved_text &&
		     is_of_kind(process, mapping.start_pc, IMAGE_ANONYMOUS)))
			maps_insert(&process->maps, mapping);
	}
	adopt_parent(tasks, process, snapshot->parent_pid);
	process->is_denied = snapshot->is_denied;
	process->wants_scan = process->doubted_at;
}

void tasks_apply_placement(struct tasks *tasks, const struct placement *placement,
                           struct membership membership, uint64_t time)
{
	struct process *process = map_get(&tasks->processes, placement->pid);

	if (!process || process->reset_time > time)
		return;
	membership_set(&process->membership, membership);
	process->inner_pid = placement->inner_pid;
	process->placed_time = time ? time : 1;
	if (placement->namespaces.mnt || placement->namespaces.pid)
		process->namespaces = placement->namespaces;
}

void process_doubt(struct process *process, uint64_t until)
{
	process->doubted_at = max_u64(process->doubted_at, until);
	process->wants_scan = true;
	process->is_in_exec = false;
}

/* /proc cannot show that anonymous code is still the same, so the languages start again. */
void tasks_doubt_all(struct tasks *tasks, uint64_t from, uint64_t until)
{
	map_each(slot, &tasks->processes) {
		begin_anew(slot->value, from);
		process_doubt(slot->value, until);
	}
}

void tasks_end_process(struct tasks *tasks, uint32_t pid, uint64_t time)
{
	const struct process *process = map_get(&tasks->processes, pid);

	if (!process || !process->living_threads)
		return;
	map_each(slot, &tasks->threads) {
		struct thread *thread = slot->value;

		if (thread->process == process && thread->seen_time < time)
			mark_exited(tasks, thread, time);
	}
}

/* Else a program that forks and exits in a loop would leave an ever longer chain behind. */
static void skip_dead_ancestors(struct process *process)
{
	struct process *parent = process->parent;

	process->parent = process_ref(living_ancestor(parent));
	process_unref(parent);
}

static void forget_thread(struct tasks *tasks, struct thread *thread)
{
	struct process *process = thread->process;

	if (!process->living_threads) {
		set_maps(process, NULL);
		maps_check_unref(process->check);
		process->check = NULL;
		membership_set(&process->membership, (struct membership){ 0 });
		skip_dead_ancestors(process);
		if (map_get(&tasks->processes, process->pid) == process) {
			map_remove(&tasks->processes, process->pid);
			process->refs--;
		}
	}
	free_thread(tasks, map_remove(&tasks->threads, thread->tid));
}

void tasks_forget_exited(struct tasks *tasks, uint64_t now)
{
	size_t done = 0;

	for (; done < tasks->exited.len; done++) {
		struct thread *thread = map_get(&tasks->threads, tasks->exited.items[done]);

		if (!thread || !thread->has_exited)
			continue;
		if (thread->exit_time + EXIT_GRACE_NS > now)
			break;
		forget_thread(tasks, thread);
	}
	if (done)
		vec_splice(&tasks->exited, 0, done, 0);
}

uint32_t tasks_living_relative(const struct tasks *tasks, uint32_t pid, uint32_t mnt_inode)
{
	const struct process *process = map_get(&tasks->processes, pid);
	const struct process *relative = process ? living_ancestor(process->parent) : NULL;

	return relative && relative->namespaces.mnt == mnt_inode ? relative->pid : 0;
}

struct mapper tasks_mapper(const struct tasks *tasks, const struct address_space *space,
                           const struct ns_home *home)
{
	uint32_t relative_pid = tasks_living_relative(tasks, space->pid, space->mnt_inode);

	return (struct mapper){
		.pid = space->pid,
		.container = space->container,
		.relative_pid = relative_pid ? relative_pid : space->relative_pid,
		.shares_our_mounts = space->mnt_inode == home->mnt_inode,
	};
}

void tasks_deinit(struct tasks *tasks)
{
	map_each(slot, &tasks->threads)
		free_thread(tasks, slot->value);
	map_each(slot, &tasks->processes)
		process_unref(slot->value);
	map_deinit(&tasks->threads);
	map_deinit(&tasks->processes);
	vec_free(&tasks->exited);
	vec_free(&tasks->detached);
}
