#include "load/late_jit.h"

#include "base/alloc.h"
#include "load/rewrite.h"
#include "model/tickets.h"

void late_jit_apply(struct profile *profile)
{
	auto_free row_id *frames = tickets_redeem(profile);

	if (!frames)
		return;

	row_id count = profile_count(profile, TABLE_STACK);
	auto_free row_id *new_ids = xcalloc(count, sizeof(*new_ids));
	struct row_set stacks;

	row_set_init(&stacks, sizeof(struct stack_row));
	for (row_id id = 1; id < count; id++) {
		const struct stack_row *old = profile_stack(profile, id);

		new_ids[id] = row_set_add(
			&stacks, &(struct stack_row){ new_ids[old->parent], frames[old->frame] });
	}
	rewrite_stacks(profile, stacks, new_ids);
}
