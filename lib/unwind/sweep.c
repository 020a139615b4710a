#include "unwind/sweep.h"

#include "base/map.h"

#define WORD 8
#define RECORD_BYTES (2 * WORD)
#define RECORD_WORDS 2
/* Any address will do at which no branch wraps around. */
#define CODE_VADDR (UINT64_C(1) << 40)

struct sweep {
	const struct sweep_request *request;
	struct frame_state state;
	struct map at_targets; /* the states that differ from the usual one, by offset */
};

struct frame_state frame_state_at_entry(const struct instruction_set *set)
{
	return (struct frame_state){ .words = (int16_t)(set->pushed_by_call / WORD) };
}

static bool are_equal(struct frame_state a, struct frame_state b)
{
	return a.words == b.words && a.is_saved == b.is_saved && a.has_record == b.has_record;
}

/* How far the effect's address lies below the CFA, in words. */
static int16_t depth_of(struct frame_state state, const struct effect *effect)
{
	int64_t base = effect->base == TRACKED_STACK                       ? state.words
	               : effect->base == TRACKED_FRAME && state.has_record ? RECORD_WORDS
	                                                                   : DEPTH_UNKNOWN;
	int64_t words = base - effect->offset / WORD;

	if (base == DEPTH_UNKNOWN || effect->offset % WORD || words < 0 || words > INT16_MAX)
		return DEPTH_UNKNOWN;
	return (int16_t)words;
}

static void apply(struct frame_state *state, const struct effect *effect)
{
	int16_t depth = depth_of(*state, effect);
	bool is_at_record = depth == RECORD_WORDS;

	if (effect->reg == TRACKED_STACK && effect->kind != EFFECT_STORE)
		state->words = (int16_t)(effect->kind == EFFECT_SET ? depth : DEPTH_UNKNOWN);
	if (effect->reg != TRACKED_FRAME)
		return;
	if (effect->kind == EFFECT_STORE) {
		state->is_saved |= is_at_record;
		return;
	}
	state->has_record = effect->kind == EFFECT_SET && state->is_saved && is_at_record;
	state->is_saved &= effect->kind != EFFECT_LOAD || !is_at_record;
}

static void note_target(struct sweep *sweep, uint32_t target)
{
	if (target != NO_TARGET && !are_equal(sweep->state, sweep->request->usual))
		free(map_put(&sweep->at_targets, target,
		             xmemdup(&sweep->state, sizeof(sweep->state))));
}

static void arrive(struct sweep *sweep, uint32_t offset, enum flow flow)
{
	const struct sweep_request *request = sweep->request;
	const struct frame_state *noted = map_get(&sweep->at_targets, offset);
	bool is_lost = sweep->state.words == DEPTH_UNKNOWN && !sweep->state.has_record;

	if (!offset || offset == request->second_entry || flow == FLOW_RETURN)
		sweep->state = frame_state_at_entry(request->set);
	else if (noted)
		sweep->state = *noted;
	else if (is_lost && flow == FLOW_CALL && request->usual.is_saved)
		sweep->state = request->usual;
}

/* Tables of constants lie between stubs, and whatever they decode as must not run into the next
 * one. Returns how many bytes lie before a prologue within the instruction, or its length. */
static size_t bytes_before_stub(const struct sweep *sweep, struct cursor text, size_t length)
{
	/* push rbp; mov rbp, rsp, and stp x29, x30, [sp, -16]! */
	const char *prologue =
		sweep->request->set->pushed_by_call ? "\x55\x48\x8b\xec" : "\xfd\x7b\xbf\xa9";
	bool is_between = !sweep->request->usual.is_saved && !sweep->state.has_record;

	for (size_t at = 0; is_between && at < length; at++) {
		struct cursor rest = cur_from(text, at);

		if (cur_peek(&rest) == (uint8_t)prologue[0] && cur_accept(&rest, prologue))
			return at;
	}
	return length;
}

static void pass(struct sweep *sweep, frame_runs *runs, transfer_sites *sites)
{
	const struct sweep_request *request = sweep->request;
	struct instruction instruction;

	for (struct cursor text = request->code; text.left; cur_take(&text, instruction.length)) {
		uint32_t offset = (uint32_t)(request->code.left - text.left);

		request->set->decode(text, CODE_VADDR + offset, &instruction);

		size_t before_stub = bytes_before_stub(sweep, text, instruction.length);

		if (before_stub && before_stub < instruction.length)
			instruction = (struct instruction){ .length = (uint8_t)before_stub };
		arrive(sweep, offset, instruction.flow);
		if (!before_stub)
			sweep->state = frame_state_at_entry(request->set);
		if (runs && (!offset || !are_equal(runs->items[runs->len - 1].state, sweep->state)))
			vec_push(runs, (struct frame_run){ offset, sweep->state });
		for (unsigned i = 0; i < instruction.effect_count; i++)
			apply(&sweep->state, &instruction.effects[i]);
		if (instruction.flow == FLOW_NEXT)
			continue;

		uint64_t target = instruction.target - CODE_VADDR;
		struct transfer_site site = { offset, offset + instruction.length,
			                      target < request->code.left ? target : NO_TARGET,
			                      instruction.flow };

		if (sites)
			vec_push(sites, site);
		if (site.flow != FLOW_CALL)
			note_target(sweep, site.target);
		if (site.flow != FLOW_CALL && site.flow != FLOW_BRANCH)
			sweep->state = request->usual;
	}
}

void sweep_code(const struct sweep_request *request, frame_runs *runs, transfer_sites *sites)
{
	struct sweep sweep = { .request = request };

	/* In a series of stubs, a loop's body may be reached only from behind. */
	if (!request->usual.is_saved)
		pass(&sweep, NULL, NULL);
	pass(&sweep, runs, sites);
	map_free_values(&sweep.at_targets);
}

struct frame_state frame_state_at(const frame_runs *runs, uint64_t offset)
{
	size_t count = vec_count_up_to(runs, offset, offset);

	return count ? runs->items[count - 1].state
	             : (struct frame_state){ .words = DEPTH_UNKNOWN };
}

bool frame_state_rule(struct frame_state state, const struct instruction_set *set,
                      struct unwind_rule *ret)
{
	if (!state.has_record && state.words * WORD < set->pushed_by_call)
		return false;
	*ret = (struct unwind_rule){
		.cfa_register =
			set->dwarf_numbers[state.has_record ? TRACKED_FRAME : TRACKED_STACK],
		.cfa_offset = state.has_record ? RECORD_BYTES : state.words * WORD,
		.how[SLOT_BASE] = SAVED_UNDEFINED,
		.value = { [SLOT_RETURN] = -WORD, [SLOT_FRAME_POINTER] = -RECORD_BYTES },
	};
	if (state.is_saved || set->pushed_by_call)
		ret->how[SLOT_RETURN] = SAVED_AT_CFA;
	if (state.is_saved)
		ret->how[SLOT_FRAME_POINTER] = SAVED_AT_CFA;
	return true;
}
