/* The search has two steps. The first gathers the parts of code that a call can run through: the
 * function, its cold parts, and the targets of its tail calls. The second gives each way out of
 * those parts its sites.
 *
 * A target has other callers too, so its return counts only for a call that was seen to jump to it.
 * Its entry is probed as well: a hit there without a jump before it is another call, which shows
 * that the earlier one at that stack pointer has ended unseen. */
#include "probe/exits.h"

#include "base/alloc.h"
#include "probe/body.h"

#define MAX_PARTS (4 * MAX_PROBE_SITES)
#define MAX_EPILOGUE_INSTRUCTIONS 16

struct part {
	struct body body;
	bool is_own;  /* only calls of the probed function run it */
	bool is_cold; /* it goes on in the frame of the function that jumps to it */
};

struct search {
	const struct program_code *code;
	const entry_list *entries;
	size_t targets_left;
	VEC(struct part *) parts;
	bool is_partial;
	call_site_list *sites;
};

/* Where a way out leads. */
struct destination {
	enum {
		TO_CALLER,
		TO_CODE,
		TO_UNKNOWN
	} kind;
	uint64_t vaddr;
	bool is_replaceable;         /* it lies behind a stub or a slot */
	struct site_meaning meaning; /* of a site at the way out, for TO_CALLER */
};

static struct part *part_at(const struct search *search, uint64_t vaddr)
{
	vec_each(part, &search->parts) {
		if (vaddr >= (*part)->body.range.start && vaddr < (*part)->body.range.end)
			return *part;
	}
	return NULL;
}

static struct part *add_part(struct search *search, struct vaddr_range range, bool is_own)
{
	struct part part = { .is_own = is_own };

	if (search->parts.len == MAX_PARTS || !body_init(&part.body, search->code, range)) {
		body_deinit(&part.body);
		return NULL;
	}
	vec_push(&search->parts, xmemdup(&part, sizeof(part)));
	return search->parts.items[search->parts.len - 1];
}

/* In a stripped file a cold part is known by this: it is entered with a frame. */
static struct part *add_cold_part(struct search *search, const struct part *from, uint64_t vaddr)
{
	struct vaddr_range range;
	const char *name;

	if (code_is_stub(search->code, vaddr) ||
	    !code_find_function(search->code, vaddr, &range, &name) ||
	    !(name[0] ? is_cold_name(name) : code_frame_at(search->code, vaddr) == FRAME_BUILT))
		return NULL;

	struct part *part = add_part(search, range, from->is_own);

	if (part)
		part->is_cold = true;
	return part;
}

static struct part *add_target(struct search *search, const struct destination *to)
{
	struct vaddr_range range;
	const char *name;

	if (!search->targets_left || !code_find_function(search->code, to->vaddr, &range, &name) ||
	    (to->is_replaceable && range.start != to->vaddr))
		return NULL;
	search->targets_left--;
	return add_part(search, range, false);
}

/* Whether the code there returns without a branch. Gives what is still to happen by then. */
static bool runs_into_return(const struct search *search, uint64_t vaddr, struct site_meaning *ret)
{
	int64_t popped = 0;

	*ret = (struct site_meaning){ 0 };
	for (int i = 0; i < MAX_EPILOGUE_INSTRUCTIONS; i++) {
		struct transfer transfer = code_decode(search->code, vaddr);

		ret->sp_to_entry = (int32_t)popped;
		if (transfer.kind == TRANSFER_RETURN)
			return true;
		if (transfer.kind != TRANSFER_NEXT || transfer.has_unknown_sp)
			return false;
		popped += transfer.sp_change;
		ret->roles |= transfer.may_set_preserved ? SITE_BEFORE_RESTORE : 0;
		ret->roles |= transfer.may_set_result ? SITE_BEFORE_RESULT : 0;
		vaddr += transfer.length;
	}
	return false;
}

/* A return thunk only returns, and an epilogue that the compiler has outlined first takes down its
 * caller's frame. Many functions share them, so the jump to one stands for the return. An epilogue
 * in one of the parts has a site of its own. */
static bool is_bare_epilogue(const struct search *search, uint64_t vaddr, struct site_meaning *ret)
{
	return !part_at(search, vaddr) && runs_into_return(search, vaddr, ret) &&
	       (ret->sp_to_entry > 0 || code_decode(search->code, vaddr).kind == TRANSFER_RETURN);
}

static bool is_entry(const struct search *search, uint64_t vaddr)
{
	vec_each(entry, search->entries) {
		if (*entry == vaddr)
			return true;
	}
	return false;
}

