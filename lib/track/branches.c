#include "track/branches.h"

#include "base/alloc.h"
#include "base/number.h"
#include "bts.h"
#include "track/jit.h"
#include "unwind/branch_kind.h"

#define MAX_HELD_BRANCHES (4 * MIB)

struct queued_batch {
	struct branch_batch batch;   /* without its records */
	struct pending_sample *task; /* NULL until the timeline reaches it */
	uint64_t unsure_from_ns; /* code that replaced other code after this may not be what ran */
	size_t count;
	size_t written;
	struct branch branches[];
};

struct traced_thread {
	uint64_t time;
	bool is_in_gap;
};

void branches_add(struct branches *branches, const struct branch_batch *batch)
{
	struct bts_counts counts = bts_count(batch->records);
	struct queued_batch *queued =
		xmalloc(sizeof(*queued) + counts.kept * sizeof(struct branch));

	*queued = (struct queued_batch){ .batch = *batch, .unsure_from_ns = UINT64_MAX };
	queued->batch.records = cur_make(NULL, 0);
	queued->count = bts_emit(batch->records, queued->branches);
	branches->held += queued->count;
	branches->dropped += counts.dropped;
	order_push(&branches->arrived, batch->time, queued);
}

static void take_batch(void *context, const struct branch_batch *batch)
{
	branches_add(context, batch);
}

void branches_follow(struct branches *branches, const struct event *event)
{
	struct branch_source *source = branches->source;

	if (source && source->engine->follow && event->type == EVENT_FORK)
		source->engine->follow(source, event->pid, event->tid);
}

void branches_drain(struct branches *branches)
{
	if (branches->source)
		branches->source->engine->drain(branches->source, take_batch, branches);
}

int branches_stop(struct branches *branches, struct error *err)
{
	struct branch_source *source = branches->source;

	branches->source = NULL;
	return source ? source->engine->stop(source, take_batch, branches, err) : 0;
}

static struct traced_thread *traced_thread(struct branches *branches, uint32_t tid)
{
	if (!map_get(&branches->threads, tid))
		map_put(&branches->threads, tid, xcalloc(1, sizeof(struct traced_thread)));
	return map_get(&branches->threads, tid);
}

/* Hardware gives a batch one time only. Where an exec lies within it, any branch may be the former
 * program's, and none is named. */
static void doubt_maps(const struct branches *branches, struct queued_batch *queued, uint64_t since,
                       struct pending_sample *task)
{
	const struct timeline *timeline = branches->samples->timeline;
	const struct thread *thread = map_get(&timeline->tasks.threads, queued->batch.tid);
	const struct process *process = thread ? thread->process : NULL;

	queued->unsure_from_ns = since + timeline->wall_offset;
	if (process && process->execs > (process->pid == branches->command_pid) &&
	    process->reset_time > max_u64(since, thread->seen_time))
		task->space.maps = NULL;
}

static void place(struct branches *branches, struct queued_batch *queued)
{
	struct timeline *timeline = branches->samples->timeline;
	struct branch_batch *batch = &queued->batch;
	struct traced_thread *thread = traced_thread(branches, batch->tid);
	struct event event = { .type = EVENT_SAMPLE,
		               .pid = batch->pid,
		               .tid = batch->tid,
		               .cpu = batch->cpu,
		               .time = batch->time,
		               .sample.period = 1 };

	timeline_advance(timeline, batch->time);

	struct pending_sample task = pending_describe(timeline, &event, branches->event_at);

	if (!batch->has_steady_maps)
		doubt_maps(branches, queued, thread->time, &task);
	queued->task = pending_copy(&task);
	branches->gaps += batch->follows_gap && !thread->is_in_gap;
	batch->follows_gap |= thread->is_in_gap;
	*thread = (struct traced_thread){ batch->time, batch->follows_gap && !queued->count };
	vec_push(&branches->queued, queued);
}

void branches_place(struct branches *branches)
{
	struct queued_batch *queued;

	while ((queued = order_pop(&branches->arrived, UINT64_MAX)))
		place(branches, queued);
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
static bool write_branch(struct samples *samples, struct queued_batch *queued,
                         enum patience patience)
{
	const struct branch *branch = &queued->branches[queued->written];
	const struct walk_frame ends[] = { { .pc = branch->to_pc }, { .pc = branch->from_pc } };
	struct pending_sample sample = *queued->task;

	if (is_unsure(queued, branch->from_pc) || is_unsure(queued, branch->to_pc))
		sample.space.maps = NULL;
	sample.trace = (struct trace){ .frames = ends, .depth = COUNT_OF(ends) };
	if (stack_fetch(&samples->stacks, &sample.trace, &sample.space) && patience == MAY_WAIT)
		return false;
	sample.row.branch = kind_at(sample.space.maps, branch->from_pc);
	sample.row.follows_gap = queued->batch.follows_gap && !queued->written;
	return samples_try_finish(samples, &sample, patience);
}

static void free_batch(struct branches *branches, struct queued_batch *queued)
{
	branches->held -= queued->count;
	pending_free(queued->task);
	free(queued);
}

void branches_write(struct branches *branches, enum patience patience)
{
	size_t done = 0;

	for (; done < branches->queued.len; done++) {
		struct queued_batch *queued = branches->queued.items[done];
		enum patience left = branches->held > MAX_HELD_BRANCHES ? MUST_FINISH : patience;

		while (queued->written < queued->count &&
		       write_branch(branches->samples, queued, left))
			queued->written++;
		if (queued->written < queued->count)
			break;
		free_batch(branches, queued);
	}
	if (done)
		vec_splice(&branches->queued, 0, done, 0);
}

void branches_tidy(struct branches *branches)
{
	pid_list gone = { 0 };

	map_each(slot, &branches->threads) {
		if (!map_get(&branches->samples->timeline->tasks.threads, slot->key))
			vec_push(&gone, (uint32_t)slot->key);
	}
	vec_each(tid, &gone)
		free(map_remove(&branches->threads, *tid));
	vec_free(&gone);
}

void branches_deinit(struct branches *branches)
{
	struct queued_batch *queued;

	while ((queued = order_pop(&branches->arrived, UINT64_MAX)))
		free_batch(branches, queued);
	vec_each(entry, &branches->queued)
		free_batch(branches, *entry);
	map_each(slot, &branches->threads)
		free(slot->value);
	order_deinit(&branches->arrived);
	vec_free(&branches->queued);
	map_deinit(&branches->threads);
}
