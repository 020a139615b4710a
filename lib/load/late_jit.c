#include "load/late_jit.h"

#include "base/alloc.h"
#include "load/rewrite.h"
#include "model/tickets.h"

static row_id push_redeemed(void *frames, struct profile *profile, row_id old, row_id parent,
                            struct row_set *stacks)
{
	row_id frame = ((const row_id *)frames)[profile_stack(profile, old)->frame];

	return row_set_add(stacks, &(struct stack_row){ parent, frame });
}

void late_jit_apply(struct profile *profile)
{
	auto_free row_id *frames = tickets_redeem(profile);

	if (frames)
		rewrite_stacks(profile, push_redeemed, frames);
}
