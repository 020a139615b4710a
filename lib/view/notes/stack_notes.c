/* Why stacks are not whole, and what would make them so. */
#include "view/notes/quality.h"

/* Folded text brings callers that no walk of ours found. */
static bool has_given_stacks(const struct query *query)
{
	if (query->stacks[STACKS_NOT_TRIED] < query->samples)
		return false;
	for (row_id stack = 1; stack < profile_count(query->profile, TABLE_STACK); stack++) {
		if (profile_stack(query->profile, stack)->parent)
			return true;
	}
	return false;
}

void quality_add_stacks(const struct query *query, struct string_set *notes)
{
	if (has_given_stacks(query))
		return;
	for (size_t kind = 0; kind < STACK_KIND_COUNT; kind++) {
		const char *cause = stack_kind_texts[kind].cause;
		double percent = amount_percent((struct amount){ .samples = query->stacks[kind] },
		                                (struct amount){ .samples = query->samples });
		auto_buffer struct buffer note = { 0 };

		if (!cause || percent < SIZEABLE_GAP_PERCENT)
			continue;
		buffer_printf(&note, "%.1f%% of stacks %s.", percent, cause);
		string_set_add(notes, buffer_text(&note));
	}
}
