/* A counter sees nothing from before it was opened, and a container has a name only once it runs.
 * So each new cgroup gets counters as soon as the kernel tells of it, and loses them again unless
 * it turns out to be a container that is asked for. */
#include "counters/cgroup_scopes.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "source/perf/refusal.h"

/* How long a new cgroup has to become a container. */
#define TRIAL_NS (2 * NS_PER_S)

static const struct host_view *host_of(const struct scopes *scopes)
{
	return &scopes->groups->machine->host;
}

static bool has_room(const struct scopes *scopes)
{
	size_t fds = scopes->events->list.len * scopes->events->cpus.len;

	vec_each(scope, &scopes->all)
		fds += (*scope)->set.counters.len;
	return fds <= scopes->max_fds;
}

/* Sets errno on failure. */
static int open_scope(const struct scopes *scopes, struct scope *scope)
{
	int hierarchy = host_of(scopes)->perf_cgroups;

	scope->cgroup_id = cgroup_id_of(hierarchy, scope->path);
	if (!scope->cgroup_id)
		return fail_with(ENOENT);
	if (!has_room(scopes))
		return fail_with(EMFILE);

	auto_close int place = ns_open_directory(hierarchy, scope->path);
	auto_close int dir = place < 0 ? -1 : openat(place, ".", O_RDONLY | O_CLOEXEC);

	return dir < 0 ? -1 : counter_set_open(&scope->set, SITE_CGROUP, dir);
}

/* For counters that were enabled just now. A cgroup's CPU time lags by up to a tick, so only one
 * that is also empty has certainly done nothing yet. The caller frees the result, or gets NULL. */
static char *describe_late_start(const struct scopes *scopes, const struct group *group)
{
	const struct host_view *host = host_of(scopes);
	auto_buffer struct buffer text = { 0 };
	auto_vec pid_list processes = { 0 };

	cgroup_list_processes(host->perf_cgroups, group->path, &processes);

	bool is_empty = !processes.len;
	uint64_t used_ns = 0;
	bool knows_use = cgroup_read_usage(host->perf_cgroups, group->path, &used_ns) == 0 ||
	                 cgroup_read_usage(host->cpu_cgroups, group->path, &used_ns) == 0;

	if (is_empty && knows_use && !used_ns)
		return NULL;
	if (group->born_at && used_ns)
		buffer_printf(&text, " (about %.1f ms of CPU time)", (double)used_ns / NS_PER_MS);
	return xasprintf("was counted from %.3f s on, so its rows lack what it did before%s",
	                 (double)(monotonic_ns() - scopes->started_at) / NS_PER_S,
	                 buffer_text(&text));
}

/* Until a first controller is enabled in cgroup v2, the kernel keeps perf events from its cgroups.
 */
static char *describe_failure(int errnum)
{
	struct error why;

	if (errnum == ENOENT)
		err_set(&why, 0,
		        "it has ended, or shares its cgroup, or cgroup v2 has no controller on");
	else
		err_set(&why, errnum, "cannot open its counters");
	return xasprintf("is counted with what is around it: %s", why.text);
}

static void open_container(const struct scopes *scopes, struct scope *scope)
{
	if (!scope->path || open_scope(scopes, scope) < 0) {
		scope_set_gap(scope, describe_failure(scope->path ? errno : ENOENT));
	} else if (scopes->started_at) {
		counter_set_enable(&scope->set);
		scope_set_gap(scope, describe_late_start(scopes, scope->membership.cgroup));
	}
}

/* A container is also counted to be taken off the rows of what is around it. */
static bool is_wanted(const struct scopes *scopes, struct group *group, uint64_t now)
{
	if (group->born_at && now < group->born_at + TRIAL_NS && !group->names.is_final)
		return true;
	return group->names.name &&
	       (groups_select(scopes->groups, scopes->selection, group) ||
	        groups_select(scopes->groups, scopes->selection, group->owner));
}

