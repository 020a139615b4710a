#include "model/tickets.h"

#include "base/alloc.h"
#include "base/map.h"

#define PLACE_IN_PAGE 0xfff

/* Two runs can have a ticket in common, but hardly at the same place in a page. A file offset has
 * the same place there as its address. */
static uint64_t key_of(const struct frame_row *frame)
{
	return (frame->off & PLACE_IN_PAGE) << 32 | frame->ticket;
}

row_id *tickets_redeem(struct profile *profile)
{
	row_id count = profile_count(profile, TABLE_FRAME);
	row_id *new_ids = xcalloc(count, sizeof(*new_ids));
	struct map named = { 0 };
	bool has_tickets = false;

	for (row_id id = 1; id < count; id++) {
		const struct frame_row *frame = profile_frame(profile, id);

		has_tickets |= frame->ticket != 0;
		if (frame->ticket && frame->function)
			map_put(&named, key_of(frame), &new_ids[id]);
	}
	for (row_id id = 1; has_tickets && id < count; id++) {
		struct frame_row frame = *profile_frame(profile, id);
		const row_id *name = map_get(&named, key_of(&frame));
		uint32_t is_return = frame.is_return;

		if (name)
			frame = *profile_frame(profile, (row_id)(name - new_ids));
		frame.is_return = is_return;
		frame.ticket = 0;
		new_ids[id] = profile_add_frame(profile, frame);
	}
	map_deinit(&named);
	if (has_tickets)
		return new_ids;
	free(new_ids);
	return NULL;
}
