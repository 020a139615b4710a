#include "counters/count_scopes.h"

#include "base/sort.h"

#define MAX_STAT_BYTES (16 * MIB)

struct scope *scopes_add(struct scopes *scopes)
{
	struct scope *scope = xcalloc(1, sizeof(*scope));

	scope->set.events = scopes->events;
	vec_push(&scopes->all, scope);
	return scope;
}

/* The container that it is, or is a part of; NULL for the host. */
static struct group *scope_container(const struct scope *scope)
{
	struct group *container = group_container(scope->membership.cgroup);

	return container ? container : group_container(scope->membership.pid_namespace);
}

void scope_set_gap(struct scope *scope, char *gap)
{
	free(scope->gap);
	scope->gap = gap;
}

static const char *name_of(const struct scope *scope)
{
	const struct group *container = scope_container(scope);

	return container ? container->names.name : "host";
}

/* A new cgroup is counted before anyone knows whether it will be a container. */
static bool stands_apart(const struct scope *scope)
{
	return scope->is_target || (scope->is_wanted && scope->membership.cgroup->names.name);
}

static uint64_t read_idle_time(const struct scopes *scopes)
{
	auto_buffer struct buffer text = { 0 };
	int proc = scopes->groups->machine->host.home.proc;
	uint64_t ticks = 0;

	cpus_unused_ticks(read_text_at(proc, "stat", MAX_STAT_BYTES, &text), scopes->events->chosen,
	                  &ticks);
	return ticks * PROC_TICK_NS;
}

/* Scopes are enabled and read in the same order, so that each counts for equally long. */
void scopes_start(struct scopes *scopes, bool enables)
{
	scopes->started_at = monotonic_ns();
	vec_each(entry, &scopes->all) {
		struct scope *scope = *entry;

		if (enables)
			counter_set_enable(&scope->set);
		if (scope->has_idle_task)
			scope->taken_idle_ns = read_idle_time(scopes);
	}
}

void scopes_read(struct scopes *scopes)
{
	vec_each(entry, &scopes->all) {
		struct scope *scope = *entry;

		counter_set_read(&scope->set);
		if (scope->has_idle_task)
			scope->idle_ns = read_idle_time(scopes);
	}
}

/* The index of the innermost scope that holds this one, or the number of scopes. */
static size_t find_enclosing(const struct scopes *scopes, const struct scope *scope)
{
	size_t found = scopes->all.len;

	for (size_t at = 0; scope->path && !scope->is_target && at < scopes->all.len; at++) {
		const struct scope *other = scopes->all.items[at];

		if (!other->path || !other->set.latest || !stands_apart(other) ||
		    !cgroup_is_at_or_below(scope->path, other->path) ||
		    cgroup_is_at_or_below(other->path, scope->path))
			continue;
		if (found == scopes->all.len ||
		    cgroup_is_at_or_below(other->path, scopes->all.items[found]->path))
			found = at;
	}
	return found;
}

/* A CPU's clock runs on while it idles, which is no time that the host has used. */
static struct count take_count(struct scope *scope, size_t event)
{
	struct count count = counter_set_take(&scope->set, event);

	if (scope->has_idle_task &&
	    event_spec_is_clock(&scope->set.events->list.items[event].spec)) {
		count.value -= (double)(int64_t)(scope->idle_ns - scope->taken_idle_ns);
		count.is_unknown |= !scope->idle_ns;
	}
	return count;
}

/* Fills two tables with a line for each scope: its counts, and the sum of the scopes inside it. */
static void take_counts(struct scopes *scopes, struct count *wholes, struct count *insides)
{
	size_t events = scopes->events->list.len;

	for (size_t at = 0; at < scopes->all.len; at++) {
		struct scope *scope = scopes->all.items[at];
		size_t enclosing = stands_apart(scope) ? find_enclosing(scopes, scope) : SIZE_MAX;

		for (size_t event = 0; event < events; event++) {
			struct count *count = &wholes[at * events + event];

			*count = take_count(scope, event);
			if (enclosing < scopes->all.len)
				count_add(&insides[enclosing * events + event], count);
			if (!stands_apart(scope) && count->enabled_ns)
				scope_set_gap(scope,
				              xstrdup("was recognized late, so its first intervals "
				                      "are in the rows of what is around it"));
		}
		scope->taken_idle_ns = scope->idle_ns;
	}
}

/* A container that was started again has the same name, and so the same row. */
static struct count *row_for(count_rows *rows, const char *container, size_t events)
{
	vec_each(row, rows) {
		if (strcmp(row->container, container) == 0)
			return row->counts;
	}
	vec_push(rows, (struct count_row){ container, xcalloc(events, sizeof(struct count)) });
	return rows->items[rows->len - 1].counts;
}

static int compare_rows(const void *a, const void *b, void *context)
{
	double first = ((const struct count_row *)a)->counts->value;
	double second = ((const struct count_row *)b)->counts->value;

	(void)context;
	return (first < second) - (first > second);
}

static void tell_gap(struct scopes *scopes, struct scope *scope)
{
	if (scope->gap)
		vec_push(&scopes->notes, xasprintf("%s %s", name_of(scope), scope->gap));
	scope_set_gap(scope, NULL);
}

void scopes_take_rows(struct scopes *scopes, count_rows *ret)
{
	size_t events = scopes->events->list.len;
	auto_free struct count *wholes = xcalloc(scopes->all.len * events, sizeof(*wholes));
	auto_free struct count *insides = xcalloc(scopes->all.len * events, sizeof(*insides));

	take_counts(scopes, wholes, insides);
	for (size_t at = 0; at < scopes->all.len; at++) {
		struct scope *scope = scopes->all.items[at];

		if (!stands_apart(scope))
			continue;
		tell_gap(scopes, scope);
		if (!groups_select(scopes->groups, scopes->selection, scope_container(scope)))
			continue;

		struct count *row = row_for(ret, name_of(scope), events);

		for (size_t event = 0; event < events; event++) {
			struct count own = count_without(&wholes[at * events + event],
			                                 &insides[at * events + event]);

			count_add(&row[event], &own);
		}
	}
	vec_sort(ret, compare_rows, NULL);
}

void count_rows_deinit(count_rows *rows)
{
	vec_each(row, rows)
		free(row->counts);
	vec_free(rows);
}

static void free_scope(struct scope *scope)
{
	counter_set_deinit(&scope->set);
	membership_set(&scope->membership, (struct membership){ 0 });
	free(scope->gap);
	free(scope);
}

/* The name of a cgroup that has just gone may still be on its way. */
static bool may_get_rows(const struct scope *scope)
{
	return stands_apart(scope) || pending_is_asked(&scope->membership.cgroup->naming);
}

void scopes_forget_ended(struct scopes *scopes, bool were_taken)
{
	size_t kept = 0;

	vec_each(entry, &scopes->all) {
		struct scope *scope = *entry;

		if (!scope->has_ended || (!were_taken && may_get_rows(scope))) {
			scopes->all.items[kept++] = scope;
			continue;
		}
		map_remove(&scopes->by_group, scope->membership.cgroup->serial);
		free_scope(scope);
	}
	scopes->all.len = kept;
}