/* Whether the group lies inside a target. A container at or above a target names that instead. */
static bool place_among_targets(const struct scopes *scopes, struct group *group)
{
	bool is_inside = false;

	for (size_t at = 0; at < scopes->all.len && scopes->all.items[at]->is_target; at++) {
		struct scope *target = scopes->all.items[at];
		const struct group *former = target->membership.cgroup;

		if (!group->path)
			is_inside |= cgroup_is_at_or_below("/", target->path);
		else if (!cgroup_is_at_or_below(target->path, group->path))
			is_inside |= cgroup_is_at_or_below(group->path, target->path);
		else if (group->names.name &&
		         (!former || !cgroup_is_at_or_below(former->path, group->path)))
			membership_set(&target->membership, (struct membership){ .cgroup = group });
	}
	return is_inside;
}

static void end_scope(struct scope *scope)
{
	counter_set_read(&scope->set);
	counter_set_close(&scope->set);
	scope->has_ended = true;
}

static void follow_group(struct scopes *scopes, struct group *group, uint64_t now)
{
	struct scope *scope = map_get(&scopes->by_group, group->serial);

	if (!scope) {
		if (group->has_exited || !(group->names.name || group->born_at) ||
		    !place_among_targets(scopes, group))
			return;
		scope = scopes_add(scopes);
		scope->path = group->path;
		membership_set(&scope->membership, (struct membership){ .cgroup = group });
		map_put(&scopes->by_group, group->serial, scope);
	}
	if (group->has_exited && !scope->has_ended)
		end_scope(scope);
	if (scope->has_ended || scope->is_wanted == is_wanted(scopes, group, now))
		return;
	scope->is_wanted = !scope->is_wanted;
	if (scope->is_wanted)
		open_container(scopes, scope);
	else
		counter_set_deinit(&scope->set);
}

void cgroup_scopes_update(struct scopes *scopes)
{
	uint64_t now = monotonic_ns();

	vec_each(group, &scopes->groups->all)
		follow_group(scopes, *group, now);
}

static bool has_gone(const struct scopes *scopes, const struct scope *scope)
{
	int hierarchy = host_of(scopes)->perf_cgroups;

	/* Ours is the last reference once a pid namespace has no process. */
	if (!scope->path)
		return scope->membership.cgroup->refs == 1;
	if (scope->cgroup_id)
		return cgroup_is_gone(hierarchy, scope->path);
	return cgroup_is_gone(hierarchy, scope->path) &&
	       cgroup_is_gone(host_of(scopes)->cpu_cgroups, scope->path);
}

void cgroup_scopes_tidy(struct scopes *scopes)
{
	vec_each(entry, &scopes->all) {
		struct scope *scope = *entry;

		if (!scope->is_target && !scope->has_ended && has_gone(scopes, scope))
			group_mark_exited(scope->membership.cgroup);
	}
	cgroup_scopes_update(scopes);
	scopes_forget_ended(scopes, false);
}

/* Counters that no row needs would only compete with the containers' for the PMU. */
static int open_target(struct scopes *scopes, const char *path, bool is_machine, struct error *err)
{
	struct scope *scope = scopes_add(scopes);

	scope->is_target = true;
	scope->path = path;
	scope->has_idle_task =
		is_machine || cgroup_id_of(host_of(scopes)->perf_cgroups, path) == ROOT_CGROUP_ID;
	if (!scope->has_idle_task)
		return open_scope(scopes, scope) < 0 ? refusal_of_cgroup(path, errno, err) : 0;
	if (groups_select(scopes->groups, scopes->selection, NULL) &&
	    counter_set_open(&scope->set, SITE_CPUS, -1) < 0)
		return refusal_of_target(errno, NEED_ALL_TASKS, err);
	return 0;
}

int cgroup_scopes_open(struct scopes *scopes, const struct sampler_options *target,
                       struct error *err)
{
	if (!target->cgroups.len && open_target(scopes, "/", true, err) < 0)
		return -1;
	vec_each(name, &target->cgroups) {
		if (!sampler_cgroup_is_within_another(target, name) &&
		    open_target(scopes, *name, false, err) < 0)
			return -1;
	}
	if (!target->cgroups.len && host_hides_processes(host_of(scopes)))
		vec_push(
			&scopes->notes,
			xstrdup("containers outside this pid namespace count as host: to tell them "
		                "apart use docker run --pid=host, or hostPID: true"));
	cgroup_scopes_update(scopes);
	return 0;
}
