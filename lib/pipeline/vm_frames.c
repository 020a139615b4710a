#include "pipeline/vm_frames.h"

#include "base/hash.h"

struct expander {
	struct walker *walker;
	const struct interpreted_sample *sample;
	struct vm_chain taken;
	size_t next_taken; /* in the chain */
	struct source_stack *stack;
	struct vm_needs needs;
	bool has_gaps;
	const struct mapping *mapping; /* of the last frame */
	struct language *jit_map;      /* that may name its code; or NULL */
};

/* The chain follows frame pointers, as the walk does. Beyond the copy of the stack, the walk has
 * only return addresses. */
static const struct chain_frame *find_taken(struct expander *expander,
                                            const struct walk_frame *frame)
{
	const struct frame_chain *chain = expander->taken.chain;

	for (size_t i = expander->next_taken; chain && i < chain->frames.len; i++) {
		const struct chain_frame *taken = &chain->frames.items[i];

		if (frame->fp && taken->kept[VAR_ADDRESS] > frame->fp)
			break;
		if (frame->fp ? taken->kept[VAR_ADDRESS] != frame->fp
		              : taken->kept[VAR_ANCHOR] != frame->pc + frame->is_return)
			continue;
		expander->next_taken = i + 1;
		return taken;
	}
	return NULL;
}

static void enter_mapping(struct expander *expander, const struct mapping *mapping)
{
	const struct address_space *space = expander->sample->space;
	struct language *language = language_of(expander->walker->languages, space, mapping);

	expander->mapping = mapping;
	expander->jit_map = language && language->has_names(language, space) ? language : NULL;
}

/* Code that a JIT map names keeps that name. A map has only one for all interpreted code. */
static enum generated_role add_calls(struct expander *expander, const struct vm_call *calls,
                                     size_t count, size_t index, bool is_mapped)
{
	const struct interpreter_kind *kind = expander->stack->vm->kind;

	for (const struct vm_call *call = calls; call < calls + count; call++) {
		if (is_mapped && !(call->is_interpreted && call->key))
			continue;
		expander->has_gaps |= !call->key;
		*source_stack_add(expander->stack, (uint32_t)index + 1) =
			(struct source_frame){ call->key + kind->language, call->line,
			                       (uint32_t)index + 1,        kind,
			                       .name = call->name,         .file = call->file };
	}
	if (is_mapped)
		return GENERATED_UNKNOWN;
	return count && index ? GENERATED_REPLACED : GENERATED_STUB;
}

static enum generated_role expand(struct expander *expander, size_t index)
{
	const struct interpreted_sample *sample = expander->sample;
	const struct walk_frame *walked = &sample->frames[index];
	struct vm_process *process = runtimes_vm(&expander->walker->runtimes, sample->space,
	                                         expander->mapping, walked->pc, &expander->needs);

	if (!process)
		return GENERATED_UNKNOWN;

	struct vm_frame frame = { walked, .time = sample->space->time,
		                  .is_generated = expander->mapping->file->kind == IMAGE_ANONYMOUS,
		                  .shares_record = walked->fp && index + 1 < sample->depth &&
		                                   walked[1].fp == walked->fp };
	struct language *jit_map = expander->jit_map;
	bool is_mapped = jit_map && jit_map->knows(jit_map, sample->space, walked->pc);
	const struct vm_call *calls;
	size_t count;

	frame.taken = frame.shares_record ? NULL : find_taken(expander, walked);
	expander->stack->vm = &process->vm.build.interpreter;

	enum expansion result =
		vm_process_is_open(process)
			? call_sites_expand(&process->sites, &process->vm, &frame, &calls, &count)
			: EXPANSION_UNPROVEN;

	if (result == EXPANDED)
		return add_calls(expander, calls, count, index, is_mapped);
	expander->has_gaps |=
		result == EXPANSION_UNPROVEN && !is_mapped && (frame.is_generated || process->gap);
	return GENERATED_UNKNOWN;
}

static enum language_gap gap_of(const struct expander *expander)
{
	const struct vm_process *process = expander->needs.process;

	if (process->gap)
		return process->gap;
	if (expander->taken.gap == LANGUAGE_GAP_DENIED ||
	    expander->taken.gap == LANGUAGE_GAP_KERNEL)
		return LANGUAGE_GAP_YOUNG;
	return LANGUAGE_GAP_CHANGED;
}

struct vm_needs vm_frames_add(struct walker *walker, const struct interpreted_sample *sample,
                              struct vm_chain taken, struct source_stack *stack)
{
	struct expander expander = { walker, sample, taken, .stack = stack };

	for (size_t i = 0; i < sample->depth; i++) {
		const struct mapping *mapping =
			maps_find_near(sample->space->maps, expander.mapping, sample->frames[i].pc);

		if (mapping && mapping != expander.mapping)
			enter_mapping(&expander, mapping);
		vec_push(&stack->roles, mapping ? expand(&expander, i) : GENERATED_UNKNOWN);
	}
	if (expander.has_gaps)
		stack->gap = gap_of(&expander);
	return expander.needs;
}
