#include "pipeline/walk/early_walks.h"

#include "base/number.h"

struct early_walker {
	struct walker walker;
	char apart_from_next[CACHE_LINE_BYTES];
};

/* What a sample's `walked` holds. */
struct early_walk {
	const struct maps *maps;
	struct trace trace; /* without its frames */
	struct walk_frame frames[];
};

static void walk(void *context, size_t number, const struct event *event, struct buffer *ret)
{
	struct early_walks *walks = context;
	struct address_space space = { .maps = map_get(&walks->maps_by_pid, event->pid) };

	if (!space.maps)
		return;

	struct walk_result result =
		walker_walk(&walks->walkers[number].walker, &event->sample, &space);
	struct early_walk head = { space.maps, result.trace };

	if (result.missing || result.may_have_vm)
		return;
	buffer_put(ret, &head, sizeof(head));
	buffer_put(ret, result.trace.frames, result.trace.depth * sizeof(struct walk_frame));
}

struct trace early_walk_of(const struct sample_event *sample, const struct address_space *space)
{
	const struct early_walk *walk = (const void *)sample->walked.at;

	if (!sample->walked.left || walk->maps != space->maps || space->is_in_exec)
		return (struct trace){ 0 };

	struct trace trace = walk->trace;

	trace.frames = walk->frames;
	return trace;
}

void early_walks_init(struct early_walks *walks, struct source_info *info)
{
	walks->count = info->walkers;
	walks->walkers = xcalloc(walks->count, sizeof(*walks->walkers));
	info->walk_ahead = (struct walk_ahead){ walk, walks };
}

void early_walks_begin_round(struct early_walks *walks, const struct tasks *tasks)
{
	if (!walks->count)
		return;
	map_each(slot, &tasks->processes) {
		const struct process *process = slot->value;

		if (process->maps)
			map_put(&walks->maps_by_pid, process->pid, maps_ref(process->maps));
	}
}

void early_walks_end_round(struct early_walks *walks)
{
	map_each(slot, &walks->maps_by_pid)
		maps_unref(slot->value);
	map_deinit(&walks->maps_by_pid);
}

void early_walks_deinit(struct early_walks *walks)
{
	for (size_t i = 0; i < walks->count; i++)
		walker_deinit(&walks->walkers[i].walker);
	free(walks->walkers);
}
