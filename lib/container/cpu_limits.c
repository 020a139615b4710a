/* Containers' CPU time, limits and throttling, read from their cgroups in a job. */
#include "base/alloc.h"
#include "container/groups.h"

struct reading {
	struct group *group;
	char *path;
	bool is_read;
	bool is_gone;
	uint64_t read_at;
	struct cgroup_cpu cpu;
};

struct limits_job {
	struct job job;
	struct groups *groups;
	VEC(struct reading) readings;
};

static void limits_run(struct job *job)
{
	struct limits_job *limits = (struct limits_job *)job;

	vec_each(reading, &limits->readings) {
		reading->is_read =
			job->machine->read_cpu(job->machine, reading->path, &reading->cpu) == 0;
		reading->is_gone = !reading->is_read && errno == ENOENT;
		reading->read_at = machine_now(job->machine);
	}
}

static void apply_reading(struct group *group, struct cgroup_cpu cpu, uint64_t read_at)
{
	/* Counters that went back are those of a successor at the same path. */
	if (cpu.periods < group->cpu.periods || cpu.usage_ns < group->cpu.usage_ns ||
	    group->has_exited)
		return;
	if (cpu.usage_ns)
		cpu_account_take_reading(&group->account, read_at, cpu.usage_ns);
	if (!group->has_cpu_reading && !group->born_at)
		group->cpu_written = cpu;
	if (cpu.limit_millicores != group->cpu.limit_millicores)
		group->label_is_written = false;
	group->cpu = cpu;
	group->has_cpu_reading = true;
}

static void limits_finish(struct job *job, bool stalled)
{
	struct limits_job *limits = (struct limits_job *)job;

	limits->groups->is_reading_cpu = false;
	vec_each(reading, &limits->readings) {
		if (!stalled && reading->is_read)
			apply_reading(reading->group, reading->cpu, reading->read_at);
		if (!stalled && reading->is_gone)
			group_mark_exited(reading->group);
		group_unref(reading->group);
	}
}

static void limits_release(struct job *job)
{
	struct limits_job *limits = (struct limits_job *)job;

	vec_each(reading, &limits->readings)
		free(reading->path);
	vec_free(&limits->readings);
}

/* After the reading that sets its baseline, an idle container is left alone. */
static bool is_due(const struct groups *groups, const struct group *group)
{
	return group->path && group->names.name && !group->has_exited &&
	       (group->row || group->used_in + 1 >= groups->period);
}

void limits_read(struct groups *groups)
{
	static const struct job_class class = { "read limits", QUICK_JOB_NS,  true,
		                                limits_run,    limits_finish, limits_release };
	struct limits_job limits = { .job = { .class = &class, .priority = PRIORITY_NORMAL },
		                     .groups = groups };

	if (groups->is_reading_cpu || !groups->machine->read_cpu)
		return;
	vec_each(group, &groups->all) {
		if (is_due(groups, *group))
			vec_push(&limits.readings,
			         (struct reading){ .group = group_ref(*group),
			                           .path = xstrdup((*group)->path) });
	}
	if (!limits.readings.len)
		return;
	groups->is_reading_cpu = true;
	machine_submit(groups->machine, xmemdup(&limits, sizeof(limits)));
}
