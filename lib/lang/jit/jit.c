/* A runtime announces code before it runs it, and uses addresses again, so a sample waits for a
 * read of its process's files that began after it. A frame that still finds no name gets a ticket,
 * since a runtime may buffer what it announces. */
#include "lang/jit/jit.h"

#include <unistd.h>

#include "base/alloc.h"
#include "lang/jit/jit_lookup.h"
#include "lang/jit/jit_redeem.h"

static struct jit_process *find_own(const struct jits *jits, const struct address_space *space)
{
	return jits_find(jits, space->pid, space->reset_time);
}

static struct jit_process *find_or_add(struct jits *jits, const struct address_space *space)
{
	struct jit_process *process = find_own(jits, space);

	if (process && process->is_sampled)
		return process;

	const struct process forgotten = { 0 };
	const struct process *task = map_get(&jits->tasks->processes, space->pid);

	if (!task || task->reset_time != space->reset_time)
		task = &forgotten;
	if (!process)
		process = jits_add(jits, space, task->inner_pid, task->began_time);
	if (!process)
		return NULL;
	process->is_sampled = true;
	jit_learn_forebears(process, task);
	/* It may be gone by the first look. */
	if (space->mnt_inode == jits->machine->host.home.mnt_inode)
		process->target.heir_pid = (uint32_t)getpid();
	return process;
}

static bool is_for_generated_code(const struct mapped_file *file)
{
	struct cursor path = cur_of_text(file->mapping.path);

	return file->kind == IMAGE_ANONYMOUS || cur_accept(&path, "/memfd:");
}

/* A map may also name what a runtime compiled ahead of time into a file that is not ELF, as .NET
 * does. */
static bool owns(struct language *language, const struct address_space *space,
                 const struct mapping *mapping)
{
	const struct mapped_file *file = mapping->file;
	const struct image *image = file_image(file);

	(void)language;
	(void)space;
	/* A JIT that writes to its memfd makes that look replaced, whatever it holds. */
	if (image && (image->tables.gap == GAP_NONE || image->tables.gap == GAP_STRIPPED))
		return false;
	return is_for_generated_code(file) ||
	       (image && image->tables.gap == GAP_MALFORMED && !image->tables.code.len);
}

static struct pending *fetch(struct language *language, const struct address_space *space,
                             bool is_ending)
{
	struct jits *jits = (struct jits *)language;
	struct jit_process *process = find_or_add(jits, space);

	if (!process)
		return NULL;
	if (jits->mode != JIT_LOOKS_BACK)
		return jits_fetch(jits, process, space, is_ending);
	/* The files grow no more, and the machine answers at once. */
	if (process->reading.state == PENDING_UNASKED)
		jits_fetch(jits, process, space, true);
	return NULL;
}

/* Where an address was used again around the sample's time, either code may have run. */
static struct jit_query query_at_once(const struct jit_process *process, uint64_t pc, uint64_t time)
{
	return (struct jit_query){ pc, time, time, .listed_by = process->ended_at,
		                   .doubted_after = time - PROC_TICK_NS };
}

static bool has_names(struct language *language, const struct address_space *space)
{
	const struct jit_process *process = find_own((struct jits *)language, space);

	return process && process->table_bytes;
}

static bool knows(struct language *language, const struct address_space *space, uint64_t pc)
{
	const struct jit_process *process = find_own((struct jits *)language, space);
	const char *text = NULL;

	if (process) {
		struct jit_query query = query_at_once(process, pc, space->time);

		jit_process_find(process, &query, &text);
	}
	return text;
}

static row_id name(struct language *language, const struct address_space *space,
                   struct walk_frame frame, struct profile *profile, row_id caller)
{
	const struct jits *jits = (struct jits *)language;
	const struct jit_process *process = find_own(jits, space);

	if (!process || jits->mode == JIT_LOOKS_BACK)
		return 0;

	struct jit_query query = query_at_once(process, frame.pc, space->time);
	struct frame_row row = { .off = frame.pc, .is_return = frame.is_return };

	if (!jits_name_frame(jits, process, maps_find(space->maps, frame.pc), &query, profile,
	                     &row))
		return 0;
	return profile_add_stack(profile,
	                         (struct stack_row){ caller, profile_add_frame(profile, row) });
}

static uint32_t explain(struct language *language, const struct address_space *space,
                        const struct mapped_file *file, uint64_t pc, struct image_row *image)
{
	struct jits *jits = (struct jits *)language;
	struct jit_process *process = find_own(jits, space);

	if (is_for_generated_code(file) || (process && process->runtime == JIT_DOTNET)) {
		image->jit_runtime = process ? process->runtime : JIT_OTHER;
		if (process)
			image->jit_gap = jits_gap(jits, process);
		else /* Only a sample that can wait adds its process. */
			image->jit_gap =
				jits_have_room(jits, space) ? JIT_GAP_EARLY : JIT_GAP_OVER_BUDGET;
	}
	/* A JVM's next answer would tell only of later code. */
	if (!process || process->is_over_budget || jit_process_attaches(process))
		return 0;
	process->tickets.are_for_snapshot = process->runtime == JIT_HOTSPOT;
	process->tickets.are_unlimited = jits->mode == JIT_LOOKS_BACK;
	return jit_tickets_take(&process->tickets, space, pc, &jits->last_ticket);
}

struct language *jit_language_create(struct machine *machine, const struct tasks *tasks,
                                     enum jit_mode mode)
{
	struct jits jits = { .language = { owns, has_names, knows, fetch, name, explain,
		                           jits_redeem, jits_tidy, jits_destroy },
		             .machine = machine,
		             .tasks = tasks,
		             .mode = mode,
		             /* So that runs which are read together have different ones. */
		             .last_ticket = (uint32_t)monotonic_ns() };

	return xmemdup(&jits, sizeof(jits));
}
