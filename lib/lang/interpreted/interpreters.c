#include "lang/interpreted/interpreters.h"

#include "base/hash.h"

void interpreters_init(struct interpreters *interpreters, struct machine *machine,
                       const struct tasks *tasks, const struct source_info *info)
{
	*interpreters = (struct interpreters){
		.instances = { .machine = machine, .tasks = tasks, .info = info },
		.codes.machine = machine,
	};
}

static bool may_be_interpreted(struct interpreters *interpreters,
                               const struct interpreted_sample *sample)
{
	interpreters->vm_chain = (struct vm_chain){ 0 };
	return interpreters->instances.info->chain_taker &&
	       (sample->chain.left || sample->interpreter_pc);
}

/* Without stacks, a sample keeps its innermost function. */
static void keep_innermost(struct frame_chain *chain)
{
	for (size_t i = 0; i < chain->frames.len; i++) {
		if (chain->frames.items[i].kept[VAR_CODE])
			chain->frames.len = i + 1;
	}
	chain->end = chain->end == CHAIN_TOO_DEEP ? CHAIN_WHOLE : chain->end;
}

/* Returns the instance that the chain was read as, unless the process had exec'd since. */
static struct instance *decode(struct interpreters *interpreters,
                               const struct interpreted_sample *sample)
{
	chain_decode(sample->chain, &interpreters->chain);
	if (sample->end == WALK_NOT_TRIED)
		keep_innermost(&interpreters->chain);

	struct instance *instance = instances_get(&interpreters->instances, sample->space,
	                                          interpreters->chain.instance);

	if (instance && instance->interpreter.kind->vm)
		interpreters->vm_chain.chain = &interpreters->chain;
	return instance;
}

static enum language_gap follow(struct interpreters *interpreters,
                                const struct interpreted_sample *sample)
{
	if (!sample->interpreter_pc)
		return LANGUAGE_GAP_NONE;

	struct instances *instances = &interpreters->instances;
	struct instance *instance = instances_at(instances, sample->space, sample->interpreter_pc);
	enum language_gap gap = sample->space->maps ? LANGUAGE_GAP_SHORTAGE : LANGUAGE_GAP_NONE;

	if (!instances->info->kinds.items[sample->kind].takes_chains)
		gap = LANGUAGE_GAP_EVENT;
	else if (instance)
		gap = instances_follow(instances, instance, sample->space, sample->tid,
		                       interpreters->chain.kernel_ids);
	if (!instance || !instance->interpreter.kind->vm)
		return gap;
	/* A VM's frames are in the copy of the stack too. */
	interpreters->vm_chain.gap = gap;
	return LANGUAGE_GAP_NONE;
}

struct pending *interpreters_fetch(struct interpreters *interpreters,
                                   const struct interpreted_sample *sample)
{
	if (!may_be_interpreted(interpreters, sample))
		return NULL;

	const struct instance *instance = decode(interpreters, sample);

	/* The sample may yet have to wait for other things, but the process's next ones must not.
	 */
	if (!instance) {
		follow(interpreters, sample);
		return NULL;
	}
	if (interpreters->vm_chain.chain)
		return NULL;
	return code_cache_fetch(&interpreters->codes, instance, sample->space,
	                        &interpreters->chain);
}

static enum native_role role_of(const struct instance *instance, const struct mapping *mapping,
                                uint64_t pc)
{
	const struct vaddr_range *parts = instance->interpreter.evaluator;

	if (!mapping || mapping->file->kind == IMAGE_ANONYMOUS)
		return ROLE_GENERATED;
	if (!mapping->file->image || mapping->file->image->key != instance->image_key)
		return ROLE_OTHER;
	for (size_t i = 0; i < MAX_EVALUATOR_PARTS; i++) {
		if (pc - instance->bias >= parts[i].start && pc - instance->bias < parts[i].end)
			return ROLE_EVALUATOR;
	}
	return ROLE_INTERPRETER;
}

/* Frame pointers skip the functions that keep none, which an evaluator may be. */
static void describe_native(const struct instance *instance,
                            const struct interpreted_sample *sample, struct native_stack *ret)
{
	const struct mapping *mapping = NULL;

	ret->frames.len = 0;
	ret->is_whole = sample->end == WALK_COMPLETE || sample->end == WALK_SPLICED ||
	                sample->end == WALK_UNPROVEN;
	ret->knows_evaluator =
		instance->interpreter.evaluator[0].end && sample->end != WALK_FRAME_POINTERS;
	for (size_t i = 0; i < sample->depth; i++) {
		const struct walk_frame *frame = &sample->frames[i];

		mapping = maps_find_near(sample->space->maps, mapping, frame->pc);
		vec_push(&ret->frames,
		         (struct native_frame){ frame->sp, role_of(instance, mapping, frame->pc) });
	}
}

