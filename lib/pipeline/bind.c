#include "pipeline/bind.h"

#include "base/alloc.h"
#include "unwind/state.h"

/* How often /proc is asked about a busy process whose samples do not tell its cgroup. */
#define PLACE_AGAIN_NS (250 * NS_PER_MS)
/* Without copies of the stack, a program that is never caught in user mode leaves no other sign. */
#define LONGEST_EXEC_NS (100 * NS_PER_MS)

static struct sample_groups count_in_groups(struct groups *groups,
                                            const struct bound_sample *sample,
                                            struct membership membership,
                                            struct namespaces namespaces)
{
	membership.cgroup = groups_cgroup_of(groups, membership, sample->event.cgroup_id);
	return (struct sample_groups){
		.cgroup = membership.cgroup,
		.counted = groups_count_sample(groups, membership, sample->task.pid, namespaces),
	};
}

/* No event tells of a move to another cgroup, so the sample's own word is the only sure one. */
static bool is_due_for_placement(const struct groups *groups, const struct process *process,
                                 const struct event *event)
{
	uint64_t id = event->sample.cgroup_id;
	const struct group *cgroup = groups_cgroup_of(groups, process->membership, id);

	return !process->placed_time || (!(id && cgroup && cgroup->id == id) &&
	                                 event->time > process->placed_time + PLACE_AGAIN_NS);
}

/* Asks for what is missing of the process. A machine that answers at once serves this sample. */
static void look_at(struct timeline *timeline, struct process *process, const struct event *event)
{
	if (process->wants_scan && timeline->machine->scan) {
		process->wants_scan = false;
		timeline_scan(timeline, process->pid);
	}
	if (is_due_for_placement(timeline->groups, process, event)) {
		process->placed_time = event->time;
		timeline_place(timeline, process, event->sample.cgroup_id, event->time);
		timeline_advance(timeline, event->time);
	}
}

static void bind_thread(struct timeline *timeline, const struct event *event,
                        struct bound_sample *sample)
{
	const struct thread *thread = tasks_thread(&timeline->tasks, event->pid, event->tid);
	struct process *process = thread->process;

	look_at(timeline, process, event);
	/* The former program's stack is gone, so a copy shows that the registers are new. */
	if (!event->sample.in_kernel || event->sample.user_stack.left)
		process->is_in_exec = false;
	sample->task = (struct task_row){ .pid = event->pid,
		                          .tid = event->tid,
		                          .inner_pid = process->inner_pid };
	strcpy(sample->comm, event->pid ? thread->comm : "swapper");
	sample->groups =
		count_in_groups(timeline->groups, sample, process->membership, process->namespaces);
	sample->exec = timeline_open_exec(timeline, process->pid, event->time);
	sample->space = (struct address_space){
		.pid = process->pid,
		.container = groups_budget_key(timeline->groups,
		                               (struct membership){ sample->groups.counted, NULL }),
		.mnt_inode = process->namespaces.mnt,
		.time = event->time,
		.wall_time = event->time + timeline->wall_offset,
		.reset_time = process->reset_time,
		.maps = process->maps,
		.is_denied = process->is_denied,
		.is_in_exec =
			process->is_in_exec && event->time < process->reset_time + LONGEST_EXEC_NS,
	};
	/* A sample that was told late may be from before its process's exec. */
	if (event->sample.in_guest || event->time < process->reset_time)
		sample->space.maps = NULL;
}

void sample_bind(struct timeline *timeline, const struct event *event, struct bound_sample *ret)
{
	*ret = (struct bound_sample){
		.event = event->sample,
		.kind = event->kind,
		.row = { .time = event->time,
		         .weight = event->sample.period,
		         .cpu = event->cpu,
		         .stack_mark = event->sample.stack_mark },
		.comm = "[exited]",
		.space.time = event->time,
	};
	/* Late in its exit a task has no number any more. */
	if (event->pid != UINT32_MAX && event->tid != UINT32_MAX)
		bind_thread(timeline, event, ret);
	else
		ret->groups.counted = groups_cgroup_of(timeline->groups, (struct membership){ 0 },
		                                       event->sample.cgroup_id);
}

struct pending *sample_follow_exec(struct groups *groups, struct bound_sample *sample)
{
	struct exec_placement *exec = sample->exec;

	if (!exec || pending_is_asked(&exec->answer))
		return exec ? &exec->answer : NULL;
	if (exec->membership.cgroup) {
		sample->groups =
			count_in_groups(groups, sample, exec->membership, exec->namespaces);
		sample->task.inner_pid = exec->inner_pid;
		sample->space.container = groups_budget_key(groups, exec->membership);
		sample->space.mnt_inode = exec->namespaces.mnt;
	}
	sample->exec = NULL;
	return NULL;
}

/* Copies the bytes to *room, moves that on, and returns the copy. NULL stays NULL. */
static const void *move_bytes(const void *bytes, size_t len, uint8_t **room)
{
	if (!bytes)
		return NULL;
	*room += len;
	return memcpy(*room - len, bytes, len);
}

struct bound_sample *sample_copy(const struct bound_sample *sample)
{
	struct bound_sample own = *sample;
	struct sample_event *event = &own.event;

	if (own.trace.depth)
		*event = (struct sample_event){ .cgroup_id = event->cgroup_id,
			                        .arguments = event->arguments };

	size_t frame_bytes = own.trace.depth * sizeof(struct walk_frame);
	size_t register_bytes = event->registers ? sizeof(*event->registers) : 0;
	size_t argument_bytes = event->arguments ? strlen(event->arguments) + 1 : 0;

	own.waiter.link.list = own.in_parked.list = NULL;
	own.bytes = sizeof(own) + frame_bytes + register_bytes + event->kernel_chain.left +
	            event->user_chain.left + event->user_stack.left + argument_bytes;

	struct bound_sample *copy = xmalloc(own.bytes);
	uint8_t *room = (uint8_t *)(copy + 1);

	own.trace.frames = move_bytes(own.trace.frames, frame_bytes, &room);
	event->registers = move_bytes(event->registers, register_bytes, &room);
	event->kernel_chain.at =
		move_bytes(event->kernel_chain.at, event->kernel_chain.left, &room);
	event->user_chain.at = move_bytes(event->user_chain.at, event->user_chain.left, &room);
	event->user_stack.at = move_bytes(event->user_stack.at, event->user_stack.left, &room);
	event->arguments = move_bytes(event->arguments, argument_bytes, &room);
	maps_ref(own.space.maps);
	group_ref(own.groups.cgroup);
	group_ref(own.groups.counted);
	exec_placement_ref(own.exec);
	*copy = own;
	return copy;
}

void sample_free(struct bound_sample *sample)
{
	if (!sample)
		return;
	maps_unref(sample->space.maps);
	group_unref(sample->groups.cgroup);
	group_unref(sample->groups.counted);
	exec_placement_unref(sample->exec);
	free(sample);
}
