#include "view/branches.h"

#include "view/names.h"

bool profile_is_branches(const struct profile *profile)
{
	row_id count = profile_count(profile, TABLE_EVENT);

	for (row_id event = 1; event < count; event++) {
		if (!event_is_branch(profile, event))
			return false;
	}
	return count > 1;
}

static const struct stack_row *skip_inlined(const struct profile *profile, row_id stack)
{
	const struct stack_row *row = profile_stack(profile, stack);

	while (row->parent && frame_is_inlined(profile, row->frame))
		row = profile_stack(profile, row->parent);
	return row;
}

struct edge edge_of(const struct profile *profile, const struct sample *branch)
{
	const struct stack_row *target = skip_inlined(profile, branch->stack);

	return (struct edge){ skip_inlined(profile, target->parent)->frame, target->frame };
}

row_id branch_source(const struct profile *profile, const struct sample *sample)
{
	if (!event_is_branch(profile, sample->event))
		return 0;
	return profile_stack(profile, skip_inlined(profile, sample->stack)->parent)->frame;
}

bool branch_enters_function(const struct profile *profile, const struct sample *sample)
{
	if (!event_is_branch(profile, sample->event) || sample->branch == BRANCH_RETURN)
		return false;
	if (sample->branch == BRANCH_CALL)
		return true;

	struct edge edge = edge_of(profile, sample);
	const struct frame_row *to = profile_frame(profile, edge.to);

	return to->function && to->function != profile_frame(profile, edge.from)->function &&
	       to->off == profile_function(profile, to->function)->start_off;
}