/* Compiled code does not keep its frame's position up to date. */
static bool runs_generated_code(const struct native_stack *native, size_t place)
{
	for (size_t i = 0; i < place && native->frames.items[i].role != ROLE_EVALUATOR; i++) {
		if (native->frames.items[i].role == ROLE_GENERATED)
			return true;
	}
	return false;
}

static struct source_frame describe_frame(const struct interpreters *interpreters,
                                          const struct instance *instance,
                                          const struct address_space *space,
                                          const struct chain_frame *frame)
{
	struct source_frame source = { hash_mix(hash_mix(instance->key, space->container),
		                                frame->digest),
		                       .kind = instance->interpreter.kind, .frame = frame };

	if (chain_frame_is_unnamed(frame)) {
		source.key = hash_mix(instance->key, MARK_UNNAMED);
	} else if (!instance->interpreter.kind->read_details) {
		source.line = (uint32_t)frame->kept[VAR_POSITION];
	} else {
		source.details = code_cache_find(&interpreters->codes, instance, space, frame);
		source.key = hash_mix(source.key, source.details != NULL);
	}
	if (source.details)
		source.line = code_details_line(source.details, frame->kept[VAR_POSITION]);
	return source;
}

/* The loop may be a function of its own, which the evaluator calls. */
static bool runs_helper(const struct native_stack *native)
{
	size_t evaluator = native_next_evaluator(native, 0);

	return evaluator >= 2 && evaluator < native->frames.len;
}

static bool may_be_on_later_line(const struct interpreter *build, const struct native_stack *native,
                                 const struct source_frame *source)
{
	uint64_t later = source->frame->kept[VAR_POSITION] + build->position_lag;

	return source->details && code_details_line(source->details, later) != source->line &&
	       (build->lags_in_helpers || !runs_helper(native));
}

static void list_frames(struct interpreters *interpreters, const struct instance *instance,
                        const struct address_space *space, struct source_stack *stack)
{
	const struct frame_chain *chain = &interpreters->chain;
	size_t others = stack->frames.len;
	uint32_t place = 0;

	for (size_t i = 0; i < chain->frames.len; i++) {
		place = interpreters->interleaving.places.items[i];
		if (!chain->frames.items[i].kept[VAR_CODE] || place == NO_PLACE)
			continue;

		struct source_frame frame =
			describe_frame(interpreters, instance, space, &chain->frames.items[i]);

		frame.place = place;
		if (stack->frames.len == others &&
		    runs_generated_code(&interpreters->native, place))
			frame.line = 0;
		if (i == 0 &&
		    may_be_on_later_line(&instance->interpreter, &interpreters->native, &frame))
			frame.line = 0;
		*source_stack_add(stack, place) = frame;
	}
	if (chain->end == CHAIN_TOO_DEEP)
		*source_stack_add(stack, place) =
			(struct source_frame){ instance->key, 0, place, instance->interpreter.kind,
			                       .name = CUT_FRAME_NAME };
	stack->first_unplaced = interpreters->interleaving.first_unplaced;
	stack->end_unplaced = interpreters->interleaving.end_unplaced;
}

static bool has_evaluator(const struct native_stack *native)
{
	return native_next_evaluator(native, 0) < native->frames.len;
}

void interpreters_add_frames(struct interpreters *interpreters,
                             const struct interpreted_sample *sample, struct source_stack *stack)
{
	struct frame_chain *chain = &interpreters->chain;

	if (interpreters->vm_chain.chain || !may_be_interpreted(interpreters, sample))
		return;

	const struct instance *instance = decode(interpreters, sample);
	enum language_gap gap = instance ? LANGUAGE_GAP_NONE : follow(interpreters, sample);

	stack->gap = gap ? gap : stack->gap;
	if (!instance || interpreters->vm_chain.chain)
		return;
	describe_native(instance, sample, &interpreters->native);
	if (chain->end == CHAIN_BROKEN ||
	    (!chain->frames.len && has_evaluator(&interpreters->native)))
		stack->gap = LANGUAGE_GAP_UNREADABLE;
	interleave(&interpreters->native, chain, &interpreters->interleaving);
	list_frames(interpreters, instance, sample->space, stack);
}

const struct instance *interpreters_lacking(struct interpreters *interpreters,
                                            const struct interpreted_sample *sample)
{
	if (!may_be_interpreted(interpreters, sample) || decode(interpreters, sample))
		return NULL;

	struct instance *instance =
		instances_at(&interpreters->instances, sample->space, sample->interpreter_pc);

	if (!instance || instance->interpreter.kind->vm ||
	    instances_prepare(&interpreters->instances, instance, sample->space))
		return NULL;
	return instance;
}

void interpreters_tidy(struct interpreters *interpreters)
{
	instances_tidy(&interpreters->instances);
	code_cache_tidy(&interpreters->codes);
}

void interpreters_deinit(struct interpreters *interpreters)
{
	code_cache_deinit(&interpreters->codes);
	instances_deinit(&interpreters->instances);
	vec_free(&interpreters->chain.frames);
	vec_free(&interpreters->native.frames);
	vec_free(&interpreters->interleaving.places);
}
