#include "pipeline/branch_queue.h"

#include "base/alloc.h"
#include "base/budget.h"
#include "base/number.h"
#include "bts.h"
#include "isa/branch_kind.h"

#define MAX_HELD_BRANCHES (4 * MIB)

struct queued_batch {
	struct link link;
	struct bound_sample *task;
	bool follows_gap;
	uint64_t unsure_from_ns; /* code that replaced other code after this may not be what ran */
	size_t count;
	size_t written;
	struct branch branches[];
};

struct traced_thread {
	uint64_t time;
	bool is_in_gap;
};

static struct traced_thread *traced_thread(struct branch_queue *queue, uint32_t tid)
{
	if (!map_get(&queue->threads, tid))
		map_put(&queue->threads, tid, xcalloc(1, sizeof(struct traced_thread)));
	return map_get(&queue->threads, tid);
}

/* Hardware gives a batch one time only. Where an exec lies within it, any branch may be the former
 * program's, and none is named. A COMMAND is traced only from its first exec on. */
static bool spans_exec(const struct samples *samples, const struct thread *thread, uint64_t since)
{
	const struct process *process = thread ? thread->process : NULL;

	return process &&
	       process->execs > (process->pid == samples->namer.segment->info->command_pid) &&
	       process->reset_time > max_u64(since, thread->seen_time);
}

static struct bound_sample *bind_batch(struct samples *samples, const struct event *event,
                                       uint64_t since)
{
	const struct thread *thread = map_get(&samples->timeline->tasks.threads, event->tid);
	struct event sample = *event;
	struct bound_sample task;

	sample.sample = (struct sample_event){ .period = 1 };
	if (!sample.pid)
		sample.pid = thread ? thread->process->pid : event->tid;
	sample_bind(samples->timeline, &sample, &task);
	if (!event->branches.has_steady_maps && spans_exec(samples, thread, since))
		task.space.maps = NULL;
	return sample_copy(&task);
}

void branch_queue_add(struct branch_queue *queue, const struct event *event, struct span_row *span)
{
	const struct branches_event *batch = &event->branches;
	struct traced_thread *thread = traced_thread(queue, event->tid);
	struct bts_counts counts = bts_count(batch->records);
	struct queued_batch *queued =
		xmalloc(sizeof(*queued) + counts.kept * sizeof(struct branch));

	*queued = (struct queued_batch){
		.task = bind_batch(queue->samples, event, thread->time),
		.follows_gap = batch->follows_gap || thread->is_in_gap,
		.unsure_from_ns = batch->has_steady_maps
		                          ? UINT64_MAX
		                          : thread->time + queue->samples->timeline->wall_offset,
	};
	queued->count = bts_emit(batch->records, queued->branches);
	span->dropped_branches += counts.dropped;
	span->branch_gaps += batch->follows_gap && !thread->is_in_gap;
	*thread = (struct traced_thread){ event->time, queued->follows_gap && !queued->count };
	queue->held += queued->count;
	list_append(&queue->batches, &queued->link);
}

static bool is_unsure(const struct queued_batch *queued, uint64_t pc)
{
	const struct mapping *mapping = maps_find(queued->task->space.maps, pc);

	return mapping && mapping->file->replaces_code &&
	       mapping->file->mapped_ns > queued->unsure_from_ns;
}

static enum branch_kind kind_at(const struct maps *maps, uint64_t pc)
{
	const struct mapping *mapping = maps_find(maps, pc);
	const struct image *image = mapping ? file_image(mapping->file) : NULL;

	if (!image)
		return BRANCH_UNKNOWN;
	return branch_kind_of(image->tables.machine,
	                      image_code_at(&image->tables, mapping_off(mapping, pc)));
}

/* A branch is stored as a stack of two frames: its target, below its source. */
static bool write_branch(struct samples *samples, struct queued_batch *queued, bool may_wait)
{
	const struct branch *branch = &queued->branches[queued->written];
	const struct walk_frame ends[] = { { .pc = branch->to_pc }, { .pc = branch->from_pc } };
	struct bound_sample sample = *queued->task;

	if (is_unsure(queued, branch->from_pc) || is_unsure(queued, branch->to_pc))
		sample.space.maps = NULL;
	sample.trace = (struct trace){ .frames = ends, .depth = COUNT_OF(ends) };
	if ((sample_follow_exec(samples->timeline->groups, &sample) && may_wait) ||
	    (samples_fetch_names(samples, &sample, may_wait) && may_wait))
		return false;
	sample.row.branch = kind_at(sample.space.maps, branch->from_pc);
	sample.row.follows_gap = queued->follows_gap && !queued->written;
	samples_write(samples, &sample);
	return true;
}

static void free_batch(struct branch_queue *queue, struct queued_batch *queued)
{
	queue->held -= queued->count;
	sample_free(queued->task);
	free(queued);
}

static bool has_room(const struct branch_queue *queue)
{
	const size_t size = sizeof(struct branch);

	return budget_allows(BUDGET_BRANCHES, MAX_HELD_BRANCHES * size, queue->held * size);
}

void branch_queue_write(struct branch_queue *queue, bool may_wait)
{
	while (queue->batches.first) {
		struct queued_batch *queued = (struct queued_batch *)queue->batches.first;

		for (; queued->written < queued->count; queued->written++) {
			if (!write_branch(queue->samples, queued, may_wait && has_room(queue)))
				return;
		}
		free_batch(queue, list_pop(&queue->batches));
	}
}

void branch_queue_tidy(struct branch_queue *queue)
{
	map_each_copy(slot, &queue->threads) {
		if (!map_get(&queue->samples->timeline->tasks.threads, slot->key))
			free(map_remove(&queue->threads, slot->key));
	}
}

void branch_queue_deinit(struct branch_queue *queue)
{
	while (queue->batches.first)
		free_batch(queue, list_pop(&queue->batches));
	map_free_values(&queue->threads);
}
