#include "lang/jit/jit_lookup.h"

static struct jit_process *find_forebear(const struct jits *jits, const struct forebear *forebear)
{
	return jits_find(jits, forebear->pid, forebear->reset_time);
}

static struct jit_process *add_forebear(struct jits *jits, const struct forebear *forebear,
                                        struct address_space space)
{
	space.pid = forebear->pid;
	space.reset_time = forebear->reset_time;
	space.wall_time -= space.time - forebear->fork_time;
	space.time = forebear->fork_time;
	return jits_add(jits, &space, forebear->inner_pid, forebear->began_time);
}

/* Events tell of the forks since the recording began, and /proc of earlier ones. */
void jit_learn_forebears(struct jit_process *process, const struct process *task)
{
	bool is_told = task->began_time && task->began_time == task->reset_time;

	memcpy(process->forebears, task->forebears, sizeof(task->forebears));
	for (const struct forebear *forebear = process->forebears; forebear->fork_time; forebear++)
		is_told = forebear->began_time;
	process->seeks_forebears = !is_told;
}

struct pending *jits_fetch(struct jits *jits, struct jit_process *process,
                           const struct address_space *space, bool is_ending)
{
	struct pending *awaited = jit_process_fetch(process, space, is_ending);

	/* A JVM forks only to exec, and one that is not sampled must not be attached to. */
	if (process->runtime == JIT_HOTSPOT)
		return awaited;
	for (const struct forebear *forebear = process->forebears; forebear->fork_time;
	     forebear++) {
		struct jit_process *other = find_forebear(jits, forebear);

		if (!other)
			other = add_forebear(jits, forebear, *space);
		if (!other)
			continue;
		other->target.heir_pid =
			jits->mode == JIT_LOOKS_BACK ? process->target.heir_pid : space->pid;

		struct pending *reading = jit_process_fetch(other, space, is_ending);

		awaited = awaited ? awaited : reading;
	}
	return awaited;
}

/* Shared memory holds whatever the forebear has listed since. Private memory is as it was at the
 * fork, and a file's time may be a tick early. */
static struct jit_query query_for_forebear(struct jit_query query, const struct mapped_file *file,
                                           uint64_t fork_time)
{
	if (!file->mapping.is_shared)
		return (struct jit_query){ query.pc, fork_time, fork_time, .listed_by = fork_time,
			                   .doubted_after = fork_time - 2 * PROC_TICK_NS };
	query.listed_by = UINT64_MAX;
	return query;
}

/* It may then have replaced any code that it inherited. */
static bool lost_entries(const struct jit_process *process)
{
	enum jit_gap gap = jit_process_gap(process);

	return gap == JIT_GAP_TOO_LARGE || gap == JIT_GAP_DAMAGED || gap == JIT_GAP_STALLED ||
	       gap == JIT_GAP_OVER_BUDGET;
}

bool jits_name_frame(const struct jits *jits, const struct jit_process *process,
                     const struct mapping *mapping, const struct jit_query *query,
                     struct profile *profile, struct frame_row *frame)
{
	const char *text;
	const struct jit_code *code = jit_process_find(process, query, &text);
	const struct jit_process *nearer = process;

	for (const struct forebear *forebear = process->forebears; forebear->fork_time;
	     forebear++) {
		const struct jit_process *other = find_forebear(jits, forebear);

		if (code || lost_entries(nearer) || !other || !mapping ||
		    mapping->file->made_time > forebear->fork_time)
			break;

		struct jit_query inherited =
			query_for_forebear(*query, mapping->file, forebear->fork_time);

		code = jit_process_find(other, &inherited, &text);
		nearer = other;
	}
	if (!code || !text)
		return false;

	struct image_row image = { .kind = IMAGE_ANONYMOUS,
		                   .path = profile_add_string(profile, JIT_PATH),
		                   .jit_runtime = process->runtime };
	struct function_row function = { .start_off = code->start_pc,
		                         .size = code->size,
		                         .image = profile_add_image(profile, image),
		                         .name = profile_add_string(profile, text) };

	frame->image = function.image;
	frame->function = profile_add_function(profile, function);
	return true;
}

enum jit_gap jits_gap(const struct jits *jits, const struct jit_process *process)
{
	enum jit_gap gap = jit_process_gap(process);

	for (const struct forebear *forebear = process->forebears; forebear->fork_time;
	     forebear++) {
		const struct jit_process *other = find_forebear(jits, forebear);

		if (gap == JIT_GAP_NO_MAP && other && other->table_bytes)
			return JIT_GAP_INHERITED;
	}
	return gap;
}
