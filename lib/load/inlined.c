#include "load/inlined.h"

#include "base/alloc.h"
#include "load/rewrite.h"
#include "view/names.h"

/* Past this many, a frame stays as it is. */
#define MAX_EXPANDED_STACKS (1U << 26)

static uint32_t push_frame(struct row_set *stacks, row_id parent, row_id frame)
{
	return row_set_add(stacks, &(struct stack_row){ parent, frame });
}

/* Returns the stack of `parent`, the frame's own function, and what is inlined into it there. */
static row_id push_expanded(struct profile *profile, struct row_set *stacks, row_id parent,
                            row_id id)
{
	struct frame_row frame = *profile_frame(profile, id);
	row_id inlined[MAX_INLINE_DEPTH];
	size_t depth = 0;

	if (stacks->len > MAX_EXPANDED_STACKS || lines_nest_too_deeply(profile, frame.line))
		return push_frame(stacks, parent, id);
	while (profile_line(profile, frame.line)->caller) {
		inlined[depth++] = frame.line;
		frame.line = profile_line(profile, frame.line)->caller;
	}
	if (!depth)
		return push_frame(stacks, parent, id);

	row_id stack = push_frame(stacks, parent, profile_add_frame(profile, frame));

	while (depth--) {
		struct function_row function = {
			.start_off = INLINED_START_OFF,
			.image = frame.image,
			.name = profile_line(profile, inlined[depth])->function,
		};

		if (!function.name)
			continue;
		frame.line = inlined[depth];
		frame.function = profile_add_function(profile, function);
		stack = push_frame(stacks, stack, profile_add_frame(profile, frame));
	}
	return stack;
}

static row_id expand_stack(void *unused, struct profile *profile, row_id old, row_id parent,
                           struct row_set *stacks)
{
	(void)unused;
	return push_expanded(profile, stacks, parent, profile_stack(profile, old)->frame);
}

void lines_expand_inlined(struct profile *profile)
{
	rewrite_stacks(profile, expand_stack, NULL);
}
