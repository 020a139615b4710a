#include "track/jit.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/number.h"

#define MAX_PROCESSES 256 /* of a container that has no rival */
#define MAX_BYTES_OF_ALL_TABLES (256 * MIB)
#define ATTACH_STALL_NS (10 * NS_PER_S)
#define KEEP_ENDED_NS (500 * NS_PER_MS)
#define KEEP_IDLE_NS (60 * NS_PER_S)
#define MIN_UNNAMED_SAMPLES 50
#define FIRST_ATTACH_ADVICE_BIT 16
#define ATTACHES_DURING_START 3

int jits_allow_attach(struct jits *jits, int wake_fd, struct error *err)
{
	jits->workers.attacher = worker_create(wake_fd, ATTACH_STALL_NS, err);
	return jits->workers.attacher ? 0 : -1;
}

/* An exec, or a new process with the same pid, starts afresh. */
static uint64_t key_of(uint32_t pid, uint64_t reset_time)
{
	return hash_mix(hash_mix(0, pid), reset_time);
}

static struct jit_process *find_process(const struct jits *jits, const struct address_space *space)
{
	return map_get(&jits->processes, key_of(space->pid, space->reset_time));
}

static struct jit_process *add_process(struct jits *jits, const struct address_space *space)
{
	const struct timeline *timeline = jits->timeline;
	struct jit_process *process = xmalloc(sizeof(*process));

	*process = (struct jit_process){
		.target = { *timeline->files->home, space->pid,
		            space->time + timeline->wall_offset },
		.reset_time = space->reset_time,
		.tenant = space->mnt_inode,
		.workers = &jits->workers,
		.files = { JIT_NO_FILE, JIT_NO_FILE },
	};
	map_put(&jits->processes, key_of(space->pid, space->reset_time), process);
	shares_take(&jits->process_counts, process->tenant, 1);
	return process;
}

static void drop_process(struct jits *jits, struct jit_process *process)
{
	shares_return(&jits->process_counts, process->tenant, 1);
	jit_process_destroy(process);
}

static const struct walk_frame *innermost_jit_frame(const struct trace *trace,
                                                    const struct address_space *space)
{
	const struct mapping *mapping = NULL;

	for (size_t i = trace->kernel_depth; i < trace->depth; i++) {
		uint64_t pc = trace->frames[i].pc;

		if (mapping && pc >= mapping->start_pc && pc < mapping->end_pc)
			continue;
		mapping = maps_find(space->maps, pc);
		if (jit_may_own(mapping))
			return &trace->frames[i];
	}
	return NULL;
}

static void survey(struct jit_process *process, const struct maps *maps)
{
	const char *dump_path = process->dump_path ? NULL : jit_dump_path(maps);

	if (dump_path)
		process->dump_path = xstrdup(dump_path);
	process->runtime = jit_runtime_of(maps);
	process->sampled_at = monotonic_ns();
}

bool jits_can_name(struct jits *jits, const struct trace *trace, const struct address_space *space)
{
	/* Without a timeline, the processes are not this machine's. */
	if (!jits->timeline || !innermost_jit_frame(trace, space))
		return true;

	struct jit_process *process = find_process(jits, space);

	if (!process && !shares_have_room(&jits->process_counts, space->mnt_inode, MAX_PROCESSES))
		return true;
	if (!process)
		process = add_process(jits, space);
	if (space->time <= process->known_until || process->is_given_up)
		return true;
	/* Once for each read is enough. */
	if (space->time > process->wanted_until && process->wanted_until == process->reading_until)
		survey(process, space->maps);
	process->wanted_until = max_u64(process->wanted_until, space->time);
	/* The first read cannot wait for the next round: the process may be about to end. */
	if (!process->reading_until)
		jit_process_refresh(process);
	return false;
}

/* A sample that could not wait gets no name from a table that is only partly read. */
static const struct jit_code *find_code(const struct jit_process *process, uint64_t pc,
                                        uint64_t time, const char **ret_name)
{
	for (int format = 0; process && process->known_until && format < JIT_FORMATS; format++) {
		const struct jit_table *table = &process->tables[format];
		const struct jit_code *code = jit_table_find(table, pc, time);

		if (code) {
			*ret_name = jit_table_name(table, code);
			return code;
		}
	}
	return NULL;
}

