#include "pipeline/vm_frames.h"

#include "base/hash.h"

struct expansion {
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
static const struct chain_frame *find_taken(struct expansion *expansion,
                                            const struct walk_frame *frame)
{
	const struct frame_chain *chain = expansion->taken.chain;

	for (size_t i = expansion->next_taken; chain && i < chain->frames.len; i++) {
		const struct chain_frame *taken = &chain->frames.items[i];

		if (frame->fp && taken->kept[VAR_ADDRESS] > frame->fp)
			break;
		if (frame->fp ? taken->kept[VAR_ADDRESS] != frame->fp
		              : taken->kept[VAR_ANCHOR] != frame->pc + frame->is_return)
			continue;
		expansion->next_taken = i + 1;
		return taken;
	}
	return NULL;
}

static void enter_mapping(struct expansion *expansion, const struct mapping *mapping)
{
	const struct address_space *space = expansion->sample->space;
	struct language *language = language_of(expansion->walker->languages, space, mapping);

	expansion->mapping = mapping;
	expansion->jit_map = language && language->has_names(language, space) ? language : NULL;
}

/* Code that a JIT map names keeps that name. A map has only one for all interpreted code. */
static enum generated_role add_calls(struct expansion *expansion, const struct vm_call *calls,
                                     size_t count, size_t index, bool is_mapped)
{
	const struct interpreter_kind *kind = expansion->stack->vm->kind;

	for (const struct vm_call *call = calls; call < calls + count; call++) {
		if (is_mapped && !(call->is_interpreted && call->key))
			continue;
		expansion->has_gaps |= !call->key;
		*source_stack_add(expansion->stack, (uint32_t)index + 1) =
			(struct source_frame){ call->key + kind->language, call->line,
			                       (uint32_t)index + 1,        kind,
			                       .name = call->name,         .file = call->file };
	}
	if (is_mapped)
		return GENERATED_UNKNOWN;
	return count && index ? GENERATED_REPLACED : GENERATED_STUB;
}

static enum generated_role expand(struct expansion *expansion, size_t index)
{
	const struct interpreted_sample *sample = expansion->sample;
	const struct walk_frame *walked = &sample->frames[index];
	struct vm_process *process = runtimes_vm(&expansion->walker->runtimes, sample->space,
	                                         expansion->mapping, walked->pc, &expansion->needs);

	if (!process)
		return GENERATED_UNKNOWN;

	struct vm_frame frame = { walked, .time = sample->space->time,
		                  .is_generated = expansion->mapping->file->kind == IMAGE_ANONYMOUS,
		                  .shares_record = walked->fp && index + 1 < sample->depth &&
		                                   walked[1].fp == walked->fp };
	struct language *jit_map = expansion->jit_map;
	bool is_mapped = jit_map && jit_map->knows(jit_map, sample->space, walked->pc);
	const struct vm_call *calls;
	size_t count;

	frame.taken = frame.shares_record ? NULL : find_taken(expansion, walked);
	expansion->stack->vm = &process->vm.build.interpreter;
	if (vm_process_is_open(process) &&
	    call_sites_expand(&process->sites, &process->vm, &frame, &calls, &count))
		return add_calls(expansion, calls, count, index, is_mapped);
	expansion->has_gaps |= !is_mapped && (frame.is_generated || process->gap);
	return GENERATED_UNKNOWN;
}

static enum language_gap gap_of(const struct expansion *expansion)
{
	const struct vm_process *process = expansion->needs.process;

	if (process->gap)
		return process->gap;
	if (expansion->taken.gap == LANGUAGE_GAP_DENIED ||
	    expansion->taken.gap == LANGUAGE_GAP_KERNEL)
		return LANGUAGE_GAP_YOUNG;
	return LANGUAGE_GAP_CHANGED;
}

struct vm_needs vm_frames_add(struct walker *walker, const struct interpreted_sample *sample,
                              struct vm_chain taken, struct source_stack *stack)
{
	struct expansion expansion = { walker, sample, taken, .stack = stack };

	for (size_t i = 0; i < sample->depth; i++) {
		const struct mapping *mapping = maps_find_near(
			sample->space->maps, expansion.mapping, sample->frames[i].pc);

		if (mapping && mapping != expansion.mapping)
			enter_mapping(&expansion, mapping);
		vec_push(&stack->roles, mapping ? expand(&expansion, i) : GENERATED_UNKNOWN);
	}
	if (expansion.has_gaps)
		stack->gap = gap_of(&expansion);
	return expansion.needs;
}
