/* Two searches of the control flow give a rule. One runs from the address to a return, and sees how
 * the frame is taken down. If there is no return, the other runs from the function's start to the
 * address, and sees how it was built.
 *
 * The danger to both is a call that never returns, for unrelated code follows it. So paths with
 * fewer calls go first, a path ends where it would fall into another function, and its calls must
 * fit the frame that it claims: x86-64 calls with a stack aligned to 16 bytes, and a function is
 * entered 8 bytes off that. On arm64 such a path has lost the link register. */
#include "unwind/bare_code.h"

#include "unwind/symbolic_frame.h"

#define MAX_STEPS 1500
#define STEPS_TO_CONFIRM 64 /* spent after an answer, on paths that might contradict it */
#define MAX_PENDING 48
#define VISIT_SLOTS 2048 /* more than MAX_STEPS */
#define MAX_START_DISTANCE 8192
#define MAX_STARTS_TRIED 3
#define CALL_ALIGNMENT 16
#define MAX_CALL_BYTES 8
#define NO_DEPTH INT16_MIN

struct path {
	uint64_t vaddr;
	struct symbolic_frame frame;
	uint16_t calls;
	uint16_t call_alignments; /* a bit for each stack offset, modulo 16, that a call had */
	bool is_after_call;       /* with only padding since */
	bool has_rule;            /* it has passed the goal, and looks for proof */
	struct unwind_rule rule;
};

struct visit {
	uint32_t position; /* in the copy, plus one */
	int16_t depth;
	uint16_t calls;
};

struct search {
	const struct bare_code *code;
	const struct instruction_set *set;
	struct vaddr_range function;
	uint64_t goal; /* 0 in the search for a return */
	bool is_return;
	bool is_start_called;
	int steps_left;       /* in the current call of search_from */
	uint32_t steps_taken; /* in all of them */
	bool has_answer;
	bool is_contradicted;
	struct unwind_rule answer;
	unsigned pending_count;
	struct path pending[MAX_PENDING];
	struct visit visits[VISIT_SLOTS];
};

static bool contains(struct vaddr_range range, uint64_t vaddr)
{
	return vaddr >= range.start && vaddr < range.end;
}

static void postpone(struct search *search, const struct path *path)
{
	if (search->pending_count < MAX_PENDING)
		search->pending[search->pending_count++] = *path;
}

static struct path take_fewest_calls(struct search *search)
{
	unsigned best = 0;

	for (unsigned i = 1; i < search->pending_count; i++)
		if (search->pending[i].calls <= search->pending[best].calls)
			best = i;

	struct path path = search->pending[best];

	search->pending[best] = search->pending[--search->pending_count];
	return path;
}

/* False if a path was here before. If that one had another stack pointer, the stack grows in a loop
 * or on one side of a branch, and no waiting path can trust its own. */
static bool visit(struct search *search, const struct path *path, struct cursor text)
{
	struct symbolic_value stack = path->frame.registers[TRACKED_STACK];
	struct visit now = {
		.position = (text.at - search->code->bytes.bytes + 1) * 2 + path->has_rule,
		.depth = (int16_t)(is_stack_address(stack) ? stack.offset / 8 : NO_DEPTH),
		.calls = path->calls,
	};
	unsigned slot = (now.position * 0x9e3779b1U >> 16) % VISIT_SLOTS;

	while (search->visits[slot].position && search->visits[slot].position != now.position)
		slot = (slot + 1) % VISIT_SLOTS;

	struct visit *before = &search->visits[slot];

	if (!before->position) {
		*before = now;
		return true;
	}
	if (before->calls == now.calls && before->depth != now.depth && before->depth != NO_DEPTH &&
	    now.depth != NO_DEPTH)
		for (unsigned i = 0; i < search->pending_count; i++)
			search->pending[i].frame.registers[TRACKED_STACK].origin = UNTRACKED;
	return false;
}

static void propose(struct search *search, const struct unwind_rule *rule)
{
	struct unwind_rule *answer = &search->answer;

	if (!search->has_answer) {
		search->has_answer = true;
		*answer = *rule;
		if (search->steps_left > STEPS_TO_CONFIRM)
			search->steps_left = STEPS_TO_CONFIRM;
	} else if (answer->cfa_register == rule->cfa_register) {
		search->is_contradicted |= answer->cfa_offset != rule->cfa_offset;
	}
}

/* `cfa_offset` counts from the stack pointer at the path's beginning. */
static bool calls_are_aligned(const struct path *path, int32_t cfa_offset)
{
	return !(path->call_alignments & ~(1U << (uint32_t)cfa_offset % CALL_ALIGNMENT));
}

