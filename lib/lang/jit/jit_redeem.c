#include "lang/jit/jit_redeem.h"

#include "lang/jit/jit_lookup.h"

/* Nothing tells which of two late entries for an address came before the sample, so each must be
 * the only one. */
static void redeem_listed(const struct jits *jits, struct jit_process *process,
                          struct profile *profile)
{
	struct jit_tickets *tickets = &process->tickets;

	tickets->has_news = false;
	map_each_copy(slot, &tickets->by_pc) {
		const struct jit_ticket *ticket = slot->value;
		const struct mapping *mapping = maps_find(tickets->space.maps, slot->key);
		struct jit_query query = {
			slot->key, ticket->first, ticket->last, true,
			.listed_by = min_u64(process->ended_at, jit_ticket_expiry(tickets, ticket))
		};
		struct frame_row row = { .off = slot->key, .ticket = ticket->number };

		if (!jit_ticket_is_void(tickets, ticket, mapping)) {
			if (!jits_name_frame(jits, process, mapping, &query, profile, &row))
				continue;
			profile_add_frame(profile, row);
		}
		free(map_remove(&tickets->by_pc, slot->key));
	}
}

/* The files that a program leaves can pass to the next with its pid, whose first write may have a
 * time that is a tick early. */
static void follow_task(const struct jits *jits, struct jit_process *process, uint64_t time)
{
	const struct process *task = map_get(&jits->tasks->processes, process->target.pid);

	if (!task || task->reset_time != process->reset_time) {
		process->ended_at =
			min_u64(process->ended_at, task ? task->reset_time - PROC_TICK_NS : time);
		return;
	}
	if (process->tickets.by_pc.len)
		jit_tickets_see_maps(&process->tickets, task->maps);
	process->ended_at =
		task->exit_time + (jits->mode == JIT_LOOKS_BACK ? 2 * JIT_MAX_DRIFT_NS : 0);
	if (task->living_threads) {
		process->ended_at = UINT64_MAX;
		process->tickets.last_read_time = 0;
	}
}

/* Returns whether the files are still being read. */
static bool read_last_time(struct jits *jits, struct jit_process *process, uint64_t time)
{
	struct jit_tickets *tickets = &process->tickets;
	struct address_space space = tickets->space;

	if (!tickets->last_read_time)
		tickets->last_read_time = time + 1;
	space.wall_time += tickets->last_read_time - space.time;
	space.time = tickets->last_read_time;

	struct pending *awaited = jits_fetch(jits, process, &space, true);

	return awaited && pending_is_asked(awaited);
}

/* Returns false if a read has to end first. */
static bool redeem_process(struct jits *jits, struct jit_process *process, struct profile *profile,
                           uint64_t time, bool is_last)
{
	if (is_last ? read_last_time(jits, process, time) : pending_is_asked(&process->reading))
		return false;
	if (is_last || process->tickets.has_news)
		redeem_listed(jits, process, profile);
	if (is_last)
		jit_tickets_clear(&process->tickets);
	return true;
}

void jits_redeem(struct language *language, struct profile *profile, uint64_t time, bool is_ending)
{
	struct jits *jits = (struct jits *)language;

	if (!is_ending && !jits->has_news && jits->seen_endings == jits->tasks->endings)
		return;
	jits->has_news = false;
	jits->seen_endings = jits->tasks->endings;
	map_each_copy(slot, &jits->processes) {
		struct jit_process *process = slot->value;

		follow_task(jits, process, time);

		bool is_last = is_ending || process->ended_at != UINT64_MAX;

		if (process->tickets.by_pc.len)
			jits->has_news |= !redeem_process(jits, process, profile, time, is_last);
		/* Nothing else tidies then. */
		if (is_last && jits->mode == JIT_LOOKS_BACK)
			jits_drop(jits, process);
	}
}
