#include "pipeline/samples.h"

#include "base/budget.h"
#include "base/number.h"
#include "pipeline/vm_frames.h"

/* For a container that has no rival. */
#define MAX_PARKED_BYTES (16 * MIB)
/* Every sample of a language waits, so past this they make do with the names that are there, and
 * leave room for samples that need a file. */
#define MAX_PARKED_BYTES_FOR_LANGUAGES (12 * MIB)
#define KEPT_PAST_OUTERMOST KIB

static bool has_room(const struct samples *samples, const struct bound_sample *sample,
                     enum budget budget, size_t alone)
{
	if (shares_have_room(&samples->parked_bytes, sample->space.container,
	                     budget_bytes(budget, alone)))
		return true;
	budget_ran_out(budget, alone);
	return false;
}

bool samples_may_want(const struct samples *samples, const struct bound_sample *sample)
{
	const struct groups *groups = samples->timeline->groups;
	struct group *group = sample->groups.counted;

	return groups_select(groups, samples->containers, group) ||
	       groups_is_unsettled(groups, group) || sample->exec;
}

static struct pending *fetch_tables(const struct samples *samples,
                                    const struct address_space *space, struct mapped_file *file)
{
	const struct timeline *timeline = samples->timeline;

	if (file->kind == IMAGE_ANONYMOUS || file_image(file))
		return NULL;

	struct mapper mapper = tasks_mapper(&timeline->tasks, space, &timeline->machine->host.home);

	return file_fetch(file, &mapper);
}

static struct pending *first_of(struct pending *first, struct pending *second)
{
	return first ? first : second;
}

static struct pending *fetch_needs(struct samples *samples, const struct address_space *space,
                                   struct vm_needs needs)
{
	struct pending *tables = needs.missing ? fetch_tables(samples, space, needs.missing) : NULL;

	return first_of(tables, vms_fetch(&samples->vms, needs.process, samples->is_ending));
}

/* A copy goes on past its thread's stack, and only a part of it is worth parking. */
static void drop_stack_beyond(struct bound_sample *sample, const struct trace *trace)
{
	struct cursor *stack = &sample->event.user_stack;
	uint64_t outermost = trace->frames[trace->depth - 1].sp;

	if (trace->end == WALK_COMPLETE && outermost)
		stack->left =
			min_u64(stack->left,
		                outermost - sample->event.registers->values[UNWIND_NATIVE->sp] +
		                        KEPT_PAST_OUTERMOST);
}

static struct pending *walk(struct samples *samples, struct bound_sample *sample, bool may_wait)
{
	samples->walker.may_wait = may_wait;
	while (!sample->trace.depth) {
		struct walk_result result =
			walker_walk(&samples->walker, &sample->event, &sample->space);
		struct pending *awaited = fetch_needs(
			samples, &sample->space, (struct vm_needs){ result.vm, result.missing });

		if (awaited && may_wait) {
			drop_stack_beyond(sample, &result.trace);
			return awaited;
		}
		/* A machine that answers at once has the tables by now. */
		if (!result.missing || !file_image(result.missing))
			sample->trace = result.trace;
	}
	return NULL;
}

/* What is read of a VM may be proven only from its first read on. A thread that waited until after
 * that had the same frames then. Returns false if it is not known to have waited so long. */
static bool catch_up_with_vm(const struct samples *samples, struct bound_sample *sample,
                             uint64_t waited_until)
{
	const struct vm_process *process =
		sample->row.state == STATE_RUNNING ? NULL : vms_get(&samples->vms, &sample->space);

	if (!process || process->proven_from <= sample->space.time)
		return true;
	if (process->proven_from > waited_until)
		return false;
	sample->space.time = process->proven_from;
	return true;
}

struct pending *samples_walk(struct samples *samples, struct bound_sample *sample, bool may_wait)
{
	if (!catch_up_with_vm(samples, sample, samples->told_until) && may_wait)
		return &samples->next_round;
	return walk(samples, sample, may_wait);
}

/* A language has no names to give while its job runs. So a sample that cannot wait starts none, and
 * one that can waits for a running job even past the languages' budget. */
static struct pending *fetch_mapping(struct samples *samples, const struct bound_sample *sample,
                                     const struct mapping *mapping, bool may_wait)
{
	const struct address_space *space = &sample->space;
	struct pending *awaited = fetch_tables(samples, space, mapping->file);
	struct language *language = language_of(samples->walker.languages, space, mapping);

	if (awaited || !language || !may_wait)
		return awaited;
	awaited = language->fetch(language, space, samples->is_ending);
	return awaited && (pending_is_asked(awaited) ||
	                   has_room(samples, sample, BUDGET_PARKED_FOR_LANGUAGES,
	                            MAX_PARKED_BYTES_FOR_LANGUAGES))
	               ? awaited
	               : NULL;
}

