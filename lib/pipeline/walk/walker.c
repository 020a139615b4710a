#include "pipeline/walk/walker.h"

#include "base/alloc.h"
#include "base/hash.h"
#include "base/number.h"

#define RULE_SLOTS (HUGE_BLOCK_BYTES / sizeof(struct rule_slot))
#define PREFETCHED_STACK_BYTES 2048
#define LARGEST_ADDRESS_SIZE 52

struct rule_slot {
	uint64_t serial;
	uint64_t key;
	struct code_info code;
	uint64_t charged_in; /* the last walk that paid for finding it */
} __attribute__((aligned(CACHE_LINE_BYTES)));

_Static_assert(sizeof(struct rule_slot) == CACHE_LINE_BYTES, "a look-up reads one cache line");

struct walk {
	struct walker *walker;
	const struct address_space *space;
	const struct mapping *mapping; /* the last frame's */
	struct walk_result result;
	const struct walk_input *input;
	struct vm_needs needs;
};

/* A walk pays for each rule that it uses once, cached or not, so the cache changes no result. */
static inline void find_rule(struct walker *walker, const struct image *image, uint64_t off,
                             bool is_return, struct code_info *ret)
{
	if (!walker->rules)
		walker->rules = alloc_huge_block();

	uint64_t key = off << 1 | is_return;
	struct rule_slot *slot = &walker->rules[hash_mix(image->serial << 40, key) % RULE_SLOTS];

	if (slot->serial != image->serial || slot->key != key)
		*slot = (struct rule_slot){ image->serial, key,
			                    image_find_code(&image->tables, off, is_return), 0 };
	*ret = slot->code;
	if (slot->charged_in == walker->walks)
		ret->steps = 0;
	slot->charged_in = walker->walks;
}

/* Returns whether the code is a VM's. */
static bool ask_vm(struct walk *walk, struct walk_frame *frame, struct code_info *code)
{
	const struct walk_input *input = walk->input;
	struct vm_process *process = runtimes_vm(&walk->walker->runtimes, walk->space,
	                                         walk->mapping, frame->pc, &walk->needs);

	walk->result.may_have_vm = true;
	if (!process || !vm_process_is_open(process))
		return false;

	struct vm_walk known = { input, walk->space->time,
		                 !frame->is_return && frame->sp == input->stack.start,
		                 walk->mapping->file->kind == IMAGE_ANONYMOUS };

	process->vm.facts.may_guess =
		walk->walker->may_wait && process->reading.state != PENDING_FAILED;
	call_sites_step(&process->sites, &process->vm, &known, frame, code);
	return true;
}

static void find_code(void *context, struct walk_frame *frame, struct code_info *ret)
{
	struct walk *walk = context;
	const struct mapping *mapping = maps_find_near(walk->space->maps, walk->mapping, frame->pc);

	walk->mapping = mapping;
	*ret = (struct code_info){ .kind = CODE_NONE };
	if (!mapping)
		return;

	struct mapped_file *file = mapping->file;
	const struct image *image = file_image(file);

	ret->kind = file->kind == IMAGE_FILE ? CODE_UNREADABLE : CODE_NO_RULE;
	if (image)
		find_rule(walk->walker, image, mapping_off(mapping, frame->pc), frame->is_return,
		          ret);
	else if (file->kind != IMAGE_ANONYMOUS)
		walk->result.missing = file;
	if (may_hold_vm(file, image) && ask_vm(walk, frame, ret) && ret->framing)
		return;
	if (ret->kind == CODE_NO_RULE && ret->framing == FRAMING_UNKNOWN)
		ret->framing = runtimes_framing(&walk->walker->runtimes, walk->space->maps, file);
}

static bool is_code(void *context, uint64_t address)
{
	const struct walk *walk = context;

	return maps_find_near(walk->space->maps, walk->mapping, address);
}

static bool starts_stack(struct walk *walk, uint64_t pc)
{
	struct mapped_file *file = walk->mapping->file;
	const struct image *image = file_image(file);

	if (!image && file->kind != IMAGE_ANONYMOUS)
		walk->result.missing = file;
	return image && image_starts_stack(&image->tables, mapping_off(walk->mapping, pc));
}

/* A return address outside all code shows that the register held no frame pointer. Where a fiber
 * begins, the chain goes on into the stack that its maker had at the time. */
static void follow_user_chain(struct walk *walk, struct cursor chain)
{
	for (bool is_first = true; chain.left; is_first = false) {
		struct walk_frame frame = walk_frame_at(cur_u64(&chain), is_first);

		walk->mapping = maps_find_near(walk->space->maps, walk->mapping, frame.pc);
		if (!walk->mapping && !is_first)
			return;
		if (!is_first && starts_stack(walk, frame.pc)) {
			vec_push(&walk->walker->frames, walk_frame_at(frame.pc + 1, true));
			return;
		}
		vec_push(&walk->walker->frames, frame);
	}
}

/* The LBR drops its oldest calls when it is full, does not get them back when the stack shrinks,
 * and lacks those from before the recording. So only the outermost frame can prove a stack whole.
 */
static enum walk_end judge_lbr_chain(struct walk *walk)
{
	const frame_list *frames = &walk->walker->frames;
	struct walk_frame last = frames->items[frames->len - 1];
	const struct mapping *mapping = maps_find(walk->space->maps, last.pc);
	struct code_info code;

