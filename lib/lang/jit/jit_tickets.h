/* The addresses of one process that were written without a name, and whether an entry that comes
 * later can still be of the code that ran there. Each has a ticket, by which a later row names all
 * of its frames. A zeroed set is empty. Times are on the events' clock. */
#pragma once

#include "process/tasks.h"

/* With its slot, and the allocator's share. */
#define JIT_TICKET_BYTES 64

struct jit_ticket {
	uint64_t first; /* the times of its samples */
	uint64_t last;
	uint32_t number;
};

struct jit_tickets {
	struct map by_pc;
	struct address_space space; /* of a sample, but with the latest maps */
	uint64_t flush_time;        /* when the runtime began its last flush */
	uint64_t former_flush_time;
	uint64_t last_read_time; /* of the read after the process's end, once that is asked for */
	bool has_news;           /* a file has grown */
	bool are_for_snapshot;   /* the map lists only the code that there is when it is written */
	bool are_unlimited;
};

/* The ticket for a sampled address, or 0 if there are too many. A new one counts `last_number` on.
 */
uint32_t jit_tickets_take(struct jit_tickets *tickets, const struct address_space *space,
                          uint64_t pc, uint32_t *last_number);
void jit_tickets_see_growth(struct jit_tickets *tickets, uint64_t written_at);
void jit_tickets_see_maps(struct jit_tickets *tickets, struct maps *maps);
/* Whether entries that are yet to be read are of other code. `mapping` may be NULL. */
bool jit_ticket_is_void(const struct jit_tickets *tickets, const struct jit_ticket *ticket,
                        const struct mapping *mapping);
/* An entry that is written after this says nothing of its code. */
uint64_t jit_ticket_expiry(const struct jit_tickets *tickets, const struct jit_ticket *ticket);
void jit_tickets_clear(struct jit_tickets *tickets);
