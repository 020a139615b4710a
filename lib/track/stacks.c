#include "track/stacks.h"

#include "base/number.h"
#include "event/abi.h"
#include "track/jit.h"

#define PREFETCHED_STACK_BYTES 2048
#define FRAMES_BETWEEN_CLOCK_READS 16

struct walk_context {
	struct stack_builder *builder;
	const struct address_space *space;
	const struct mapping *last; /* most callers are in the same file */
	struct mapped_file *awaited;
	struct walk_meter meter;
};

/* The addresses that follow one context marker in the kernel's chain. */
static struct cursor chain_part(struct cursor chain, uint64_t marker)
{
	size_t len = 0;

	while (chain.left && cur_u64(&chain) != marker)
		continue;
	for (struct cursor rest = chain; rest.left && cur_u64(&rest) < PERF_CONTEXT_MAX;)
		len += sizeof(uint64_t);
	return cur_slice(&chain, len);
}

static void fetch_tables(struct walk_context *context, struct mapped_file *file)
{
	const struct stack_builder *builder = context->builder;
	const struct address_space *space = context->space;

	if (file->kind != IMAGE_FILE || file_image(file))
		return;

	struct witnesses witnesses = tasks_witnesses(builder->tasks, space->pid, space->mnt_inode,
	                                             builder->files->home->mnt_inode);

	if (!witnesses.relative_pid)
		witnesses.relative_pid = space->relative_pid;
	file_fetch(file, &witnesses);
	if (file_is_pending(file))
		context->awaited = file;
}

static const struct mapping *find_mapping(const struct maps *maps, const struct mapping *last,
                                          uint64_t pc)
{
	return last && pc >= last->start_pc && pc < last->end_pc ? last : maps_find(maps, pc);
}

static const struct mapping *visit(struct walk_context *context, uint64_t pc)
{
	context->last = find_mapping(context->space->maps, context->last, pc);
	if (context->last)
		fetch_tables(context, context->last->file);
	return context->last;
}

static struct code_info find_code(void *untyped, struct walk_frame frame)
{
	struct walk_context *context = untyped;
	const struct mapping *mapping = visit(context, frame.pc);

	if ((context->builder->walked.len + 1) % FRAMES_BETWEEN_CLOCK_READS == 0)
		walk_meter_check(&context->meter);
	if (mapping && context->meter.has_run_out)
		return (struct code_info){ .kind = CODE_UNREADABLE };
	frames_prefetch(&context->builder->frames, mapping, frame.pc);
	return rules_find(&context->builder->rules, mapping, frame);
}

static void follow_kernel_chain(frame_list *walked, struct cursor chain)
{
	for (bool is_first = true; chain.left; is_first = false)
		vec_push(walked, walk_frame_at(cur_u64(&chain), is_first));
}

/* A return address outside all code shows that the register held no frame pointer. */
static void follow_user_chain(struct walk_context *context, struct cursor chain)
{
	for (bool is_first = true; chain.left; is_first = false) {
		struct walk_frame frame = walk_frame_at(cur_u64(&chain), is_first);

		if (!visit(context, frame.pc) && !is_first)
			return;
		vec_push(&context->builder->walked, frame);
	}
}

static enum walk_end unwind_copy(struct walk_context *context, const struct sample_event *sample,
                                 struct cursor chain)
{
	const struct unwind_arch *arch = UNWIND_NATIVE;
	struct walk_input input = {
		.arch = arch,
		.registers = arch->read_sampled(sample->user_regs),
		.stack.bytes = sample->user_stack,
		.chain = chain,
		.find_code = find_code,
		.context = context,
	};

	/* Threads that the kernel runs for a process, such as io_uring's, have zeroed registers. */
	if (!input.registers.values[arch->pc] && sample->in_kernel)
		return WALK_COMPLETE;
	input.stack.start = input.registers.values[arch->sp];
	/* Another CPU wrote the copy, and each step of the walk would wait for its next line. */
	for (size_t at = 0; at < min_u64(sample->user_stack.left, PREFETCHED_STACK_BYTES);
	     at += CACHE_LINE_BYTES)
		__builtin_prefetch(sample->user_stack.at + at);
	if (!context->space->is_on_host)
		context->meter =
			walk_meter_start(&context->builder->times, context->space->mnt_inode);

	enum walk_end end = unwind_walk(&input, &context->builder->walked);

	walk_meter_stop(&context->meter);
	if (context->meter.has_run_out)
		return WALK_TOO_SLOW;
	return end == WALK_COPY_EXHAUSTED && !sample->user_stack.left ? WALK_NO_COPY : end;
}

static enum walk_end walk_user_part(struct walk_context *context, const struct sample_event *sample)
{
	struct cursor chain = chain_part(sample->callchain, PERF_CONTEXT_USER);

