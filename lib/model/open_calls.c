/* A place has a list of open calls, because calls can share one.
 *
 * - Some fibers take turns on one stack, which is copied out and in. The registers that a function
 *   must preserve tell their calls apart: they are the caller's mark.
 * - A goroutine's stack moves, so its place has only the low bits of the stack pointer, and deep
 *   recursion comes back to it. Its calls return in reverse order, unless a panic skips some.
 * - With the kernel's return probe, each tail call has a return of its own, the latest first.
 *
 * The kernel offers a hit to the probe of each CPU in turn. If the thread moves to another CPU
 * meanwhile, the hit is reported twice, or not at all. */
#include "model/open_calls.h"

#define MAX_CALLS_IN_PLACE 256
#define ANY_RETURN (SITE_RETURN | SITE_SHARED_RETURN)
#define ANY_JUMP (SITE_JUMP_TO_TARGET | SITE_JUMP_TO_ENTRY | SITE_JUMP_AWAY | SITE_RESTART)

struct open_call {
	uint64_t time;
	uint32_t owner;
	uint32_t stack_mark;
	uint32_t caller_mark;
	uint32_t jump;     /* the role of its last hit, if that was a jump */
	bool is_in_target; /* of a tail call */
	bool is_tail_call; /* of the call before it in the list, which returns with it */
	bool is_first;     /* its place had no open call */
	bool is_displaced; /* another call has begun at its place since */
	bool has_unseen_exits;
};

/* What the hits of one function have shown of a goroutine. */
struct goroutine {
	uint64_t panic_time;
	bool is_in_call; /* it has neither returned nor panicked since its last entry */
	bool has_recursed;
};

struct call_place {
	VEC(struct open_call) open; /* the oldest first */
	uint32_t function;
	bool is_reused;
	uint64_t entry_time;        /* the last */
	uint32_t cpu;               /* of the last entry or return */
	uint32_t returned_mark;     /* the stack mark of that hit, if it was a return */
	struct goroutine goroutine; /* in the place that stands for a whole one */
};

struct place_key {
	uint64_t process;
	uint32_t function;
	uint32_t stack_mark;
	uint64_t goroutine;
};

static struct call_place *place_of_key(struct open_calls *calls, struct place_key key)
{
	uint32_t at = row_set_add(&calls->keys, &key);

	if (at == calls->places.len)
		vec_push(&calls->places, (struct call_place){ .function = key.function });
	return &calls->places.items[at];
}

static struct call_place *place_of(struct open_calls *calls, const struct call_hit *hit)
{
	struct place_key key = { hit->process, hit->function, hit->marks.stack, 0 };

	if (hit->marks.roles & SITE_IN_GOROUTINE) {
		key.stack_mark %= GO_STACK_ALIGNMENT;
		key.goroutine = hit->marks.caller;
	}
	return place_of_key(calls, key);
}

static struct goroutine follow_goroutine(struct open_calls *calls, const struct call_hit *hit)
{
	/* No stack mark is 0. */
	struct place_key key = { hit->process, hit->function, 0, hit->marks.caller };
	struct goroutine *goroutine = &place_of_key(calls, key)->goroutine;

	if (hit->marks.roles & SITE_PANIC)
		goroutine->panic_time = hit->time;
	if (hit->marks.roles & SITE_ENTRY) {
		goroutine->has_recursed |= goroutine->is_in_call;
		goroutine->is_in_call = true;
	}
	if (hit->marks.roles & (SITE_PANIC | SITE_RESTART | ANY_RETURN))
		goroutine->is_in_call = false;
	return *goroutine;
}

static enum call_end end_without_return(const struct open_call *call, bool is_over)
{
	if (call->jump & (SITE_JUMP_AWAY | SITE_JUMP_TO_TARGET))
		return CALL_JUMPED_AWAY;
	if (!is_over && !call->is_displaced)
		return CALL_UNFINISHED;
	return call->has_unseen_exits ? CALL_UNSEEN_EXIT : CALL_UNWOUND;
}