static struct pending *fetch_line(const struct image *image, const struct mapping *mapping,
                                  uint64_t pc)
{
	uint64_t vaddr;

	return image_vaddr_of(&image->tables, mapping_off(mapping, pc), &vaddr)
	               ? source_lines_fetch(image->lines, vaddr)
	               : NULL;
}

struct interpreted_sample sample_for_interpreters(const struct bound_sample *sample)
{
	const struct trace *trace = &sample->trace;

	return (struct interpreted_sample){ .space = &sample->space,
		                            .tid = sample->task.tid,
		                            .kind = sample->kind,
		                            .chain = sample->event.language_chain,
		                            .interpreter_pc = sample->interpreter_pc,
		                            .frames = trace->frames + trace->kernel_depth,
		                            .depth = trace->depth - trace->kernel_depth,
		                            .end = trace->end };
}

/* Takes NULL. */
static bool holds_interpreter(const struct image *image)
{
	return image && image->tables.interpreter.kind && image->tables.interpreter.kind->plan;
}

/* It asks for everything at once, since the process may be about to end. */
struct pending *samples_fetch_names(struct samples *samples, struct bound_sample *sample,
                                    bool may_wait)
{
	const struct trace *trace = &sample->trace;
	const struct mapping *mapping = NULL;
	struct image *image = NULL;
	struct pending *awaited = NULL;
	bool may_have_vm = false;

	for (size_t i = trace->kernel_depth; i < trace->depth; i++) {
		const struct mapping *former = mapping;
		uint64_t pc = trace->frames[i].pc;

		mapping = maps_find_near(sample->space.maps, former, pc);
		if (mapping && mapping != former) {
			awaited = first_of(awaited,
			                   fetch_mapping(samples, sample, mapping, may_wait));
			image = file_image(mapping->file);
			if (image)
				image->used_in = samples->timeline->files->images.period;
			if (holds_interpreter(image))
				sample->interpreter_pc = pc;
			may_have_vm |= may_hold_vm(mapping->file, image);
		}
		if (mapping && image && image->lines)
			awaited = first_of(awaited, fetch_line(image, mapping, pc));
	}

	struct interpreted_sample interpreted = sample_for_interpreters(sample);

	awaited = first_of(awaited, interpreters_fetch(&samples->interpreters, &interpreted));
	source_stack_clear(&samples->source);
	if (may_have_vm)
		awaited =
			first_of(awaited, fetch_needs(samples, &sample->space,
		                                      vm_frames_add(&samples->walker, &interpreted,
		                                                    samples->interpreters.vm_chain,
		                                                    &samples->source)));
	for (size_t i = 0; i < trace->kernel_depth; i++)
		awaited = first_of(awaited, kernel_fetch(samples->kernel, trace->frames[i].pc,
		                                         sample->space.time));
	return awaited;
}

static void append_row(struct samples *samples, const struct sample *row)
{
	sample_log_append(&samples->namer.segment->profile->samples, row);
	samples->count++;
}

/* A sleep and the wait for a CPU that follows it share their stack, which is named only once. */
static void append_rows(struct samples *samples, struct sample row, uint64_t runnable_tail)
{
	struct sample tail = row;

	row.weight -= runnable_tail;
	row.is_estimate = false;
	if (row.weight || !runnable_tail)
		append_row(samples, &row);
	tail.time += row.weight;
	tail.weight = runnable_tail;
	tail.state = STATE_RUNNABLE;
	if (runnable_tail)
		append_row(samples, &tail);
}

void samples_write(struct samples *samples, struct bound_sample *sample)
{
	struct segment *segment = samples->namer.segment;
	struct profile *profile = segment->profile;
	struct task_row task = sample->task;
	struct sample row = sample->row;
	struct interpreted_sample interpreted = sample_for_interpreters(sample);
	struct source_stack *source = &samples->source;

	interpreters_add_frames(&samples->interpreters, &interpreted, source);
	row.time += samples->timeline->wall_offset;
	row.event = segment_event_row(segment, sample->kind);
	if (row.state == STATE_RUNNABLE && !(sample->trace.depth && sample->trace.frames[0].pc))
		row.stack = namer_add_run_queue(&samples->namer);
	else
		row.stack =
			namer_add_stack(&samples->namer, &sample->trace, source, &sample->space);
	row.language_gap = source->gap;
	row.walk_end = sample->trace.end;
	row.arguments = profile_add_text(profile, sample->event.thread_state);
	if (sample->event.values)
		row.values = profile_add_values(profile, *sample->event.values);
	if (profile_event(profile, row.event)->unit == UNIT_BYTES)
		row.page = residency_add(&samples->residency, &sample->space, sample->comm,
		                         sample->groups.counted, sample->event.fault);
	task.container = segment_group_row(segment, sample->groups.counted);
	if (sample->groups.cgroup)
		task.cgroup = profile_add_text(profile, sample->groups.cgroup->path);
	task.comm = profile_add_string(profile, sample->comm);
	row.task = profile_add_task(profile, task);
	append_rows(samples, row, sample->runnable_tail);
}

