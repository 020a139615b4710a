#include "track/pending.h"

#include "base/alloc.h"
#include "base/clock.h"

/* How often /proc is asked about a busy process whose samples do not tell its cgroup. */
#define PLACE_AGAIN_NS (250 * NS_PER_MS)
/* Without copies of the stack, a program that is never caught in user mode leaves no other sign. */
#define LONGEST_EXEC_NS (100 * NS_PER_MS)

static struct sample_groups count_in_groups(struct groups *groups,
                                            const struct pending_sample *sample,
                                            struct membership membership,
                                            struct namespaces namespaces)
{
	membership.cgroup = groups_cgroup_of(groups, membership, sample->cgroup_id);
	return (struct sample_groups){
		.cgroup = membership.cgroup,
		.counted = groups_count_sample(groups, membership, sample->task.pid, namespaces),
	};
}

static void find_groups(struct timeline *timeline, struct process *process,
                        const struct event *event, struct pending_sample *sample)
{
	sample->groups =
		count_in_groups(timeline->groups, sample, process->membership, process->namespaces);

	const struct group *cgroup = sample->groups.cgroup;
	bool is_certain = sample->cgroup_id && cgroup && cgroup->id == sample->cgroup_id;

	if (!process->placed_time ||
	    (!is_certain && event->time > process->placed_time + PLACE_AGAIN_NS)) {
		process->placed_time = event->time;
		timeline_place(timeline, process->pid, event->time);
	}
	/* Until the placer answers, which the cgroups' lock can delay, a new program has its
	 * parent's cgroup. */
	if (!group_container(sample->groups.counted))
		sample->exec_place = timeline_open_place(timeline, process->pid, event->time);
}

bool pending_awaits_place(const struct pending_sample *sample)
{
	return sample->exec_place && !sample->exec_place->is_answered;
}

struct sample_groups pending_groups(struct timeline *timeline, const struct pending_sample *sample)
{
	const struct exec_place *place = sample->exec_place;

	if (!place || !place->membership.cgroup)
		return sample->groups;
	return count_in_groups(timeline->groups, sample, place->membership, place->namespaces);
}

static void describe_thread(struct timeline *timeline, const struct event *event,
                            struct pending_sample *sample)
{
	const struct thread *thread = tasks_thread(&timeline->tasks, event->pid, event->tid);
	struct process *process = thread->process;

	if (process->wants_scan) {
		process->wants_scan = false;
		timeline_scan(timeline, process->pid);
	}
	/* The former program's stack is gone, so a copy shows that the registers are new. */
	if (!event->sample.in_kernel || event->sample.user_stack.left)
		process->is_in_exec = false;
	sample->space = (struct address_space){
		.pid = process->pid,
		.mnt_inode = process->namespaces.mnt,
		.time = event->time,
		.reset_time = process->reset_time,
		.maps = process->maps,
		.is_denied = process->is_denied,
		.is_on_host = process->namespaces.mnt == timeline->groups->host->mnt_inode,
		.is_in_exec =
			process->is_in_exec && event->time < process->reset_time + LONGEST_EXEC_NS,
	};
	sample->task = (struct task_row){ .pid = event->pid,
		                          .tid = event->tid,
		                          .inner_pid = process->inner_pid };
	find_groups(timeline, process, event, sample);
	memcpy(sample->comm, thread->comm, sizeof(sample->comm));
}

struct pending_sample pending_describe(struct timeline *timeline, const struct event *event,
                                       size_t event_at)
{
	struct pending_sample sample = {
		.event = event->sample,
		.row = { .time = event->time + timeline->wall_offset,
		         .weight = event->sample.period,
		         .cpu = event->cpu },
		.space.time = event->time,
		.event_at = event_at,
		.cgroup_id = event->sample.cgroup_id,
		.comm = "[exited]",
	};

	/* Late in its exit a task has no number any more. */
	if (event->pid != UINT32_MAX && event->tid != UINT32_MAX)
		describe_thread(timeline, event, &sample);
	else
		sample.groups.counted = groups_cgroup_of(timeline->groups, (struct membership){ 0 },
		                                         event->sample.cgroup_id);
	return sample;
}

/* Copies the bytes to `room`, points the cursor there, and returns the room that is left. */
static uint8_t *move_bytes(struct cursor *bytes, uint8_t *room)
{
	if (bytes->left)
		memcpy(room, bytes->at, bytes->left);
	bytes->at = room;
	return room + bytes->left;
}

struct pending_sample *pending_copy(const struct pending_sample *sample)
{
	struct sample_event event =
		sample->trace.depth ? (struct sample_event){ 0 } : sample->event;
	struct cursor frames =
		cur_make(sample->trace.frames, sample->trace.depth * sizeof(struct walk_frame));
	struct cursor arguments =
		cur_make(sample->arguments, sample->arguments ? strlen(sample->arguments) + 1 : 0);
	size_t bytes = sizeof(*sample) + arguments.left + frames.left + event.callchain.left +
	               event.user_regs.left + event.user_stack.left;
	struct pending_sample *copy = xmalloc(bytes);
	uint8_t *room = move_bytes(&frames, (uint8_t *)(copy + 1));

	room = move_bytes(&event.callchain, room);
	room = move_bytes(&event.user_regs, room);
	room = move_bytes(&event.user_stack, room);
	move_bytes(&arguments, room);
	*copy = *sample;
	copy->event = event;
	copy->arguments = arguments.left ? (const char *)arguments.at : NULL;
	copy->trace.frames = (const struct walk_frame *)(copy + 1);
	copy->bytes = bytes;
	maps_ref(copy->space.maps);
	group_ref(copy->groups.cgroup);
	group_ref(copy->groups.counted);
	exec_place_ref(copy->exec_place);
	return copy;
}

void pending_free(struct pending_sample *sample)
{
	if (!sample)
		return;
	maps_unref(sample->space.maps);
	group_unref(sample->groups.cgroup);
	group_unref(sample->groups.counted);
	exec_place_unref(sample->exec_place);
	free(sample);
}