	if (!mapping || mapping->file->kind == IMAGE_ANONYMOUS)
		return WALK_TOO_DEEP;

	const struct image *image = file_image(mapping->file);

	if (!image) {
		walk->result.missing = mapping->file;
		return WALK_IMAGE_MISSING;
	}
	find_rule(walk->walker, image, mapping_off(mapping, last.pc), last.is_return, &code);
	return code_is_outermost(&code) ? WALK_COMPLETE : WALK_TOO_DEEP;
}

/* A signature begins where the kernel's addresses end, which depends on how it was built. All code
 * lies below that, so the least size that holds the process's code will do. */
uint64_t walker_signature_bits(const struct maps *maps)
{
	static const uint8_t address_sizes[] = { 36, 39, 42, 47, 48 };

	for (size_t i = 0; i < COUNT_OF(address_sizes); i++) {
		if (!maps_first_ending_after(maps, UINT64_C(1) << address_sizes[i]))
			return UINT64_MAX << address_sizes[i];
	}
	return UINT64_MAX << LARGEST_ADDRESS_SIZE;
}

/* /proc tells neither the frame pointer nor the link register. */
static bool may_lack_register(const frame_list *frames, size_t first, enum walk_end end)
{
	bool lacks_link =
		UNWIND_NATIVE->saved[SLOT_RETURN] != NO_REGISTER && frames->len == first + 1;

	return (end == WALK_NO_PROGRESS || end == WALK_NO_RULE || end == WALK_JVM_UNFRAMED ||
	        end == WALK_OUT_OF_REACH) &&
	       (lacks_link || !frames->items[frames->len - 1].fp);
}

static enum walk_end unwind_copy(struct walk *walk, const struct sample_event *sample)
{
	const struct unwind_arch *arch = UNWIND_NATIVE;
	struct walk_input input = {
		.arch = arch,
		.registers = *sample->registers,
		.stack = { sample->registers->values[arch->sp], sample->user_stack },
		.is_copy_short = sample->is_copy_short,
		.signature_bits =
			arch->signs_returns ? walker_signature_bits(walk->space->maps) : 0,
		.chain = sample->user_chain,
		.find_code = find_code,
		.is_code = is_code,
		.context = walk,
	};

	/* Threads that the kernel runs for a process, such as io_uring's, have zeroed registers. */
	if (!input.registers.values[arch->pc] && sample->in_kernel)
		return WALK_COMPLETE;
	/* Another CPU wrote the copy, and each step of the walk would wait for its next line. */
	prefetch_bytes(sample->user_stack.at,
	               min_u64(sample->user_stack.left, PREFETCHED_STACK_BYTES));

	walk->input = &input;

	enum walk_end end = unwind_walk(&input, &walk->walker->frames);

	walk->input = NULL;
	if (sample->is_from_proc &&
	    (!sample->user_stack.left ||
	     may_lack_register(&walk->walker->frames, walk->result.trace.kernel_depth, end)))
		return WALK_NEEDS_STOP;

	bool needs_copy = end == WALK_COPY_EXHAUSTED || end == WALK_OUT_OF_REACH ||
	                  end == WALK_NO_RULE || end == WALK_JVM_UNFRAMED;

	return needs_copy && !sample->user_stack.left ? WALK_NO_COPY : end;
}

/* Without a user chain, only the stack of a kernel thread is whole. Those have no maps. */
static bool lacks_user_part(const struct walk *walk, const struct sample_event *sample)
{
	return sample->has_user_part || sample->chain_cookie ||
	       (sample->is_user_chain_withheld && maps_first_ending_after(walk->space->maps, 0));
}

static enum walk_end walk_user_part(struct walk *walk, const struct sample_event *sample)
{
	if (!sample->has_stack)
		return WALK_NOT_TRIED;
	if (walk->space->is_in_exec)
		return WALK_NO_COPY;
	if (sample->registers)
		return unwind_copy(walk, sample);
	if (!sample->user_chain.left)
		return lacks_user_part(walk, sample) ? WALK_NO_COPY : WALK_COMPLETE;
	follow_user_chain(walk, sample->user_chain);
	return sample->is_chain_from_lbr ? judge_lbr_chain(walk) : WALK_FRAME_POINTERS;
}

struct walk_result walker_walk(struct walker *walker, const struct sample_event *sample,
                               const struct address_space *space)
{
	struct walk walk = { .walker = walker, .space = space };
	struct trace *trace = &walk.result.trace;
	frame_list *frames = &walker->frames;

	walker->walks++;
	frames->len = 0;
	for (struct cursor chain = sample->kernel_chain; chain.left;)
		vec_push(frames, walk_frame_at(cur_u64(&chain), !frames->len));
	if (!frames->len && sample->in_kernel)
		vec_push(frames, walk_frame_at(sample->pc, true));
	trace->kernel_depth = frames->len;
	trace->end = walk_user_part(&walk, sample);
	if (!frames->len)
		vec_push(frames, walk_frame_at(sample->pc, true));
	trace->frames = frames->items;
	trace->depth = frames->len;
	walk.result.vm = walk.needs.process;
	walk.result.missing = walk.needs.missing ? walk.needs.missing : walk.result.missing;
	return walk.result;
}

void walker_deinit(struct walker *walker)
{
	free_huge_block(walker->rules);
	vec_free(&walker->frames);
}