static struct destination replaceable(uint64_t vaddr)
{
	return (struct destination){ .kind = vaddr ? TO_CODE : TO_UNKNOWN,
		                     .vaddr = vaddr,
		                     .is_replaceable = true };
}

static struct destination destination_of(const struct search *search, const struct transfer *way)
{
	const struct program_code *code = search->code;
	struct destination to = { .kind = TO_CALLER };

	if (way->kind == TRANSFER_RETURN)
		return to;
	if (way->kind == TRANSFER_INDIRECT)
		return replaceable(
			way->is_through_table ? 0 : code_function_in_slot(code, way->address));
	if (code_is_stub(code, way->target))
		return replaceable(code_function_behind_stub(code, way->target));

	struct transfer first = code_decode(code, way->target);

	if (is_entry(search, way->target))
		return (struct destination){ .kind = TO_CODE, .vaddr = way->target };
	if (first.kind == TRANSFER_INDIRECT && !first.address) /* a thunk, as for a retpoline */
		return replaceable(0);
	if (way->kind == TRANSFER_JUMP && is_bare_epilogue(search, way->target, &to.meaning))
		return to;
	return (struct destination){ .kind = TO_CODE, .vaddr = way->target };
}

static void follow(struct search *search, const struct part *from, struct transfer way)
{
	struct destination to = destination_of(search, &way);

	if (to.kind != TO_CODE)
		return;

	struct part *part = part_at(search, to.vaddr);

	if (!part && !to.is_replaceable)
		part = add_cold_part(search, from, to.vaddr);
	if (!part)
		part = add_target(search, &to);
	if (part && (!to.is_replaceable || part->body.range.start == to.vaddr))
		body_explore(&part->body, to.vaddr);
}

/* A jump that is not proven, such as that of a landing pad, still tells of a cold part, whose
 * epilogues can be proven on their own. */
static void follow_ways_out(struct search *search, struct part *part)
{
	struct body *body = &part->body;

	body_explore_rest(body);
	for (size_t i = 0; i < body->ways_out.len; i++)
		follow(search, part, body->ways_out.items[i].transfer);
	vec_each(target, &body->outside_targets) {
		if (!part_at(search, *target))
			add_cold_part(search, part, *target);
	}
}

static size_t count_findings(const struct search *search)
{
	size_t count = search->parts.len;

	vec_each(part, &search->parts)
		count += (*part)->body.ways_out.len;
	return count;
}

/* A new part can change where an earlier way out leads, so all are followed again. */
static void gather_parts(struct search *search)
{
	vec_each(entry, search->entries) {
		struct part *part = part_at(search, *entry);
		struct vaddr_range range;
		const char *name;

		if (!part && code_find_function(search->code, *entry, &range, &name))
			part = add_part(search, range, true);
		if (part)
			body_explore(&part->body, *entry);
		search->is_partial |= !part;
	}
	for (size_t known = 0; known < count_findings(search);) {
		known = count_findings(search);
		for (size_t i = 0; i < search->parts.len; i++)
			follow_ways_out(search, search->parts.items[i]);
	}
}

static struct site_meaning *site_at(struct search *search, uint64_t vaddr)
{
	vec_each(site, search->sites) {
		if (site->vaddr == vaddr)
			return &site->meaning;
	}
	vec_push(search->sites, (struct call_site){ vaddr, { .jump_register = NOT_A_REGISTER } });
	return &search->sites->items[search->sites->len - 1].meaning;
}

static bool can_probe(const struct search *search, const struct part *part, uint64_t vaddr)
{
	return body_has_instruction(&part->body, vaddr) &&
	       code_decode(search->code, vaddr).is_steppable;
}

static void mark_return(struct search *search, const struct part *part, uint64_t vaddr,
                        struct site_meaning meaning)
{
	struct site_meaning *site = site_at(search, vaddr);

	site->roles |= meaning.roles | (part->is_own ? SITE_RETURN : SITE_SHARED_RETURN);
	site->sp_to_entry = meaning.sp_to_entry;
}

/* The kernel cannot step arm64's retaa and retab, so the instruction before one stands for it. */
static void place_return(struct search *search, const struct part *part, const struct way_out *way,
                         struct site_meaning meaning)
{
	if (can_probe(search, part, way->vaddr)) {
		mark_return(search, part, way->vaddr, meaning);
	} else if (can_probe(search, part, way->previous_vaddr) &&
	           runs_into_return(search, way->previous_vaddr, &meaning)) {
		mark_return(search, part, way->previous_vaddr, meaning);
		search->is_partial |= body_jumps_to(&part->body, way->vaddr);
	} else {
		search->is_partial = true;
	}
}