	if (!sample->callchain.left)
		return WALK_NOT_TRIED;
	if (context->space->is_in_exec)
		return WALK_NO_COPY;
	if (sample->regs_abi == PERF_SAMPLE_REGS_ABI_64)
		return unwind_copy(context, sample, chain);
	if (!chain.left)
		return sample->regs_abi ? WALK_NO_COPY : WALK_COMPLETE;
	follow_user_chain(context, chain);
	return WALK_FRAME_POINTERS;
}

struct mapped_file *stack_walk(struct stack_builder *builder, const struct sample_event *sample,
                               const struct address_space *space, struct trace *ret)
{
	struct walk_context context = { .builder = builder, .space = space };
	frame_list *walked = &builder->walked;

	walked->len = 0;
	follow_kernel_chain(walked, chain_part(sample->callchain, PERF_CONTEXT_KERNEL));
	if (!walked->len && sample->in_kernel)
		vec_push(walked, walk_frame_at(sample->pc, true));
	ret->kernel_depth = walked->len;
	ret->end = walk_user_part(&context, sample);
	if (!walked->len) {
		visit(&context, sample->pc);
		vec_push(walked, walk_frame_at(sample->pc, true));
	}
	ret->frames = walked->items;
	ret->depth = walked->len;
	return context.awaited;
}

struct mapped_file *stack_fetch(struct stack_builder *builder, const struct trace *trace,
                                const struct address_space *space)
{
	struct walk_context context = { .builder = builder, .space = space };

	for (size_t i = 0; i < trace->depth; i++)
		visit(&context, trace->frames[i].pc);
	return context.awaited;
}

bool stack_can_be_named(struct stack_builder *builder, const struct trace *trace, uint64_t time)
{
	for (size_t i = 0; i < trace->kernel_depth; i++) {
		if (!kernel_fetch(&builder->kernel, builder->files->images.loader,
		                  trace->frames[i].pc, time))
			return false;
	}
	return true;
}

static row_id add_user_frame(struct stack_builder *builder, const struct address_space *space,
                             const struct mapping *mapping, struct walk_frame frame)
{
	if (!mapping && space->is_denied)
		return frames_add_denied(&builder->frames);

	row_id named =
		jits_add_frame(builder->jits, builder->frames.profile, space, mapping, frame);

	return named ? named
	             : frames_add_user(&builder->frames, mapping, frame.pc, frame.is_return);
}

/* Leaves only the frames that the trace shares. */
static struct recent_stack *recall(struct stack_builder *builder, const struct trace *trace,
                                   const struct maps *maps)
{
	uint64_t history = maps ? maps->history : 0;
	struct recent_stack *recent = &builder->recent[history % RECENT_STACKS];
	size_t limit = recent->maps_history == history
	                       ? min_u64(recent->frames.len, trace->depth - trace->kernel_depth)
	                       : 0;
	size_t shared = 0;

	for (; shared < limit; shared++) {
		const struct walk_frame *known = &recent->frames.items[shared].frame;
		const struct walk_frame *frame = &trace->frames[trace->depth - 1 - shared];

		if (known->pc != frame->pc || known->is_return != frame->is_return)
			break;
	}
	recent->maps_history = history;
	recent->frames.len = shared;
	return recent;
}

row_id stack_add(struct stack_builder *builder, const struct trace *trace,
                 const struct address_space *space)
{
	const struct mapping *mapping = NULL;
	struct recent_stack *recent = recall(builder, trace, space->maps);
	size_t known = recent->frames.len;
	struct stack_row stack = { .parent = known ? recent->frames.items[known - 1].stack : 0 };
	bool is_lasting = true;

	for (size_t i = trace->depth - known; i-- > 0;) {
		struct walk_frame frame = trace->frames[i];

		if (i < trace->kernel_depth) {
			stack.frame = frames_add_kernel(&builder->frames, &builder->kernel,
			                                frame.pc, frame.is_return, space->time);
		} else {
			mapping = find_mapping(space->maps, mapping, frame.pc);
			stack.frame = add_user_frame(builder, space, mapping, frame);
		}
		stack.parent = profile_add_stack(builder->frames.profile, stack);
		/* Any other name can change with time. */
		is_lasting &= i >= trace->kernel_depth && mapping && file_image(mapping->file) &&
		              !jit_may_own(mapping);
		if (is_lasting)
			vec_push(&recent->frames, (struct recent_frame){ frame, stack.parent });
	}
	return stack.parent;
}

void stack_builder_enter(struct stack_builder *builder, struct profile *profile)
{
	frames_deinit(&builder->frames);
	frames_init(&builder->frames, profile);
	for (size_t i = 0; i < RECENT_STACKS; i++)
		builder->recent[i].frames.len = 0;
}

void stack_builder_deinit(struct stack_builder *builder)
{
	for (size_t i = 0; i < RECENT_STACKS; i++)
		vec_free(&builder->recent[i].frames);
	frames_deinit(&builder->frames);
	rules_deinit(&builder->rules);
	walk_times_deinit(&builder->times);
	kernel_deinit(&builder->kernel);
	vec_free(&builder->walked);
}
