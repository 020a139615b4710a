#include "lang/hotspot/hotspot_scopes.h"

#include "base/number.h"
#include "base/sort.h"

/* Each backward branch is a possible loop, and testing one takes a pass over its sites. */
#define MAX_LOOP_STEPS (1 << 22)
/* With DebugNonSafepoints, most records are neither at a call nor hold values. */
#define LEAST_PLAIN_RECORDS 4

struct place {
	uint16_t scope;
	uint8_t certainty;
};

struct loop {
	uint32_t start;
	uint32_t end;
	struct place place;
	size_t poll; /* among the records */
};

struct method {
	const scope_list *scopes;
	const record_list *records;
	const transfer_sites *sites;
	uint32_t longest_guess;
	VEC(struct loop) loops; /* shortest first */
	size_t steps;
};

static const struct place outermost = { 0, PLACE_IN_METHOD };

/* The innermost method that two places share, if it was inlined at the same calls. */
static struct place agree(const scope_list *list, struct place a, struct place b)
{
	const struct scope *scopes = list->items;
	bool is_near = a.certainty && b.certainty;

	while (scopes[a.scope].depth > scopes[b.scope].depth)
		a.scope = scopes[a.scope].caller;
	while (scopes[b.scope].depth > scopes[a.scope].depth)
		b.scope = scopes[b.scope].caller;
	while (scopes[a.scope].depth && (scopes[a.scope].caller != scopes[b.scope].caller ||
	                                 scopes[a.scope].method != scopes[b.scope].method)) {
		a.scope = scopes[a.scope].caller;
		b.scope = scopes[b.scope].caller;
	}
	return (struct place){ a.scope,
		               is_near && a.scope == b.scope ? PLACE_NEAR : PLACE_IN_METHOD };
}

static struct place place_of(const struct debug_record *record)
{
	return (struct place){ record->scope, PLACE_NEAR };
}

/* The call that returns to the record, or NULL. */
static const struct transfer_site *call_of(const struct method *method,
                                           const struct debug_record *record)
{
	size_t count = vec_count_up_to(method->sites, end, record->offset);
	const struct transfer_site *site = count ? &method->sites->items[count - 1] : NULL;

	return site && site->end == record->offset && site->flow == FLOW_CALL ? site : NULL;
}

static bool has_all_records(const struct method *method)
{
	size_t plain = 0;

	vec_each(record, method->records)
		plain += !record->has_values && !call_of(method, record);
	return plain >= LEAST_PLAIN_RECORDS;
}

/* Code that was moved out of line jumps back too, but cannot be reached from where it jumps to. */
static bool closes_loop(struct method *method, const struct transfer_site *last)
{
	const struct transfer_site *first =
		method->sites->items + vec_count_up_to(method->sites, end, last->target);
	auto_free bool *is_reached = xcalloc((size_t)(last - first) + 2, sizeof(bool));

	method->steps += (size_t)(last - first);
	is_reached[0] = true;
	for (const struct transfer_site *site = first; site < last; site++) {
		if (!is_reached[site - first])
			continue;
		is_reached[site - first + 1] |=
			site->flow == FLOW_CALL || site->flow == FLOW_BRANCH;
		if (site->flow != FLOW_CALL && site->target > site->start &&
		    site->target <= last->start)
			is_reached[method->sites->items +
			           vec_count_up_to(method->sites, end, site->target) - first] =
				true;
	}
	return is_reached[last - first];
}

/* The record of the call that a branch leads straight to, or NULL. A failed check does, and so
 * tells the scope of its branch. */
static const struct debug_record *record_behind(const struct method *method,
                                                const struct transfer_site *branch)
{
	const transfer_sites *sites = method->sites;
	size_t next = vec_count_up_to(sites, end, branch->target);

	if (branch->flow != FLOW_BRANCH || branch->target < branch->start || next == sites->len ||
	    sites->items[next].flow != FLOW_CALL)
		return NULL;

	size_t count = vec_count_up_to(method->records, offset, sites->items[next].end);
	const struct debug_record *record = count ? &method->records->items[count - 1] : NULL;

	return record && record->offset == sites->items[next].end ? record : NULL;
}

/* What `place` and all the checks in a stretch of code agree on. After a jump or a return, anything
 * may follow, unless it is all one loop. */
static struct place agree_with_checks(struct method *method, uint32_t start, uint32_t stop,
                                      struct place place, bool is_loop)
{
	const transfer_sites *sites = method->sites;

	if (stop - start > method->longest_guess / (is_loop ? 1 : 2))
		return outermost;
	for (size_t i = vec_count_up_to(sites, end, start);
	     i < sites->len && sites->items[i].start < stop; i++) {
		const struct transfer_site *site = &sites->items[i];
		const struct debug_record *record = record_behind(method, site);

		method->steps++;
		if (!is_loop && site->flow != FLOW_BRANCH && site->flow != FLOW_CALL)
			return outermost;
		if (record)
			place = agree(method->scopes, place, place_of(record));
	}
	return place;
}

