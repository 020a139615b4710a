/* A trace is one distinct stack within one group of the query, with the sum of its samples. Each
 * trace is walked once. Its amount is credited to the group of every function on the stack, but
 * once only, or a recursive function would count many times over. For call trees, the stack's
 * names are stored once as a chain (tree.h), and each of those groups gets the tail that starts
 * at its own frame. */
#include "view/callers.h"

#include "base/alloc.h"
#include "base/escape.h"
#include "view/walks.h"

/* It bounds the work for one stack and the depth of a tree. A deeper stack counts as cut. */
#define MAX_FRAMES 4096

struct walker {
	struct callers *callers;
	const struct profile *profile;
	const row_id *representatives;
	struct tally *groups;
	uint32_t *name_of_frame; /* in the forest; 0 before it is named */
	uint32_t *last_trace;    /* for each representative, the latest trace that counted for it */
	uint32_t *last_group;    /* and the group that it counted for */
	const row_id *alike;
	struct buffer raw_name;
	struct buffer name;

	/* The trace at hand. */
	uint32_t index;
	struct group_trace trace;
	struct amount amount;
	VEC(row_id) frames; /* innermost first */
};

void callers_init(struct callers *callers, struct stack_options options)
{
	*callers = (struct callers){ .options = options };
	forest_init(&callers->forest);
}

void callers_deinit(struct callers *callers)
{
	vec_free(&callers->of_group);
	forest_deinit(&callers->forest);
}

static void load_frames(struct walker *walker)
{
	row_id id = walker->trace.stack;

	walker->frames.len = 0;
	while (id && walker->frames.len < MAX_FRAMES) {
		const struct stack_row *stack = profile_stack(walker->profile, id);

		vec_push(&walker->frames, stack->frame);
		id = stack->parent;
	}
	if (id)
		walker->trace.is_cut = true;
}

/* Counts in the order of drawing. */
static row_id frame_at(const struct walker *walker, size_t place)
{
	bool is_reversed = walker->callers->options.tree == TREE_CALLER;

	return walker->frames.items[is_reversed ? walker->frames.len - 1 - place : place];
}

static uint32_t step_of(struct walker *walker, row_id frame)
{
	frame = walker->alike[frame];
	if (!walker->name_of_frame[frame]) {
		walker->raw_name.len = 0;
		walker->name.len = 0;
		name_frame(walker->profile, frame, &walker->raw_name);
		name_inlining(walker->profile, frame, &walker->raw_name);
		if (walker->callers->options.names_objects &&
		    !frame_is_named(walker->profile, frame)) {
			buffer_put_text(&walker->raw_name, " in ");
			name_image(walker->profile, profile_frame(walker->profile, frame)->image,
			           &walker->raw_name);
		}
		escape_for_terminal(&walker->name, buffer_text(&walker->raw_name));
		walker->name_of_frame[frame] =
			string_set_add(&walker->callers->forest.names, buffer_text(&walker->name));
	}
	return walker->name_of_frame[frame];
}

/* Returns how many steps precede the first frame. */
static size_t add_chain(struct walker *walker)
{
	struct forest *forest = &walker->callers->forest;
	struct chain chain = { .start = forest->steps.len, .amount = walker->amount };
	bool starts_cut = walker->trace.is_cut && walker->callers->options.tree == TREE_CALLER;

	if (starts_cut)
		vec_push(&forest->steps, string_set_add(&forest->names, CUT_FRAME_NAME));
	for (size_t i = 0; i < walker->frames.len; i++)
		vec_push(&forest->steps, step_of(walker, frame_at(walker, i)));
	if (walker->trace.is_cut && !starts_cut)
		vec_push(&forest->steps, string_set_add(&forest->names, CUT_FRAME_NAME));
	vec_push(&forest->steps, 0);
	vec_push(&forest->chains, chain);
	return starts_cut ? 1 : 0;
}

static void credit(struct walker *walker, row_id representative, size_t skipped)
{
	struct callers *callers = walker->callers;

	if (walker->last_trace[representative] == walker->index + 1)
		return;
	walker->last_trace[representative] = walker->index + 1;
	walker->trace.ids[SOURCE_FRAME] = representative;
	tally_add_hinted(walker->groups, walker->trace.ids, SOURCE_COUNT, (struct amount){ 0 },
	                 &walker->last_group[representative]);

	uint32_t index = walker->last_group[representative];

	while (callers->of_group.len <= index)
		vec_push(&callers->of_group, (struct group_stacks){ 0 });

	struct group_stacks *group = &callers->of_group.items[index];

	amount_add(&group->children, walker->amount);
	if (callers->options.tree)
		forest_add_tail(&callers->forest, &group->tails, skipped);
}

/* As in perf, a sample's own group gets its whole chain, and a caller the part from itself on. */
static void count_trace(struct walker *walker)
{
	struct stack_options options = walker->callers->options;

	load_frames(walker);

	size_t lead = options.tree ? add_chain(walker) : 0;

	credit(walker, walker->trace.ids[SOURCE_FRAME], 0);
	if (!options.wants_children)
		return;
	for (size_t i = 0; i < walker->frames.len; i++)
		credit(walker, walker->representatives[frame_at(walker, i)], lead + i);
}

void callers_count(struct callers *callers, const struct profile *profile,
                   const struct tally *traces, const row_id *representatives, const row_id *alike,
                   struct tally *groups)
{
	row_id frame_count = profile_count(profile, TABLE_FRAME);
	struct walker walker = {
		.callers = callers,
		.profile = profile,
		.representatives = representatives,
		.groups = groups,
		.name_of_frame = xcalloc(frame_count, sizeof(uint32_t)),
		.last_trace = xcalloc(frame_count, sizeof(uint32_t)),
		.last_group = xcalloc(frame_count, sizeof(uint32_t)),
		.alike = alike,
	};

	for (; walker.index < traces->amounts.len; walker.index++) {
		walker.trace = *(const struct group_trace *)row_set_at(&traces->keys, walker.index);
		walker.amount = traces->amounts.items[walker.index];
		if (walker.amount.samples)
			count_trace(&walker);
	}
	free(walker.name_of_frame);
	free(walker.last_trace);
	free(walker.last_group);
	buffer_deinit(&walker.raw_name);
	buffer_deinit(&walker.name);
	vec_free(&walker.frames);
}
