#include "track/samples.h"

#include "base/number.h"
#include "model/selection.h"
#include "track/jit.h"
#include "track/labels.h"

/* For a container that has no rival. */
#define MAX_PARKED_BYTES (16 * MIB)
/* Past this, JIT frames make do with the names that are there, and leave room for other samples. */
#define MAX_PARKED_BYTES_FOR_JITS (12 * MIB)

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
	stack_builder_enter(&samples->stacks, &samples->segment->profile);
}

static row_id add_task(const struct samples *samples, const struct pending_sample *sample,
                       struct sample_groups groups)
{
	struct profile *profile = &samples->segment->profile;
	struct task_row task = sample->task;

	task.container = labels_row_of(samples->segment, groups.counted);
	if (groups.cgroup)
		task.cgroup = profile_add_string(profile, groups.cgroup->path);
	task.comm = profile_add_string(profile, sample->comm);
	return profile_add_task(profile, task);
}

bool samples_select(const struct samples *samples, struct group *group)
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

bool samples_may_want(const struct samples *samples, const struct pending_sample *sample)
{
	struct group *group = sample->groups.counted;

	return samples_select(samples, group) || group_is_unsettled(group) || sample->exec_place;
}

bool samples_walk(struct samples *samples, struct pending_sample *sample, enum patience patience)
{
	struct trace trace;

	if (sample->trace.depth)
		return true;
	if (patience == MAY_WAIT && sample->awaited && file_is_pending(sample->awaited))
		return false;
	sample->awaited = stack_walk(&samples->stacks, &sample->event, &sample->space, &trace);
	if (patience == MAY_WAIT && sample->awaited)
		return false;
	sample->trace = trace;
	return true;
}

static bool has_room(const struct samples *samples, const struct pending_sample *sample,
                     size_t alone)
{
	return shares_have_room(&samples->parked_bytes, sample->space.mnt_inode, alone);
}

bool samples_try_finish(struct samples *samples, struct pending_sample *sample,
                        enum patience patience)
{
	struct sample_groups groups = pending_groups(samples->timeline, sample);
	bool awaits_place = patience == MAY_WAIT && pending_awaits_place(sample);

	if (!samples_select(samples, groups.counted))
		return !awaits_place &&
		       (patience == MUST_FINISH || !group_is_unsettled(groups.counted));
	if (!samples_walk(samples, sample, patience) || awaits_place)
		return false;
	if (!stack_can_be_named(&samples->stacks, &sample->trace, sample->space.time) &&
	    patience == MAY_WAIT)
		return false;
	if (!jits_can_name(samples->stacks.jits, &sample->trace, &sample->space) &&
	    patience == MAY_WAIT && has_room(samples, sample, MAX_PARKED_BYTES_FOR_JITS))
		return false;
	jits_count(samples->stacks.jits, &samples->segment->profile, samples->segment->host,
	           &sample->trace, &sample->space);
	sample->row.stack = stack_add(&samples->stacks, &sample->trace, &sample->space);
	sample->row.arguments = profile_add_text(&samples->segment->profile, sample->arguments);
	sample->row.walk_end = sample->trace.end;
	sample->row.event = samples->segment->events.items[sample->event_at];
	sample->row.task = add_task(samples, sample, groups);
	sample_log_append(&samples->segment->profile.samples, &sample->row);
	samples->count++;
	return true;
}

static struct pending_sample *park(struct samples *samples, const struct pending_sample *sample)
{
	struct pending_sample *copy = pending_copy(sample);
	struct address_space *space = &copy->space;

	if (!space->relative_pid)
		space->relative_pid = tasks_living_relative(&samples->timeline->tasks, space->pid,
		                                            space->mnt_inode);
	shares_take(&samples->parked_bytes, space->mnt_inode, copy->bytes);
	return copy;
}

static void unpark(struct samples *samples, struct pending_sample *sample)
{
	shares_return(&samples->parked_bytes, sample->space.mnt_inode, sample->bytes);
	pending_free(sample);
}

void samples_submit(struct samples *samples, struct pending_sample *sample)
{
	if (!samples_try_finish(samples, sample,
	                        has_room(samples, sample, MAX_PARKED_BYTES) ? MAY_WAIT
	                                                                    : MUST_FINISH))
		vec_push(&samples->parked, park(samples, sample));
}

void samples_retry(struct samples *samples, enum patience patience)
{
	struct pending_sample **parked = samples->parked.items;
	size_t kept = 0;

	vec_each(entry, &samples->parked) {
		struct pending_sample *sample = *entry;
		bool was_walked = sample->trace.depth;
		bool is_done = samples_try_finish(samples, sample, patience);

		if (!is_done && was_walked == (sample->trace.depth > 0)) {
			parked[kept++] = sample;
			continue;
		}
		/* A new trace is only borrowed, and its copy is much smaller than the stack's. */
		if (!is_done)
			parked[kept++] = park(samples, sample);
		unpark(samples, sample);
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
