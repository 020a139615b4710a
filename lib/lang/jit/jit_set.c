#include "lang/jit/jit_set.h"

#include "base/budget.h"
#include "base/hash.h"
#include "base/number.h"

#define MAX_PROCESSES 256 /* of a container that has no rival */
#define MAX_BYTES_OF_ALL_TABLES (256 * MIB)
#define KEEP_ENDED_NS (500 * NS_PER_MS)
#define KEEP_IDLE_NS (60 * NS_PER_S)

/* An exec, or a new process with the same pid, starts afresh. */
static uint64_t key_of(uint32_t pid, uint64_t reset_time)
{
	return hash_mix(hash_mix(0, pid), reset_time);
}

struct jit_process *jits_find(const struct jits *jits, uint32_t pid, uint64_t reset_time)
{
	return map_get(&jits->processes, key_of(pid, reset_time));
}

bool jits_have_room(const struct jits *jits, const struct address_space *space)
{
	return shares_have_room(&jits->process_counts, space->container, MAX_PROCESSES);
}

struct jit_process *jits_add(struct jits *jits, const struct address_space *space,
                             uint32_t inner_pid, uint64_t began_time)
{
	if (!jits_have_room(jits, space))
		return NULL;

	struct jit_process *process =
		jit_process_create(jits->machine, space, jits->mode == JIT_ATTACHES);

	process->target.inner_pid = inner_pid;
	process->target.began_ns = began_time ? began_time + process->wall_offset : 0;
	map_put(&jits->processes, key_of(space->pid, space->reset_time), process);
	shares_take(&jits->process_counts, process->container, 1);
	return process;
}

void jits_drop(struct jits *jits, struct jit_process *process)
{
	map_remove(&jits->processes, key_of(process->target.pid, process->reset_time));
	shares_return(&jits->process_counts, process->container, 1);
	jit_process_destroy(process);
}

static bool is_done_with(struct jits *jits, const struct jit_process *process)
{
	const struct process *task = map_get(&jits->tasks->processes, process->target.pid);
	bool has_ended = !task || task->reset_time != process->reset_time;
	bool is_full = jits->processes.len >= MAX_PROCESSES;
	uint64_t idle_ns = machine_now(jits->machine) - process->sampled_at;

	/* Forgetting a failed attach would lead to another signal. */
	if (pending_is_asked(&process->reading) || (process->failed_attaches && !has_ended) ||
	    (process->tickets.by_pc.len && !is_full))
		return false;
	return idle_ns > (has_ended || is_full ? KEEP_ENDED_NS : KEEP_IDLE_NS);
}

static size_t bytes_of(const struct jit_process *process)
{
	return process->table_bytes + process->tickets.by_pc.len * JIT_TICKET_BYTES;
}

static void fit_tables(struct jits *jits)
{
	struct shares bytes = { 0 };

	map_each(slot, &jits->processes) {
		const struct jit_process *process = slot->value;

		shares_take(&bytes, process->container, bytes_of(process));
	}
	map_each(slot, &jits->processes) {
		struct jit_process *process = slot->value;

		if (!bytes_of(process) ||
		    !shares_must_yield(&bytes, process->container,
		                       budget_bytes(BUDGET_JIT_NAMES, MAX_BYTES_OF_ALL_TABLES)))
			continue;
		budget_ran_out(BUDGET_JIT_NAMES, MAX_BYTES_OF_ALL_TABLES);
		shares_return(&bytes, process->container, bytes_of(process));
		jit_tickets_clear(&process->tickets);
		if (process->table_bytes)
			jit_process_drop_tables(process);
	}
	shares_deinit(&bytes);
}

void jits_tidy(struct language *language)
{
	struct jits *jits = (struct jits *)language;

	map_each_copy(slot, &jits->processes) {
		struct jit_process *process = slot->value;

		process->flushed_at = machine_now(jits->machine);
		if (is_done_with(jits, process))
			jits_drop(jits, process);
	}
	fit_tables(jits);
	jits->has_news = true;
}

void jits_destroy(struct language *language)
{
	struct jits *jits = (struct jits *)language;

	map_each_copy(slot, &jits->processes)
		jits_drop(jits, slot->value);
	map_deinit(&jits->processes);
	free(jits);
}
