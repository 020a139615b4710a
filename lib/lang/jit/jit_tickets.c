#include "lang/jit/jit_tickets.h"

#include "base/alloc.h"
#include "base/number.h"

#define MAX_TICKETS (1U << 16)
/* Writes that follow a first one within this time are parts of one flush. */
#define LONGEST_FLUSH_NS (2 * NS_PER_S)
/* A snapshot does not show that an address had other code before. So it names only what has run
 * without a longer pause than this up to it, which is as long as --jvm-attach leaves between two.
 */
#define LONGEST_PAUSE_NS (2 * NS_PER_S)

/* A flush empties the runtime's buffer, so code that the first one after a sample did not list was
 * never going to be listed. */
bool jit_ticket_is_void(const struct jit_tickets *tickets, const struct jit_ticket *ticket,
                        const struct mapping *mapping)
{
	return ticket->first < tickets->former_flush_time ||
	       (mapping && ticket->first < mapping->file->made_time);
}

uint64_t jit_ticket_expiry(const struct jit_tickets *tickets, const struct jit_ticket *ticket)
{
	return tickets->are_for_snapshot ? ticket->last + LONGEST_PAUSE_NS : UINT64_MAX;
}

void jit_tickets_see_growth(struct jit_tickets *tickets, uint64_t written_at)
{
	tickets->has_news = true;
	if (written_at <= tickets->flush_time + LONGEST_FLUSH_NS)
		return;
	tickets->former_flush_time = tickets->flush_time;
	tickets->flush_time = written_at;
}

void jit_tickets_see_maps(struct jit_tickets *tickets, struct maps *maps)
{
	struct maps *former = tickets->space.maps;

	tickets->space.maps = maps_ref(maps);
	maps_unref(former);
}

uint32_t jit_tickets_take(struct jit_tickets *tickets, const struct address_space *space,
                          uint64_t pc, uint32_t *last_number)
{
	struct jit_ticket *ticket = map_get(&tickets->by_pc, pc);

	if (!tickets->space.maps) {
		tickets->space = *space;
		maps_ref(space->maps);
	}
	if (!ticket && tickets->by_pc.len >= MAX_TICKETS && !tickets->are_unlimited)
		return 0;
	if (!ticket || jit_ticket_is_void(tickets, ticket, maps_find(space->maps, pc)) ||
	    space->time > jit_ticket_expiry(tickets, ticket)) {
		ticket = xmalloc(sizeof(*ticket));
		*ticket = (struct jit_ticket){ space->time, space->time, ++*last_number };
		free(map_put(&tickets->by_pc, pc, ticket));
	}
	ticket->first = min_u64(ticket->first, space->time);
	ticket->last = max_u64(ticket->last, space->time);
	return ticket->number;
}

void jit_tickets_clear(struct jit_tickets *tickets)
{
	map_free_values(&tickets->by_pc);
	jit_tickets_see_maps(tickets, NULL);
}
