/* A value is "register R as it was at the start, plus N", or the word that was at such an
 * address, or unknown. After `push rbp; mov rsp, rbp`, both registers are "rsp - 8", and a spill
 * notes that the first rbp lies at that address. At a return, or at the sampled address, these
 * descriptions say where the caller's registers are, which is an unwind rule. */
#include "unwind/symbolic_frame.h"

#define MAX_OFFSET (1 << 28)

static const struct symbolic_value unknown = { .origin = UNTRACKED };

static bool are_equal(struct symbolic_value a, struct symbolic_value b)
{
	return a.origin == b.origin && a.offset == b.offset && a.is_loaded == b.is_loaded;
}

static bool is_first_value_of(struct symbolic_value value, unsigned reg)
{
	return are_equal(value, (struct symbolic_value){ .origin = reg });
}

static struct symbolic_value plus(struct symbolic_value value, int32_t offset)
{
	int64_t sum = (int64_t)value.offset + offset;

	if (value.origin == UNTRACKED || value.is_loaded || sum > MAX_OFFSET || sum < -MAX_OFFSET)
		return unknown;
	value.offset = (int32_t)sum;
	return value;
}

static unsigned find_spill(const struct symbolic_frame *frame, struct symbolic_value address)
{
	unsigned i = 0;

	while (i < frame->spill_count && !are_equal(frame->spills[i].address, address))
		i++;
	return i;
}

static struct symbolic_value load(const struct symbolic_frame *frame, struct symbolic_value address)
{
	unsigned i = find_spill(frame, address);

	if (i < frame->spill_count)
		return frame->spills[i].value;
	if (address.origin == UNTRACKED ||
	    (is_stack_address(address) && address.offset < frame->highest_stack))
		return unknown;
	address.is_loaded = true;
	return address;
}

/* Whether it may be a register of the caller. */
static bool is_worth_keeping(struct symbolic_value value)
{
	return value.is_loaded || (value.origin < TRACKED_STACK && value.offset == 0);
}

static void store(struct symbolic_frame *frame, struct symbolic_value address,
                  struct symbolic_value value)
{
	unsigned i = find_spill(frame, address);

	if (i < frame->spill_count)
		frame->spills[i].value = value;
	else if (is_stack_address(address) && is_worth_keeping(value) &&
	         frame->spill_count < MAX_SPILLS)
		frame->spills[frame->spill_count++] = (struct spill){ address, value };
}

void symbolic_frame_init(struct symbolic_frame *frame)
{
	*frame = (struct symbolic_frame){ 0 };
	for (unsigned reg = 0; reg <= UNTRACKED; reg++)
		frame->registers[reg].origin = reg;
}

void symbolic_frame_run(struct symbolic_frame *frame, const struct instruction *instruction)
{
	for (unsigned i = 0; i < instruction->effect_count; i++) {
		const struct effect *effect = &instruction->effects[i];
		struct symbolic_value sum = plus(frame->registers[effect->base], effect->offset);
		struct symbolic_value *reg = &frame->registers[effect->reg];

		if (effect->kind == EFFECT_STORE)
			store(frame, sum, *reg);
		else
			*reg = effect->kind == EFFECT_LOAD ? load(frame, sum) : sum;
	}

	struct symbolic_value stack = frame->registers[TRACKED_STACK];

	if (is_stack_address(stack) && stack.offset > frame->highest_stack)
		frame->highest_stack = stack.offset;
	if (instruction->flow == FLOW_CALL)
		frame->registers[TRACKED_LINK] = unknown;
}

bool symbolic_frame_rule_before(const struct symbolic_frame *frame,
                                const struct instruction_set *set, struct unwind_rule *ret)
{
	struct symbolic_value stack = frame->registers[TRACKED_STACK];
	struct symbolic_value cfa = plus(stack, set->pushed_by_call);

	if ((cfa.origin != TRACKED_STACK && cfa.origin != TRACKED_FRAME) || cfa.offset < 0)
		return false;
	*ret = (struct unwind_rule){ .cfa_register = set->dwarf_numbers[cfa.origin],
		                     .cfa_offset = cfa.offset };
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		bool is_pushed = slot == SLOT_RETURN && set->pushed_by_call;
		struct symbolic_value value =
			is_pushed ? load(frame, stack) : frame->registers[slot];

		if (value.is_loaded && value.origin == cfa.origin && value.offset < cfa.offset) {
			ret->how[slot] = SAVED_AT_CFA;
			ret->value[slot] = value.offset - cfa.offset;
		} else if (is_pushed || !is_first_value_of(value, slot)) {
			ret->how[slot] = SAVED_UNDEFINED;
		}
	}
	return ret->how[SLOT_RETURN] != SAVED_UNDEFINED;
}

static const struct spill *find_saved(const struct symbolic_frame *frame, unsigned reg)
{
	struct symbolic_value stack = frame->registers[TRACKED_STACK];

	for (unsigned i = 0; i < frame->spill_count; i++) {
		const struct spill *spill = &frame->spills[i];
		bool is_popped = is_stack_address(stack) && spill->address.offset < stack.offset;

		if (is_first_value_of(spill->value, reg) && !is_popped)
			return spill;
	}
	return NULL;
}

bool symbolic_frame_rule_after(const struct symbolic_frame *frame,
                               const struct instruction_set *set, struct unwind_rule *ret)
{
	/* A frame pointer outlasts alloca, which another path here may have called. It points at
	 * its own saved value, unlike a register that holds the address of a local. */
	const struct spill *link = find_saved(frame, TRACKED_FRAME);
	bool has_frame = link && are_equal(link->address, frame->registers[TRACKED_FRAME]);
	enum tracked base = has_frame ? TRACKED_FRAME : TRACKED_STACK;

	if (!is_stack_address(frame->registers[base]) || frame->registers[base].offset > 0)
		return false;
	*ret = (struct unwind_rule){
		.cfa_register = set->dwarf_numbers[base],
		.cfa_offset = set->pushed_by_call - frame->registers[base].offset,
	};
	for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
		const struct spill *spill = find_saved(frame, slot);

		if (spill || (slot == SLOT_RETURN && set->pushed_by_call)) {
			ret->how[slot] = SAVED_AT_CFA;
			ret->value[slot] =
				(spill ? spill->address.offset : 0) - set->pushed_by_call;
		} else if (!is_first_value_of(frame->registers[slot], slot)) {
			ret->how[slot] = SAVED_UNDEFINED;
		}
	}
	return ret->how[SLOT_RETURN] != SAVED_UNDEFINED;
}