/* A loop whose only record is a safepoint's poll belongs to that poll's scope. */
static void add_loop(struct method *method, const struct transfer_site *last)
{
	const record_list *records = method->records;
	size_t before = last->target ? vec_count_up_to(records, offset, last->target - 1) : 0;

	if (vec_count_up_to(records, offset, last->start) != before + 1 ||
	    call_of(method, &records->items[before]) || !closes_loop(method, last))
		return;

	struct place poll = place_of(&records->items[before]);
	struct place agreed = agree_with_checks(method, last->target, last->end, poll, true);
	bool is_in_polls_method = method->scopes->items[agreed.scope].depth ==
	                          method->scopes->items[poll.scope].depth;

	vec_push(&method->loops, (struct loop){ last->target, last->end,
	                                        is_in_polls_method ? poll : agreed, before });
}

static int compare_lengths(const void *a, const void *b, void *context)
{
	const struct loop *first = a;
	const struct loop *second = b;

	(void)context;
	return compare_u64(first->end - first->start, second->end - second->start);
}

/* A counted loop may have no poll, and that of a loop inside it says nothing about it. A loop may
 * branch back to its start from several places. */
static void keep_innermost_of_each_poll(struct method *method)
{
	auto_free uint32_t *starts = xcalloc(method->records->len + 1, sizeof(*starts));
	size_t kept = 0;

	vec_each(loop, &method->loops) {
		if (!starts[loop->poll])
			starts[loop->poll] = loop->start + 1;
		if (starts[loop->poll] == loop->start + 1)
			method->loops.items[kept++] = *loop;
	}
	method->loops.len = kept;
}

static void find_loops(struct method *method)
{
	vec_each(site, method->sites) {
		if ((site->flow == FLOW_BRANCH || site->flow == FLOW_JUMP) &&
		    site->target <= site->start && method->steps < MAX_LOOP_STEPS)
			add_loop(method, site);
	}
	vec_sort(&method->loops, compare_lengths, NULL);
	keep_innermost_of_each_poll(method);
}

static void add_run(scope_runs *runs, uint32_t offset, struct place place)
{
	while (runs->len && runs->items[runs->len - 1].offset >= offset)
		runs->len--;

	const struct scope_run *last = runs->len ? &runs->items[runs->len - 1] : NULL;

	if (!last || last->scope != place.scope || last->certainty != place.certainty)
		vec_push(runs, (struct scope_run){ offset, place.scope, place.certainty });
}

/* Sets `*end` to where another loop may begin to count, if that is sooner. */
static const struct loop *innermost_loop(struct method *method, uint32_t offset, uint32_t *end)
{
	vec_each(loop, &method->loops) {
		if (++method->steps > 2 * MAX_LOOP_STEPS)
			break;
		if (loop->end > offset)
			*end = (uint32_t)min_u64(*end,
			                         loop->start > offset ? loop->start : loop->end);
		if (loop->start <= offset && offset < loop->end)
			return loop;
	}
	return NULL;
}

static void fill_gap(struct method *method, uint32_t start, uint32_t end, struct place agreed,
                     scope_runs *runs)
{
	while (start < end) {
		uint32_t next = end;
		const struct loop *loop = innermost_loop(method, start, &next);

		add_run(runs, start, loop ? loop->place : agreed);
		start = next;
	}
}

void scope_runs_make(const scope_list *scopes, const record_list *records,
                     const transfer_sites *sites, uint32_t longest_guess, scope_runs *ret)
{
	struct method method = { scopes, records, sites, longest_guess, .steps = 0 };
	bool is_complete = has_all_records(&method);
	struct place before = outermost;
	uint32_t done = 0;

	if (!is_complete)
		find_loops(&method);
	add_run(ret, 0, outermost);
	vec_each(record, records) {
		const struct transfer_site *call = call_of(&method, record);
		/* A thread that stops at a poll has the poll's own address for a return address. */
		uint32_t start = call ? call->start : record->offset - 1;
		struct place between = place_of(record);

		if (!is_complete)
			between = agree_with_checks(&method, done, start,
			                            agree(scopes, before, between), false);
		fill_gap(&method, done, start, between, ret);
		add_run(ret, start,
		        (struct place){ record->scope,
		                        call || record->has_values ? PLACE_CALL : PLACE_NEAR });
		done = call || !record->has_values ? record->offset : record->offset + 1;
		before = place_of(record);
	}
	fill_gap(&method, done, UINT32_MAX, outermost, ret);
	vec_free(&method.loops);
}