/* Many samples can wait for a check of their maps, so they leave room as those of languages do. */
static struct pending *fetch_checked_names(struct samples *samples, struct bound_sample *sample,
                                           bool may_wait)
{
	struct pending *check = sample_follow_check(sample);

	if (check &&
	    !has_room(samples, sample, BUDGET_PARKED_FOR_LANGUAGES, MAX_PARKED_BYTES_FOR_LANGUAGES))
		check = NULL;
	return first_of(samples_fetch_names(samples, sample, may_wait), check);
}

/* Returns NULL once the sample is done with: written, or not wanted. */
static struct pending *advance(struct samples *samples, struct bound_sample *sample, bool may_wait)
{
	struct groups *groups = samples->timeline->groups;
	struct pending *awaited = sample_follow_exec(groups, sample);
	struct group *group = sample->groups.counted;

	if (awaited && may_wait)
		return awaited;
	if (!groups_select(groups, samples->containers, group))
		return may_wait && groups_is_unsettled(groups, group) ? &group->naming : NULL;
	catch_up_with_vm(samples, sample, sample->row.time + sample->row.weight);
	awaited = walk(samples, sample, may_wait);
	if (!awaited)
		awaited = fetch_checked_names(samples, sample, may_wait);
	if (awaited && may_wait)
		return awaited;
	sample_end_check(sample);
	samples_write(samples, sample);
	return NULL;
}

static void park(struct samples *samples, const struct bound_sample *sample,
                 struct pending *awaited)
{
	struct bound_sample *copy = sample_copy(sample);
	struct address_space *space = &copy->space;

	if (!space->relative_pid)
		space->relative_pid = tasks_living_relative(&samples->timeline->tasks, space->pid,
		                                            space->mnt_inode);
	shares_take(&samples->parked_bytes, space->container, copy->bytes);
	list_append(&samples->parked, &copy->in_parked);
	copy->waiter.woken = &samples->woken;
	pending_wait(pending_is_asked(awaited) ? awaited : &samples->next_round, &copy->waiter);
}

static void unpark(struct samples *samples, struct bound_sample *sample)
{
	shares_return(&samples->parked_bytes, sample->space.container, sample->bytes);
	list_remove(&sample->in_parked);
	list_remove(&sample->waiter.link);
	sample_free(sample);
}

/* It works on a shallow copy, so that the parked one keeps exactly the references that it took. A
 * sample that waits again is copied anew: with a trace in place of its stack, it is smaller. */
static void go_on(struct samples *samples, struct bound_sample *parked, bool may_wait)
{
	struct bound_sample sample = *parked;
	struct pending *awaited = advance(samples, &sample, may_wait);

	if (awaited)
		park(samples, &sample, awaited);
	unpark(samples, parked);
}

void samples_submit(struct samples *samples, struct bound_sample *sample)
{
	struct pending *awaited = advance(
		samples, sample, has_room(samples, sample, BUDGET_PARKED, MAX_PARKED_BYTES));

	if (awaited)
		park(samples, sample, awaited);
}

void samples_resume(struct samples *samples)
{
	while (samples->woken.first)
		go_on(samples, (struct bound_sample *)samples->woken.first, true);
}

static struct bound_sample *oldest_parked(const struct samples *samples)
{
	return (void *)((char *)samples->parked.first - offsetof(struct bound_sample, in_parked));
}

void samples_finish_all(struct samples *samples)
{
	while (samples->parked.first)
		go_on(samples, oldest_parked(samples), false);
}

void samples_deinit(struct samples *samples)
{
	while (samples->parked.first)
		unpark(samples, oldest_parked(samples));
	walker_deinit(&samples->walker);
	namer_forget(&samples->namer);
	interpreters_deinit(&samples->interpreters);
	vms_deinit(&samples->vms);
	residency_deinit(&samples->residency);
	source_stack_deinit(&samples->source);
}