row_id jits_add_frame(struct jits *jits, struct profile *profile, const struct address_space *space,
                      const struct mapping *mapping, struct walk_frame frame)
{
	if (!jits->processes.len || !jit_may_own(mapping))
		return 0;

	const char *name;
	const struct jit_code *code =
		find_code(find_process(jits, space), frame.pc, space->time, &name);

	if (!code)
		return 0;

	struct image_row image = { .kind = IMAGE_ANONYMOUS,
		                   .path = profile_add_string(profile, "[jit]") };
	struct function_row function = { .start_off = code->start_pc,
		                         .size = code->size,
		                         .image = profile_add_image(profile, image),
		                         .name = profile_add_string(profile, name) };
	struct frame_row row = { .off = frame.pc,
		                 .image = function.image,
		                 .function = profile_add_function(profile, function),
		                 .is_return = frame.is_return };

	return profile_add_frame(profile, row);
}

static void advise(struct jits *jits, struct profile *profile, row_id host,
                   const struct jit_process *process)
{
	uint32_t bit = process->attaches ? 1U << (FIRST_ATTACH_ADVICE_BIT + process->attach_result)
	                                 : 1U << process->runtime;

	if (jits->given_advice & bit)
		return;
	jits->given_advice |= bit;

	char *note =
		jit_advice(process->runtime, process->attaches ? &process->attach_result : NULL);

	profile_add_note_text(profile, host, note);
	vec_push(jits->notes, note);
}

void jits_count(struct jits *jits, struct profile *profile, row_id host, const struct trace *trace,
                const struct address_space *space)
{
	struct jit_process *process = find_process(jits, space);
	const struct walk_frame *frame = process ? innermost_jit_frame(trace, space) : NULL;
	const char *name;

	if (!frame || !process->known_until)
		return;
	if (find_code(process, frame->pc, space->time, &name)) {
		process->named_samples++;
		return;
	}
	/* A JVM that is still starting cannot be asked yet. */
	if (process->attach_result == ATTACH_NOT_READY &&
	    process->attaches <= ATTACHES_DURING_START)
		return;
	if (++process->unnamed_samples >= MIN_UNNAMED_SAMPLES + process->named_samples)
		advise(jits, profile, host, process);
}

size_t jits_serve(struct jits *jits, bool is_ending)
{
	size_t finished = jits->workers.attacher ? worker_collect(jits->workers.attacher) : 0;

	map_each(slot, &jits->processes) {
		struct jit_process *process = slot->value;

		if (process->wanted_until > process->known_until &&
		    (is_ending || monotonic_ns() >= process->due_at))
			jit_process_refresh(process);
	}
	return finished;
}

bool jits_are_attaching(const struct jits *jits)
{
	return jits->workers.attacher && worker_backlog(jits->workers.attacher);
}

static bool is_done_with(const struct jits *jits, const struct jit_process *process, bool is_full)
{
	const struct process *task = map_get(&jits->timeline->tasks.processes, process->target.pid);
	bool has_ended = !task || task->reset_time != process->reset_time;
	uint64_t idle_ns = monotonic_ns() - process->sampled_at;

	if (process->is_busy)
		return false;
	/* Forgetting a failure would lead to another signal, or another stuck thread. */
	if (process->is_given_up || process->failed_attaches)
		return has_ended && idle_ns > KEEP_ENDED_NS;
	return process->wanted_until == process->known_until &&
	       idle_ns > (has_ended || is_full ? KEEP_ENDED_NS : KEEP_IDLE_NS);
}

static size_t table_bytes(const struct jit_process *process)
{
	return process->tables[JIT_DUMP].bytes + process->tables[JIT_MAP].bytes;
}

static void fit_tables(struct jits *jits)
{
	struct shares bytes = { 0 };

	map_each(slot, &jits->processes) {
		const struct jit_process *process = slot->value;

		shares_take(&bytes, process->tenant, table_bytes(process));
	}
	map_each(slot, &jits->processes) {
		struct jit_process *process = slot->value;

		if (!table_bytes(process) ||
		    !shares_must_yield(&bytes, process->tenant, MAX_BYTES_OF_ALL_TABLES))
			continue;
		shares_return(&bytes, process->tenant, table_bytes(process));
		for (int format = 0; format < JIT_FORMATS; format++) {
			jit_table_deinit(&process->tables[format]);
			process->tables[format].is_unusable = true;
		}
	}
	shares_deinit(&bytes);
}

void jits_trim(struct jits *jits)
{
	bool is_full = jits->processes.len >= MAX_PROCESSES;
	VEC(uint64_t) done = { 0 };

	map_each(slot, &jits->processes) {
		if (is_done_with(jits, slot->value, is_full))
			vec_push(&done, slot->key);
	}
	vec_each(key, &done)
		drop_process(jits, map_remove(&jits->processes, *key));
	vec_free(&done);
	fit_tables(jits);
}

void jits_deinit(struct jits *jits)
{
	worker_destroy(jits->workers.attacher);
	jits->workers = (struct jit_workers){ 0 };
	map_each(slot, &jits->processes)
		drop_process(jits, slot->value);
	map_deinit(&jits->processes);
}
