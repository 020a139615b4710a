#include "lang/interpreted/interleave.h"

static bool is_entry(const struct chain_frame *frame)
{
	return frame->kept[VAR_MARKS] & MARK_ENTRY;
}

static bool is_of_interpreter(const struct native_stack *native, size_t index)
{
	return native->frames.items[index].role >= ROLE_INTERPRETER;
}

/* Compiled code may stand in an evaluator's place. */
static bool shows_evaluators(const struct native_stack *native)
{
	vec_each(frame, &native->frames) {
		if (frame->role == ROLE_GENERATED)
			return false;
	}
	return native->knows_evaluator;
}

size_t native_next_evaluator(const struct native_stack *native, size_t index)
{
	while (index < native->frames.len && native->frames.items[index].role != ROLE_EVALUATOR)
		index++;
	return index;
}

/* The frame that ends the first run without a place, or NULL. */
static const struct chain_frame *next_entry(const struct frame_chain *chain,
                                            const struct interleaving *interleaving)
{
	for (size_t i = interleaving->places.len; i < chain->frames.len; i++) {
		if (is_entry(&chain->frames.items[i]))
			return &chain->frames.items[i];
	}
	return NULL;
}

static void place_through(const struct frame_chain *chain, const struct chain_frame *last,
                          size_t place, struct interleaving *ret)
{
	while (chain->frames.items + ret->places.len <= last)
		vec_push(&ret->places, (uint32_t)place);
}

/* The place outside the frame that holds the address, from `index` on; or 0. */
static size_t place_of_anchor(const struct native_stack *native, size_t index, uint64_t anchor)
{
	const struct native_frame *frames = native->frames.items;

	for (; index + 1 < native->frames.len; index++) {
		if (frames[index].sp && frames[index].sp <= anchor && anchor < frames[index + 1].sp)
			return is_of_interpreter(native, index) ? index + 1 : 0;
	}
	return 0;
}

/* These two return the last place that they gave, or 0. */
static size_t place_by_anchors(const struct native_stack *native, const struct frame_chain *chain,
                               struct interleaving *ret)
{
	size_t last = 0;

	for (const struct chain_frame *entry; (entry = next_entry(chain, ret));) {
		size_t place = place_of_anchor(native, last, entry->kept[VAR_ANCHOR]);

		if (!place)
			break;
		place_through(chain, entry, place, ret);
		last = place;
	}
	return last;
}

/* A run is linked a moment before or after its evaluator is entered, and unlinked likewise. So the
 * innermost of either may lack its partner. */
static size_t place_by_counts(const struct native_stack *native, const struct frame_chain *chain,
                              struct interleaving *ret)
{
	size_t evaluators = 0;
	size_t runs = 0;
	size_t last = 0;

	vec_each(frame, &native->frames)
		evaluators += frame->role == ROLE_EVALUATOR;
	vec_each(frame, &chain->frames)
		runs += is_entry(frame);
	if (!evaluators || runs > evaluators + 1 || evaluators > runs + 1)
		return 0;
	if (runs > evaluators)
		place_through(chain, next_entry(chain, ret), NO_PLACE, ret);
	if (evaluators > runs)
		last = native_next_evaluator(native, 0) + 1;
	for (const struct chain_frame *entry; (entry = next_entry(chain, ret));) {
		last = native_next_evaluator(native, last) + 1;
		place_through(chain, entry, last, ret);
	}
	return last;
}

/* The frames from `index` up to the result were surely called by the next run. Where that run's
 * evaluator cannot be told, any frame of the interpreter's may be it. The same goes for a run that
 * is only about to begin: the frames up to the next evaluator are then its callers. */
static size_t end_of_callees(const struct native_stack *native, const struct chain_frame *innermost,
                             size_t index)
{
	bool has_begun = !is_entry(innermost) || (innermost->kept[VAR_MARKS] & MARK_HAS_BEGUN) ||
	                 innermost->kept[VAR_ANCHOR];
	size_t evaluator = native_next_evaluator(native, index);

	if (has_begun && shows_evaluators(native) &&
	    (evaluator < native->frames.len || !native->is_whole))
		return evaluator;
	while (index < native->frames.len && native->frames.items[index].role == ROLE_OTHER)
		index++;
	return index;
}

/* The place outside the outermost frame that may run the language, if that is past `least`; else
 * 0. With `is_strict`, the rest of the interpreter does not count. */
static size_t outside_all(const struct native_stack *native, bool is_strict, size_t least)
{
	for (size_t place = native->frames.len; place > least; place--) {
		enum native_role role = native->frames.items[place - 1].role;

		if (role != ROLE_OTHER && !(is_strict && role == ROLE_INTERPRETER))
			return place;
	}
	return 0;
}

/* What lies outside all that may be an evaluator has started the interpreter. */
static size_t outermost_place(const struct native_stack *native, size_t least)
{
	if (!native->is_whole)
		return native->frames.len;

	size_t place = native->knows_evaluator ? outside_all(native, true, least) : 0;

	if (!place)
		place = outside_all(native, false, least);
	return place ? place : native->frames.len;
}

static void place_rest(const struct native_stack *native, const struct frame_chain *chain,
                       size_t last, struct interleaving *ret)
{
	size_t place = outermost_place(native, last);
	size_t end = end_of_callees(native, &chain->frames.items[ret->places.len], last);

	place_through(chain, &chain->frames.items[chain->frames.len - 1], place, ret);
	for (size_t index = end; index < place; index++) {
		if (native->frames.items[index].role != ROLE_OTHER)
			continue;
		ret->first_unplaced = ret->end_unplaced ? ret->first_unplaced : index;
		ret->end_unplaced = index + 1;
	}
}

void interleave(const struct native_stack *native, const struct frame_chain *chain,
                struct interleaving *ret)
{
	ret->places.len = ret->first_unplaced = ret->end_unplaced = 0;

	const struct chain_frame *entry = next_entry(chain, ret);
	size_t last = 0;

	if (entry && entry->kept[VAR_ANCHOR])
		last = place_by_anchors(native, chain, ret);
	else if (native->is_whole && shows_evaluators(native) && chain->end == CHAIN_WHOLE)
		last = place_by_counts(native, chain, ret);
	if (ret->places.len < chain->frames.len)
		place_rest(native, chain, last, ret);
}