/* A probe on a conditional jump fires whether or not it is taken, so the instruction after it gets
 * one too. */
static void place_jump(struct search *search, const struct part *part, const struct way_out *way,
                       enum site_role role)
{
	bool is_conditional = way->transfer.kind == TRANSFER_BRANCH;
	uint64_t next = way->vaddr + way->transfer.length;

	if (!can_probe(search, part, way->vaddr) ||
	    (is_conditional && !can_probe(search, part, next))) {
		search->is_partial = true;
		return;
	}
	if (is_conditional)
		site_at(search, next)->roles |= SITE_NOT_TAKEN;

	struct site_meaning *site = site_at(search, way->vaddr);

	site->roles |= role;
	site->jump_register = way->transfer.jump_register;
}

/* A loop that begins at the target's first instruction would hit a probe there in every round. */
static bool can_probe_arrival(const struct search *search, const struct part *target,
                              uint64_t vaddr)
{
	vec_each(way, &target->body.ways_out) {
		if (way->transfer.target == vaddr)
			return false;
	}
	return vaddr == target->body.range.start && can_probe(search, target, vaddr);
}

/* False for code that aborts, or that only jumps back into the probed function. */
static bool has_exits(const struct search *search, const struct part *target)
{
	vec_each(way, &target->body.ways_out) {
		const struct part *next = part_at(search, way->transfer.target);

		if (!next || !next->is_own || is_entry(search, way->transfer.target))
			return true;
	}
	return target->body.is_partial;
}

static void place_tail_call(struct search *search, const struct part *part,
                            const struct way_out *way, const struct destination *to)
{
	const struct part *target = to->kind == TO_CODE ? part_at(search, to->vaddr) : NULL;
	bool is_direct = target && !to->is_replaceable;

	if (is_direct && is_entry(search, to->vaddr)) {
		/* Go starts a function again after it has grown the stack. */
		bool restarts = target == part && code_is_go(search->code, to->vaddr);

		place_jump(search, part, way, restarts ? SITE_RESTART : SITE_JUMP_TO_ENTRY);
		return;
	}
	if (is_direct && (target->is_own || target->is_cold || target == part ||
	                  (part->is_cold && to->vaddr != target->body.range.start) ||
	                  !has_exits(search, target)))
		return;
	if (target && !target->is_own && can_probe_arrival(search, target, to->vaddr)) {
		site_at(search, to->vaddr)->roles |= SITE_ARRIVAL;
		place_jump(search, part, way, SITE_JUMP_TO_TARGET);
		return;
	}
	place_jump(search, part, way, is_direct ? SITE_JUMP_TO_TARGET : SITE_JUMP_AWAY);
}

static void place_sites(struct search *search, const struct part *part)
{
	search->is_partial |= part->body.is_partial;
	vec_each(way, &part->body.ways_out) {
		struct destination to = destination_of(search, &way->transfer);

		if (to.kind == TO_CALLER)
			place_return(search, part, way, to.meaning);
		else
			place_tail_call(search, part, way, &to);
	}
}

/* Go moves a stack only while its function is in a call, and keeps no register for the caller. */
static void adapt_to_go(struct search *search)
{
	bool has_calls = false;

	vec_each(part, &search->parts)
		has_calls |= (*part)->body.has_calls;
	vec_each(function, &search->code->functions->all) {
		if (has_calls && strcmp(function->name, "runtime.gopanic") == 0)
			site_at(search, function->vaddr)->roles |= SITE_PANIC;
	}
	vec_each(site, search->sites)
		site->meaning.roles |= has_calls ? SITE_IN_GOROUTINE : SITE_BEFORE_RESTORE;
}

void exits_find(const struct program_code *code, const entry_list *entries, size_t max_targets,
                call_site_list *ret)
{
	struct search search = { code, entries, max_targets, .sites = ret };

	gather_parts(&search);
	vec_each(entry, entries)
		site_at(&search, *entry)->roles |= SITE_ENTRY;
	vec_each(part, &search.parts)
		place_sites(&search, *part);
	vec_each(entry, entries)
		site_at(&search, *entry)->roles |= search.is_partial ? SITE_HAS_UNSEEN_EXITS : 0;
	if (entries->len && code_is_go(code, entries->items[0]))
		adapt_to_go(&search);
	vec_each(part, &search.parts) {
		body_deinit(&(*part)->body);
		free(*part);
	}
	vec_free(&search.parts);
}
