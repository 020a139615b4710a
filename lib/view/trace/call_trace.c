/* A branch has no stack pointer, so counting calls and returns would drift at the first longjmp.
 * Instead every branch is checked against the stack: by its function, or by its return address. */
#include "view/trace/call_trace.h"

#include "view/branches.h"

#define MAX_CALL_BYTES 15
/* How far down the stack a branch is checked. It bounds the work for one branch. */
#define MAX_SEARCHED 4096

typedef bool (*match_fn)(const struct profile *profile, const struct activation *activation,
                         row_id target);

static bool in_same_function(const struct profile *profile, row_id a, row_id b)
{
	const struct frame_row *first = profile_frame(profile, a);
	const struct frame_row *second = profile_frame(profile, b);

	return first->image == second->image && first->function == second->function;
}

static bool returns_to(const struct profile *profile, const struct activation *activation,
                       row_id target)
{
	const struct frame_row *site = profile_frame(profile, activation->call_site);
	const struct frame_row *to = profile_frame(profile, target);

	return activation->call_site && site->image == to->image && to->off > site->off &&
	       to->off - site->off <= MAX_CALL_BYTES;
}

static bool runs(const struct profile *profile, const struct activation *activation, row_id target)
{
	return profile_frame(profile, target)->function &&
	       in_same_function(profile, activation->frame, target);
}

/* The height of the innermost activation that matches, counting from 1; or 0. */
static size_t find(const struct call_trace *trace, const struct profile *profile, match_fn matches,
                   row_id target)
{
	size_t len = trace->stack.len;

	for (size_t height = len; height && len - height < MAX_SEARCHED; height--) {
		if (matches(profile, &trace->stack.items[height - 1], target))
			return height;
	}
	return 0;
}

static struct activation *top(struct call_trace *trace)
{
	return &trace->stack.items[trace->stack.len - 1];
}

static void add_line(struct call_trace *trace, row_id frame, enum arrival arrival)
{
	trace->lines[trace->line_count++] =
		(struct trace_line){ frame, trace->stack.len - 1, arrival };
}

static void enter(struct call_trace *trace, row_id frame, row_id call_site, enum arrival arrival)
{
	vec_push(&trace->stack, (struct activation){ .frame = frame, .call_site = call_site });
	add_line(trace, frame, arrival);
}

static bool unwind_to(struct call_trace *trace, const struct profile *profile, row_id target)
{
	size_t height = find(trace, profile, runs, target);

	if (!height)
		return false;
	trace->stack.len = height;
	add_line(trace, target, ARRIVAL_UNWOUND);
	return true;
}

static void follow_return(struct call_trace *trace, const struct profile *profile, row_id target)
{
	size_t height = find(trace, profile, returns_to, target);

	if (height) {
		trace->stack.len = height - 1;
		top(trace)->frame = target;
	} else if (!top(trace)->call_site) {
		/* A handler returns to a stub, whose system call resumes what was interrupted. */
		trace->stack.len--;
	} else if (!unwind_to(trace, profile, target)) {
		trace->stack.len = 0;
	}
}

/* The function is replaced, so that an endless chain of tail calls stays at one depth. */
static void follow_far_jump(struct call_trace *trace, const struct profile *profile, row_id target,
                            bool is_tail_call)
{
	struct activation *current = top(trace);
	/* As from a function's cold part, which must not pass for a longjmp in a recursion. */
	bool comes_back = in_same_function(profile, current->previous, target);

	if (is_tail_call)
		add_line(trace, target, ARRIVAL_TAIL_CALL);
	else if (!comes_back && unwind_to(trace, profile, target))
		return;
	current->previous = current->frame;
	current->frame = target;
}

void call_trace_follow(struct call_trace *trace, const struct profile *profile,
                       const struct sample *branch)
{
	struct edge edge = edge_of(profile, branch);

	trace->line_count = 0;
	if (branch->follows_gap || !trace->stack.len) {
		trace->stack.len = 0;
		enter(trace, edge.from, 0, ARRIVAL_RUNNING);
	} else if (!in_same_function(profile, top(trace)->frame, edge.from)) {
		enter(trace, edge.from, 0, ARRIVAL_UNCALLED);
	}
	if (branch->branch == BRANCH_CALL)
		enter(trace, edge.to, edge.from, ARRIVAL_CALL);
	else if (branch->branch == BRANCH_RETURN)
		follow_return(trace, profile, edge.to);
	else if (!in_same_function(profile, edge.from, edge.to))
		follow_far_jump(trace, profile, edge.to, branch_enters_function(profile, branch));
}

void call_trace_deinit(struct call_trace *trace)
{
	vec_free(&trace->stack);
}
