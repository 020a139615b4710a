#include "track/samples.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "model/selection.h"
#include "track/labels.h"

#define MAX_PARKED_BYTES (16 * MIB)
/* How often /proc is asked about a busy process whose samples do not tell its cgroup. */
#define PLACE_AGAIN_NS (250 * NS_PER_MS)

/* Everything about a sample that the tasks may have forgotten by the time it is finished. */
struct parked_sample {
	struct sample_event sample;
	struct sample row;
	size_t event_at;
	struct address_space space;
	struct task_row task; /* without its references */
	char comm[COMM_SIZE];
	struct group *cgroup;
	struct group *group;
	bool awaits_name;
	struct mapped_file *awaited;
	size_t bytes;
};

void samples_init(struct samples *samples, struct timeline *timeline, struct segment *segment,
                  const glob_list *containers)
{
	*samples = (struct samples){
		.containers = containers,
		.timeline = timeline,
		.segment = segment,
		.stacks = { .files = timeline->files, .tasks = &timeline->tasks },
	};
	samples_enter_segment(samples);
}

void samples_enter_segment(struct samples *samples)
{
	labels_forget_rows(samples->timeline->groups);
	frames_deinit(&samples->stacks.frames);
	frames_init(&samples->stacks.frames, &samples->segment->profile);
}

static row_id add_task(const struct samples *samples, const struct parked_sample *sample)
{
	struct profile *profile = &samples->segment->profile;
	struct task_row task = sample->task;

	task.container = labels_row_of(samples->segment, sample->group);
	if (sample->cgroup)
		task.cgroup = profile_add_string(profile, sample->cgroup->path);
	task.comm = profile_add_string(profile, sample->comm);
	return profile_add_task(profile, task);
}

static bool is_selected(const struct samples *samples, struct group *group)
{
	const struct group *container = group_container(group);
	struct container_traits traits = { .name = "host",
		                           .cid = samples->timeline->groups->host->cid };

	if (container) {
		const struct container_names *names = &container->names;

		traits = (struct container_traits){ names->name, names->pod, names->image,
			                            names->id, container->cid };
	}
	vec_each(glob, samples->containers) {
		if (container_matches(*glob, &traits))
			return true;
	}
	return !samples->containers->len;
}

/* Returns whether the sample is done with: written, or not wanted. */
static bool try_finish(struct samples *samples, struct parked_sample *sample,
                       enum patience patience)
{
	sample->awaits_name = !is_selected(samples, sample->group);
	if (sample->awaits_name)
		return patience == MUST_FINISH || !group_is_unsettled(sample->group);
	if (!stack_build(&samples->stacks, &sample->sample, &sample->space, patience, &sample->row,
	                 &sample->awaited))
		return false;
	sample->row.event = samples->segment->events.items[sample->event_at];
	sample->row.task = add_task(samples, sample);
	sample_log_append(&samples->segment->profile.samples, &sample->row);
	samples->count++;
	return true;
}

/* Copies the bytes to `room`, points the cursor there, and returns the room that is left. */
static uint8_t *move_bytes(struct cursor *bytes, uint8_t *room)
{
	if (bytes->left)
		memcpy(room, bytes->at, bytes->left);
	bytes->at = room;
	return room + bytes->left;
}

static void park(struct samples *samples, const struct parked_sample *sample)
{
	const struct sample_event *event = &sample->sample;
	size_t bytes = sizeof(*sample) + event->callchain.left + event->user_regs.left +
	               event->user_stack.left;
	struct parked_sample *copy = xmalloc(bytes);
	uint8_t *room = (uint8_t *)(copy + 1);

	*copy = *sample;
	copy->bytes = bytes;
	room = move_bytes(&copy->sample.callchain, room);
	room = move_bytes(&copy->sample.user_regs, room);
	move_bytes(&copy->sample.user_stack, room);
	maps_ref(copy->space.maps);
	group_ref(copy->cgroup);
	group_ref(copy->group);
	samples->parked_bytes += bytes;
	vec_push(&samples->parked, copy);
}

static void unpark(struct samples *samples, struct parked_sample *sample)
{
	samples->parked_bytes -= sample->bytes;
	maps_unref(sample->space.maps);
	group_unref(sample->cgroup);
	group_unref(sample->group);
	free(sample);
}

static void find_groups(struct timeline *timeline, struct process *process,
                        const struct event *event, struct parked_sample *sample)
{
	uint64_t cgroup_id = event->sample.cgroup_id;
	struct membership membership = process->membership;

	membership.cgroup = groups_cgroup_of(timeline->groups, membership, cgroup_id);

	bool is_certain = cgroup_id && membership.cgroup && membership.cgroup->id == cgroup_id;

	if (!process->placed_time ||
	    (!is_certain && event->time > process->placed_time + PLACE_AGAIN_NS)) {
		process->placed_time = event->time;
		timeline_place(timeline, process->pid, event->time);
	}
	sample->cgroup = membership.cgroup;
	sample->group = groups_count_sample(timeline->groups, membership, process->pid,
	                                    process->namespaces);
}

static void describe_thread(struct samples *samples, const struct event *event,
                            struct parked_sample *sample)
{
	const struct thread *thread =
		tasks_thread(&samples->timeline->tasks, event->pid, event->tid);
	struct process *process = thread->process;

	if (process->wants_scan) {
		process->wants_scan = false;
		timeline_scan(samples->timeline, process->pid);
	}
	sample->space = (struct address_space){ process->pid, process->namespaces.mnt,
		                                process->maps, process->is_denied };
	sample->task = (struct task_row){ .pid = event->pid,
		                          .tid = event->tid,
		                          .inner_pid = process->inner_pid };
	find_groups(samples->timeline, process, event, sample);
	memcpy(sample->comm, thread->comm, sizeof(sample->comm));
}

void samples_add(struct samples *samples, const struct event *event, size_t event_at)
{
	struct parked_sample sample = {
		.sample = event->sample,
		.row = { .time = event->time + samples->timeline->wall_offset,
		         .weight = event->sample.period,
		         .cpu = event->cpu },
		.event_at = event_at,
		.comm = "[exited]",
	};

	/* Late in its exit a task has no number any more. */
	if (event->pid != UINT32_MAX && event->tid != UINT32_MAX)
		describe_thread(samples, event, &sample);
	else
		sample.group = groups_cgroup_of(samples->timeline->groups, (struct membership){ 0 },
		                                event->sample.cgroup_id);
	if (!try_finish(samples, &sample,
	                samples->parked_bytes < MAX_PARKED_BYTES ? MAY_WAIT : MUST_FINISH))
		park(samples, &sample);
}

static bool is_worth_trying(const struct samples *samples, const struct parked_sample *sample)
{
	if (sample->awaits_name)
		return true;
	return sample->awaited ? !file_is_pending(sample->awaited)
	                       : samples->stacks.kernel.state == IMAGE_READY;
}

void samples_retry(struct samples *samples, enum patience patience)
{
	size_t kept = 0;

	vec_each(entry, &samples->parked) {
		struct parked_sample *sample = *entry;

		if ((patience == MUST_FINISH || is_worth_trying(samples, sample)) &&
		    try_finish(samples, sample, patience))
			unpark(samples, sample);
		else
			samples->parked.items[kept++] = sample;
	}
	samples->parked.len = kept;
}

void samples_deinit(struct samples *samples)
{
	vec_each(sample, &samples->parked)
		unpark(samples, *sample);
	vec_free(&samples->parked);
	stack_builder_deinit(&samples->stacks);
}
