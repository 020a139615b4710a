#include "record/detached.h"

#include "base/alloc.h"
#include "source/perf/refusal.h"

/* Probes and branch traces set their events themselves. */
static bool has_only_plain_events(const struct sampler *sampler)
{
	vec_each(event, &sampler->events) {
		if (!event_spec_is_plain(&event->spec))
			return false;
	}
	return true;
}

static bool is_named_target(const struct sampler *sampler, uint32_t pid)
{
	return pid_list_has(&sampler->info.processes, pid);
}

/* -t leaves out the children of its threads. */
static bool was_sampled(const struct sampler_options *options, uint32_t pid)
{
	return !options->tids.len || options->pids.len || pid_list_has(&options->tids, pid);
}

/* The process may have had children since, and they had no events to inherit. Returns 0, or why the
 * process itself was refused. */
static int attach_family(struct sampler *sampler, struct timeline *timeline, uint32_t pid)
{
	auto_vec pid_list family = { 0 };

	vec_push(&family, pid);
	for (size_t i = 0; i < family.len; i++) {
		uint32_t member = family.items[i];

		if (sampler_attach_again(sampler, member) < 0) {
			if (member == pid)
				return errno;
			continue;
		}
		timeline_scan(timeline, member);
		if (!pid_list_has(&sampler->options->tids, member))
			proc_list_children(sampler->home, member, &family);
	}
	return 0;
}

static char *describe_fix(const struct sampler *sampler, int errnum)
{
	struct error why;

	if (errnum == EMFILE)
		return xstrdup("descriptors are short, so raise ulimit -n");
	if (sampler->events.items[0].spec.is_trace)
		return xstrdup("trace it with -p once it runs");
	if (sampler->features & FEATURE_CPU_WIDE)
		return xstrdup("record with -G or -a");
	refusal_explain(EACCES, NEED_ALL_TASKS, &why);
	return xasprintf("-G and -a can see it, but %s", why.text);
}

static void tell_once(bool *has_told, const struct sampler *sampler, const char *comm,
                      const char *what_is_missing, int errnum, name_list *notes)
{
	if (*has_told)
		return;
	*has_told = true;

	auto_free char *fix = describe_fix(sampler, errnum);

	vec_push(notes, xasprintf("the kernel stops following a process that runs a setuid, setgid "
	                          "or unreadable program, or one with file capabilities, so %s "
	                          "%s: %s",
	                          comm, what_is_missing, fix));
}

/* Returns whether it was being sampled. */
static bool follow(struct detached *detached, struct sampler *sampler, struct timeline *timeline,
                   const struct proc_thread *task, name_list *notes)
{
	bool is_sampled = was_sampled(sampler->options, task->tid);
	int errnum = is_sampled ? attach_family(sampler, timeline, task->tid) : 0;
	bool is_attached = is_sampled && !errnum;

	if (is_attached && has_only_plain_events(sampler))
		tell_once(&detached->has_told_of_gap, sampler, task->comm,
		          "was missed for a moment, until prof attached again", 0, notes);
	else if (is_sampled)
		tell_once(errnum == EMFILE ? &detached->has_told_of_shortage
		                           : &detached->has_told_of_loss,
		          sampler, task->comm, "and its children were not recorded", errnum, notes);
	/* No event will tell of its end. For that of a target, /proc is asked. */
	if (!is_attached && !is_named_target(sampler, task->tid))
		tasks_end_process(&timeline->tasks, task->tid, UINT64_MAX);
	return is_sampled;
}

size_t detached_follow(struct detached *detached, struct sampler *sampler,
                       struct timeline *timeline, name_list *notes)
{
	size_t count = 0;

	vec_each(task, &timeline->tasks.detached) {
		if (sampler->info.follows_tasks)
			count += follow(detached, sampler, timeline, task, notes);
		else /* It may really have died in its exec. */
			timeline_scan(timeline, task->tid);
	}
	timeline->tasks.detached.len = 0;
	return count;
}

void detached_find_strays(const struct source_info *info, struct timeline *timeline)
{
	if (!info->tells_moves)
		return;
	map_each(slot, &timeline->tasks.processes) {
		struct process *process = slot->value;

		if (!process->living_threads ||
		    (process->placed_time && !pid_is_unused(process->pid)))
			continue;
		process->wants_scan = true;
		timeline_scan_if_wanted(timeline, process);
	}
}
