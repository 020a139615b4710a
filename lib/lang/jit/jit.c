/* Each sampled process with generated code has a jit_process, under two budgets: their number, and
 * the size of their tables. A runtime announces code before it runs it, and uses addresses again,
 * so a sample waits for a read of its process's files that began after it. */
#include "lang/jit/jit.h"

#include "base/alloc.h"
#include "base/budget.h"
#include "base/hash.h"
#include "base/number.h"
#include "lang/jit/jit_process.h"

#define MAX_PROCESSES 256 /* of a container that has no rival */
#define MAX_BYTES_OF_ALL_TABLES (256 * MIB)
#define KEEP_ENDED_NS (500 * NS_PER_MS)
#define KEEP_IDLE_NS (60 * NS_PER_S)

struct jits {
	struct language language;
	struct machine *machine;
	bool may_attach;
	struct map processes;
	struct shares process_counts;
};

/* An exec, or a new process with the same pid, starts afresh. */
static uint64_t key_of(const struct address_space *space)
{
	return hash_mix(hash_mix(0, space->pid), space->reset_time);
}

static struct jit_process *find_process(struct language *language,
                                        const struct address_space *space)
{
	return map_get(&((struct jits *)language)->processes, key_of(space));
}

static bool has_room(const struct jits *jits, const struct address_space *space)
{
	return shares_have_room(&jits->process_counts, space->container, MAX_PROCESSES);
}

static struct jit_process *add_process(struct jits *jits, const struct address_space *space)
{
	if (!has_room(jits, space))
		return NULL;

	struct jit_process *process = jit_process_create(jits->machine, space, jits->may_attach);

	map_put(&jits->processes, key_of(space), process);
	shares_take(&jits->process_counts, process->container, 1);
	return process;
}

static void drop_process(struct jits *jits, struct jit_process *process)
{
	shares_return(&jits->process_counts, process->container, 1);
	jit_process_destroy(process);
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
	struct jit_process *process = find_process(language, space);

	if (!process)
		process = add_process((struct jits *)language, space);
	return process ? jit_process_fetch(process, space, is_ending) : NULL;
}

static bool has_names(struct language *language, const struct address_space *space)
{
	const struct jit_process *process = find_process(language, space);

	return process && process->table_bytes;
}

static bool knows(struct language *language, const struct address_space *space, uint64_t pc)
{
	const struct jit_process *process = find_process(language, space);
	const char *text;

	return process && jit_process_find(process, pc, space->time, &text);
}

static row_id name(struct language *language, const struct address_space *space,
                   struct walk_frame frame, struct profile *profile, row_id caller)
{
	const struct jit_process *process = find_process(language, space);
	const char *text;
	const struct jit_code *code =
		process ? jit_process_find(process, frame.pc, space->time, &text) : NULL;

	if (!code)
		return 0;

	struct image_row image = { .kind = IMAGE_ANONYMOUS,
		                   .path = profile_add_string(profile, "[jit]"),
		                   .jit_runtime = process->runtime };
	struct function_row function = { .start_off = code->start_pc,
		                         .size = code->size,
		                         .image = profile_add_image(profile, image),
		                         .name = profile_add_string(profile, text) };
	struct frame_row row = { .off = frame.pc,
		                 .image = function.image,
		                 .function = profile_add_function(profile, function),
		                 .is_return = frame.is_return };

	return profile_add_stack(profile,
	                         (struct stack_row){ caller, profile_add_frame(profile, row) });
}

static void explain(struct language *language, const struct address_space *space,
                    const struct mapped_file *file, struct image_row *image)
{
	const struct jit_process *process = find_process(language, space);

	if (!is_for_generated_code(file) && !(process && process->runtime == JIT_DOTNET))
		return;
	image->jit_runtime = process ? process->runtime : JIT_OTHER;
	if (process)
		image->jit_gap = jit_process_gap(process);
	else /* Only a sample that can wait adds its process. */
		image->jit_gap = has_room((struct jits *)language, space) ? JIT_GAP_EARLY
		                                                          : JIT_GAP_OVER_BUDGET;
}

static bool is_done_with(struct jits *jits, const struct jit_process *process,
                         const struct tasks *tasks)
{
	const struct process *task = map_get(&tasks->processes, process->target.pid);
	bool has_ended = !task || task->reset_time != process->reset_time;
	bool is_full = jits->processes.len >= MAX_PROCESSES;
	uint64_t idle_ns = machine_now(jits->machine) - process->sampled_at;

	/* Forgetting a failed attach would lead to another signal. */
	if (pending_is_asked(&process->reading) || (process->failed_attaches && !has_ended))
		return false;
	return idle_ns > (has_ended || is_full ? KEEP_ENDED_NS : KEEP_IDLE_NS);
}

static void fit_tables(struct jits *jits)
{
	struct shares bytes = { 0 };

	map_each(slot, &jits->processes) {
		const struct jit_process *process = slot->value;

		shares_take(&bytes, process->container, process->table_bytes);
	}
	map_each(slot, &jits->processes) {
		struct jit_process *process = slot->value;

		if (!process->table_bytes ||
		    !shares_must_yield(&bytes, process->container,
		                       budget_bytes(BUDGET_JIT_NAMES, MAX_BYTES_OF_ALL_TABLES)))
			continue;
		budget_ran_out(BUDGET_JIT_NAMES, MAX_BYTES_OF_ALL_TABLES);
		shares_return(&bytes, process->container, process->table_bytes);
		jit_process_drop_tables(process);
	}
	shares_deinit(&bytes);
}

static void tidy(struct language *language, const struct tasks *tasks)
{
	struct jits *jits = (struct jits *)language;

	map_each_copy(slot, &jits->processes) {
		struct jit_process *process = slot->value;

		process->flushed_at = machine_now(jits->machine);
		if (is_done_with(jits, process, tasks))
			drop_process(jits, map_remove(&jits->processes, slot->key));
	}
	fit_tables(jits);
}

static void destroy(struct language *language)
{
	struct jits *jits = (struct jits *)language;

	map_each(slot, &jits->processes)
		drop_process(jits, slot->value);
	map_deinit(&jits->processes);
	free(jits);
}

struct language *jit_language_create(struct machine *machine, bool may_attach)
{
	struct jits jits = { .language = { owns, has_names, knows, fetch, name, explain, tidy,
		                           destroy },
		             .machine = machine,
		             .may_attach = may_attach };

	return xmemdup(&jits, sizeof(jits));
}