/* Ends the call and those that it is a tail call of, and gives their number. */
static size_t end_call(struct open_calls *calls, struct call_place *place,
                       const struct open_call *last, enum call_end end, uint64_t time)
{
	const struct open_call *first = last;

	while (first > place->open.items && first->is_tail_call)
		first--;
	for (const struct open_call *call = first; calls->take && call <= last; call++)
		calls->take(calls->context,
		            &(struct ended_call){ end, place->function, call->owner,
		                                  (uint32_t)(place - calls->places.items),
		                                  call->time, time });

	size_t at = first - place->open.items;
	size_t count = last - first + 1;

	vec_splice(&place->open, at, count, 0);
	return count;
}

static void give_up(struct open_calls *calls, struct call_place *place,
                    const struct open_call *call)
{
	end_call(calls, place, call, end_without_return(call, true), 0);
}

static struct open_call *latest_call(const struct call_place *place)
{
	return place->open.len ? &place->open.items[place->open.len - 1] : NULL;
}

/* A hit without a caller's mark may be that of any later call at the place, also of one whose entry
 * has no probe. */
static struct open_call *find_call(const struct call_place *place, const struct call_hit *hit)
{
	for (size_t at = place->open.len; at-- > 0;) {
		struct open_call *call = &place->open.items[at];

		if (call->caller_mark == hit->marks.caller ||
		    (!hit->marks.caller && !call->is_displaced))
			return call;
	}
	return NULL;
}

/* Ends the earlier calls that a new one at their place proves, or suggests, to be over. A call
 * that is given up wrongly only goes untimed. */
static void make_room(struct open_calls *calls, struct call_place *place,
                      const struct call_hit *hit, uint64_t panic_time)
{
	struct open_call *same = find_call(place, hit);

	if (same && same->stack_mark == hit->marks.stack &&
	    !(hit->marks.roles & SITE_HAS_TRAMPOLINE)) {
		place->is_reused |= !same->jump;
		give_up(calls, place, same);
	}
	while (place->open.len && latest_call(place)->time < panic_time)
		give_up(calls, place, latest_call(place));
	if (place->open.len)
		latest_call(place)->is_displaced = true;
}

/* Calls that were left by exceptions pile up if each has another caller's mark. */
static void drop_oldest(struct open_calls *calls, struct call_place *place, bool is_nested)
{
	struct open_call *oldest = place->open.items;

	is_nested |= oldest[1].is_tail_call;
	oldest[1].is_tail_call = false;
	end_call(calls, place, oldest, is_nested ? CALL_TOO_DEEP : end_without_return(oldest, true),
	         0);
}

static void enter(struct open_calls *calls, struct call_place *place, const struct call_hit *hit,
                  uint64_t panic_time)
{
	struct open_call *earlier = find_call(place, hit);
	struct open_call call = { .time = hit->time,
		                  .owner = hit->owner,
		                  .stack_mark = hit->marks.stack,
		                  .caller_mark = hit->marks.caller,
		                  .is_first = !place->open.len,
		                  .has_unseen_exits = hit->marks.roles & SITE_HAS_UNSEEN_EXITS };

	place->cpu = hit->cpu;
	place->entry_time = hit->time;
	place->returned_mark = 0;
	if (earlier && earlier->jump == SITE_RESTART) {
		earlier->jump = 0;
		earlier->stack_mark = hit->marks.stack;
		return;
	}
	if (earlier && earlier->jump == SITE_JUMP_TO_ENTRY) {
		size_t at = earlier - place->open.items + 1;

		call.is_tail_call = true;
		call.is_first = earlier->is_first;
		vec_splice(&place->open, at, 0, 1);
		place->open.items[at] = call;
	} else {
		make_room(calls, place, hit, panic_time);
		vec_push(&place->open, call);
	}
	if (place->open.len > MAX_CALLS_IN_PLACE)
		drop_oldest(calls, place, hit->marks.roles & SITE_IN_GOROUTINE);
}

/* Without a jump before it, this is a call of the target by someone else. In a goroutine that can
 * be a call from far inside the open one. */