static void reach_return(struct search *search, const struct path *path)
{
	struct unwind_rule rule;

	if (!symbolic_frame_rule_before(&path->frame, search->set, &rule))
		return;

	bool is_by_stack = rule.cfa_register == search->set->dwarf_numbers[TRACKED_STACK];

	if (is_by_stack && !calls_are_aligned(path, rule.cfa_offset))
		return;
	if (!search->goal)
		propose(search, &rule);
	else if (path->has_rule && is_by_stack && rule.cfa_offset == search->set->pushed_by_call)
		propose(search, &path->rule);
}

/* Whether the calls so far show that the path began at a function's start and is still inside. */
static bool calls_prove_start(const struct search *search, const struct path *path)
{
	struct unwind_rule rule;

	return symbolic_frame_rule_after(&path->frame, search->set, &rule) &&
	       path->call_alignments && calls_are_aligned(path, search->set->pushed_by_call);
}

/* Returns whether the path has to go on, to a call or a return that proves its rule. */
static bool reach_goal(struct search *search, struct path *path)
{
	bool cannot_have_strayed = search->function.end || path->calls == search->is_return;

	if (!symbolic_frame_rule_after(&path->frame, search->set, &path->rule))
		return false;
	if ((search->is_start_called && cannot_have_strayed) ||
	    (search->is_return && calls_prove_start(search, path))) {
		propose(search, &path->rule);
		return false;
	}
	path->has_rule = true;
	return !search->is_return;
}

static void pass_call(struct search *search, struct path *path)
{
	struct symbolic_value stack = path->frame.registers[TRACKED_STACK];

	if (is_stack_address(stack))
		path->call_alignments |= 1U << (uint32_t)stack.offset % CALL_ALIGNMENT;
	path->calls++;
	path->is_after_call = true;
	if (!path->has_rule)
		postpone(search, path);
	else if (calls_prove_start(search, path))
		propose(search, &path->rule);
}

static bool is_tail_call(const struct search *search, uint64_t target)
{
	struct cursor text = bare_text_at(search->code, target);

	if (!text.left)
		return !search->code->is_partial;
	return bare_text_marks(search->code, text) & START_CALLED;
}

/* Returns whether the path goes on. */
static bool jump(struct search *search, struct path *path, uint64_t target)
{
	if (is_tail_call(search, target)) {
		reach_return(search, path);
		return false;
	}
	path->vaddr = target;
	return true;
}

/* A loop is followed first, to learn whether it moves the stack pointer. */
static bool branch(struct search *search, struct path *path, uint64_t target)
{
	uint64_t next = path->vaddr;
	bool is_backward = target < next;

	if (is_backward) {
		postpone(search, path);
		return jump(search, path, target);
	}
	if (jump(search, path, target))
		postpone(search, path);
	path->vaddr = next;
	return true;
}

static bool falls_out_of_function(const struct search *search, const struct path *path,
                                  struct cursor text)
{
	return path->is_after_call &&
	       (path->vaddr == search->function.end || bare_text_marks(search->code, text));
}

/* Only another function's prologue would save a link register that a call has overwritten. */
static bool saves_lost_link(const struct path *path, const struct instruction *instruction)
{
	for (unsigned i = 0; i < instruction->effect_count; i++)
		if (instruction->effects[i].kind == EFFECT_STORE &&
		    instruction->effects[i].reg == TRACKED_LINK)
			return path->calls &&
			       path->frame.registers[TRACKED_LINK].origin == UNTRACKED;
	return false;
}

/* Runs one instruction. Returns whether the path goes on. */
static bool step(struct search *search, struct path *path)
{
	struct cursor text = bare_text_at(search->code, path->vaddr);
	bool is_goal = search->goal && path->vaddr == search->goal && !path->has_rule;
	struct instruction instruction;

	search->steps_taken++;
	if (is_goal && search->is_return && path->is_after_call)
		return reach_goal(search, path);
	if (!text.left || falls_out_of_function(search, path, text))
		return false;
	if (is_goal && !search->is_return && !reach_goal(search, path))
		return false;
	if (!visit(search, path, text))
		return false;
	search->set->decode(text, path->vaddr, &instruction);
	if (saves_lost_link(path, &instruction))
		return false;
	symbolic_frame_run(&path->frame, &instruction);
	path->vaddr += instruction.length;
	path->is_after_call &= instruction.is_padding;
	switch (instruction.flow) {
	case FLOW_NEXT:
		return true;
	case FLOW_BRANCH:
		return branch(search, path, instruction.target);
	case FLOW_JUMP:
		return jump(search, path, instruction.target);
	case FLOW_CALL:
		pass_call(search, path);
		return false;
	case FLOW_COMPUTED:
		/* With the frame gone again, this is as good as a return. */
		if (search->goal && (search->is_start_called || path->calls))
			reach_return(search, path);
		return false;
	case FLOW_RETURN:
		reach_return(search, path);
		return false;
	default:
		return false;
	}
}

