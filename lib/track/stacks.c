#include "track/stacks.h"

#include "event/abi.h"

struct stack_step {
	uint64_t pc; /* inside the call, for a return address */
	bool is_return;
	bool in_kernel;
	const struct mapping *mapping;
};

static void add_step(struct stack_builder *builder, uint64_t pc, bool is_exact, bool in_kernel)
{
	vec_push(&builder->steps, (struct stack_step){ .pc = is_exact ? pc : pc - 1,
	                                               .is_return = !is_exact,
	                                               .in_kernel = in_kernel });
}

/* Adds the part of the kernel's chain that follows one context marker. */
static void add_chain(struct stack_builder *builder, struct cursor chain, uint64_t wanted)
{
	uint64_t context = 0;
	bool is_first = true;

	while (chain.left) {
		uint64_t word = cur_u64(&chain);

		if (word >= PERF_CONTEXT_MAX) {
			context = word;
		} else if (context == wanted) {
			add_step(builder, word, is_first, wanted == PERF_CONTEXT_KERNEL);
			is_first = false;
		}
	}
}

/* A return address outside all code shows that the register held no frame pointer. */
static void find_mappings(struct stack_builder *builder, const struct maps *maps)
{
	for (size_t i = 0; i < builder->steps.len; i++) {
		struct stack_step *step = &builder->steps.items[i];

		if (step->in_kernel)
			continue;
		step->mapping = maps_find(maps, step->pc);
		if (!step->mapping && step->is_return)
			builder->steps.len = i;
	}
}

static enum walk_end collect_steps(struct stack_builder *builder, const struct sample_event *sample,
                                   const struct address_space *space)
{
	builder->steps.len = 0;
	add_chain(builder, sample->callchain, PERF_CONTEXT_KERNEL);
	add_chain(builder, sample->callchain, PERF_CONTEXT_USER);
	if (!builder->steps.len)
		add_step(builder, sample->pc, true, sample->in_kernel);
	find_mappings(builder, space->maps);
	return sample->callchain.left ? WALK_FRAME_POINTERS : WALK_NOT_TRIED;
}

static bool fetch_file(const struct stack_builder *builder, const struct address_space *space,
                       struct mapped_file *file)
{
	if (file->kind != IMAGE_FILE || file_image(file))
		return true;

	struct witnesses witnesses = tasks_witnesses(builder->tasks, space->pid, space->mnt_inode,
	                                             builder->files->home->mnt_inode);

	file_fetch(file, &witnesses);
	return !file_is_pending(file);
}

/* Asks for everything at once, since the process may not live to be asked twice. */
static bool fetch_tables(struct stack_builder *builder, const struct address_space *space,
                         struct mapped_file **ret_awaited)
{
	bool has_all = true;

	*ret_awaited = NULL;
	vec_each(step, &builder->steps) {
		if (step->mapping && !fetch_file(builder, space, step->mapping->file)) {
			*ret_awaited = step->mapping->file;
			has_all = false;
		}
	}
	if (builder->steps.items[0].in_kernel &&
	    !kernel_fetch(&builder->kernel, builder->files->images.loader))
		has_all = false;
	return has_all;
}

static row_id add_frame(struct stack_builder *builder, const struct address_space *space,
                        const struct stack_step *step)
{
	if (step->in_kernel)
		return frames_add_kernel(&builder->frames, &builder->kernel, step->pc,
		                         step->is_return);
	if (!step->mapping && space->is_denied)
		return frames_add_denied(&builder->frames);
	return frames_add_user(&builder->frames, step->mapping, step->pc, step->is_return);
}

bool stack_build(struct stack_builder *builder, const struct sample_event *sample,
                 const struct address_space *space, enum patience patience, struct sample *row,
                 struct mapped_file **ret_awaited)
{
	row->walk_end = collect_steps(builder, sample, space);
	if (!fetch_tables(builder, space, ret_awaited) && patience == MAY_WAIT)
		return false;
	row->stack = 0;
	for (size_t i = builder->steps.len; i-- > 0;) {
		row_id frame = add_frame(builder, space, &builder->steps.items[i]);

		row->stack = profile_add_stack(builder->frames.profile,
		                               (struct stack_row){ row->stack, frame });
	}
	return true;
}

void stack_builder_deinit(struct stack_builder *builder)
{
	frames_deinit(&builder->frames);
	kernel_deinit(&builder->kernel);
	vec_free(&builder->steps);
}