static void arrive(struct open_calls *calls, struct call_place *place, const struct call_hit *hit)
{
	struct open_call *call = find_call(place, hit);

	if (call && call->jump == SITE_JUMP_TO_TARGET) {
		call->jump = 0;
		call->is_in_target = true;
	} else if (call && (call->is_in_target || call->stack_mark == hit->marks.stack)) {
		give_up(calls, place, call);
	} else if (!call && place->open.len) {
		latest_call(place)->is_displaced = true;
	}
}

static bool is_repeated_return(const struct call_place *place, const struct call_hit *hit)
{
	return (hit->marks.roles & SITE_IN_GOROUTINE) && place->returned_mark == hit->marks.stack;
}

/* After a panic and a move of the stack, the return can be that of an outer call at the place. */
static bool may_be_outer_return(const struct open_call *call, const struct call_hit *hit,
                                const struct goroutine *goroutine)
{
	return goroutine->has_recursed && call->time < goroutine->panic_time && !call->is_first &&
	       call->stack_mark != hit->marks.stack;
}

static size_t leave(struct open_calls *calls, struct call_place *place, const struct call_hit *hit,
                    const struct goroutine *goroutine)
{
	struct open_call *call = find_call(place, hit);

	if (!call || hit->time < call->time)
		return 0;
	call->is_in_target |= call->jump == SITE_JUMP_TO_TARGET;
	if (hit->marks.roles & ANY_JUMP) {
		call->jump = hit->marks.roles & ANY_JUMP;
		return 0;
	}
	if ((!(hit->marks.roles & SITE_RETURN) && !call->is_in_target) ||
	    is_repeated_return(place, hit))
		return 0;
	place->cpu = hit->cpu;
	place->returned_mark = hit->marks.stack;
	/* A new thread gets the stack of an old one, whose last call may have been unwound. */
	if (call->time < hit->blind_time) {
		end_call(calls, place, call, CALL_AMBIGUOUS, 0);
		return 0;
	}
	if (!may_be_outer_return(call, hit, goroutine))
		return end_call(calls, place, call, CALL_RETURNED, hit->time);
	while (place->open.len)
		end_call(calls, place, latest_call(place), CALL_AMBIGUOUS, 0);
	return 0;
}

void open_calls_init(struct open_calls *calls,
                     void (*take)(void *context, const struct ended_call *call), void *context)
{
	*calls = (struct open_calls){ .take = take, .context = context };
	row_set_init(&calls->keys, sizeof(struct place_key));
	vec_push(&calls->places, (struct call_place){ 0 });
}

/* One instruction can have several roles, as when a function only returns. */
size_t open_calls_add(struct open_calls *calls, const struct call_hit *hit)
{
	struct goroutine goroutine = { 0 };

	if (hit->marks.roles & SITE_IN_GOROUTINE)
		goroutine = follow_goroutine(calls, hit);

	struct call_place *place = place_of(calls, hit);
	struct open_call *staying =
		hit->marks.roles & SITE_NOT_TAKEN ? find_call(place, hit) : NULL;

	if (staying)
		staying->jump = 0;
	if (hit->marks.roles & SITE_ENTRY)
		enter(calls, place, hit, goroutine.panic_time);
	if (hit->marks.roles & SITE_ARRIVAL)
		arrive(calls, place, hit);
	return hit->marks.roles & (ANY_JUMP | ANY_RETURN) ? leave(calls, place, hit, &goroutine)
	                                                  : 0;
}

uint32_t open_calls_reused_place(struct open_calls *calls, const struct call_hit *hit)
{
	const struct call_place *place = place_of(calls, hit);

	if (!place->is_reused || place->cpu != hit->cpu || place->entry_time < hit->blind_time)
		return 0;
	return (uint32_t)(place - calls->places.items);
}

void open_calls_deinit(struct open_calls *calls)
{
	vec_each(place, &calls->places) {
		while (place->open.len)
			end_call(calls, place, latest_call(place),
			         end_without_return(latest_call(place), false), 0);
		vec_free(&place->open);
	}
	vec_free(&calls->places);
	row_set_deinit(&calls->keys);
}