static bool search_from(struct search *search, uint64_t vaddr)
{
	struct path path = { .vaddr = vaddr };

	memset(search->visits, 0, sizeof(search->visits));
	search->steps_left = MAX_STEPS;
	search->pending_count = 0;
	symbolic_frame_init(&path.frame);
	if (search->is_return && !search->goal) {
		symbolic_frame_run(&path.frame, &(struct instruction){ .flow = FLOW_CALL });
		pass_call(search, &path);
	} else {
		postpone(search, &path);
	}
	while (search->pending_count && search->steps_left > 0) {
		path = take_fewest_calls(search);
		while (search->steps_left-- > 0 && step(search, &path))
			continue;
	}
	return search->has_answer;
}

static bool search_from_start(struct search *search, uint64_t vaddr)
{
	uint64_t start = vaddr - search->is_return;
	int tries = 0;

	search->goal = vaddr;
	if (search->function.end)
		start = search->function.start;
	for (int i = 0; i < MAX_START_DISTANCE && tries < MAX_STARTS_TRIED; i++, start--) {
		struct cursor text = bare_text_at(search->code, start);
		unsigned marks = bare_text_marks(search->code, text);

		search->steps_taken++;
		if (!text.left)
			break;
		if (!marks && !search->function.end)
			continue;
		/* A symbol alone proves no start: the cold part of a function has one too. */
		search->is_start_called = marks & START_CALLED;
		if (search_from(search, start) || search->is_start_called || search->function.end)
			break;
		tries++;
	}
	return search->has_answer;
}

static bool matches(const struct idiom *idiom, struct cursor text)
{
	if (text.left < idiom->length)
		return false;
	for (unsigned i = 0; i < idiom->length; i++)
		if (cur_u8(&text) != (uint8_t)idiom->bytes[i] && idiom->bytes[i] != '?')
			return false;
	return true;
}

static const struct idiom *find_idiom(const struct bare_code *code, uint64_t vaddr)
{
	for (const struct idiom *idiom = code->instruction_set->idioms; idiom->bytes; idiom++)
		for (unsigned offset = idiom->first; offset <= idiom->last; offset++)
			if (matches(idiom, bare_text_at(code, vaddr - offset)))
				return idiom;
	return NULL;
}

static bool find_special_rule(const struct bare_code *code, uint64_t vaddr, bool is_return,
                              struct unwind_rule *ret)
{
	static const struct idiom outermost = { .kind = IDIOM_OUTERMOST };
	const struct instruction_set *set = code->instruction_set;
	const struct idiom *idiom = contains(code->entry_code, vaddr - is_return)
	                                    ? &outermost
	                                    : find_idiom(code, vaddr);

	/* A stub makes no call: this one is the last instruction of the code before it. */
	if (!idiom || (idiom->kind == IDIOM_STUB && is_return))
		return false;
	*ret = (struct unwind_rule){ .cfa_register = set->dwarf_numbers[TRACKED_STACK],
		                     .cfa_offset = idiom->cfa_offset };
	if (idiom->kind == IDIOM_SIGRETURN) {
		ret->flags = RULE_SIGRETURN;
	} else if (idiom->kind == IDIOM_OUTERMOST) {
		ret->how[SLOT_RETURN] = SAVED_UNDEFINED;
	} else if (set->pushed_by_call) {
		ret->how[SLOT_RETURN] = SAVED_AT_CFA;
		ret->value[SLOT_RETURN] = -set->pushed_by_call;
	}
	return true;
}

bool bare_code_find_rule(const struct bare_code *code, uint64_t vaddr, bool is_return,
                         struct vaddr_range function, uint32_t *steps, struct unwind_rule *ret)
{
	struct search search; /* its arrays are large, and search_from prepares them */

	if (!code->pieces.len || !vaddr)
		return false;
	if (find_special_rule(code, vaddr, is_return, ret))
		return true;
	if (!bare_text_at(code, vaddr - is_return).left)
		return false;
	memset(&search, 0, offsetof(struct search, pending));
	search.code = code;
	search.set = code->instruction_set;
	search.is_return = is_return;
	if (contains(function, vaddr - is_return))
		search.function = function;
	if (!search_from(&search, vaddr))
		search_from_start(&search, vaddr);
	*steps += search.steps_taken;
	if (!search.has_answer)
		return false;
	*ret = search.answer;
	return !search.is_contradicted;
}

/* Instructions cannot be decoded backwards, so this tries every length. */
bool bare_code_may_follow_call(const struct bare_code *code, uint64_t vaddr)
{
	struct instruction instruction;

	for (uint64_t start = vaddr - 1; vaddr - start <= MAX_CALL_BYTES; start--) {
		struct cursor text = bare_text_at(code, start);

		if (!text.left)
			break;
		code->instruction_set->decode(text, start, &instruction);
		if (instruction.flow == FLOW_CALL && start + instruction.length == vaddr)
			return true;
	}
	return false;
}

bool bare_code_may_start_function(const struct bare_code *code, uint64_t vaddr)
{
	return bare_text_marks(code, bare_text_at(code, vaddr)) && !find_idiom(code, vaddr);
}
