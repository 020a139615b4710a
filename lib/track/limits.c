#include "track/limits.h"

#include "base/alloc.h"

struct reading {
	struct group *group;
	char *path;
	bool is_read;
	bool is_gone;
	struct cgroup_cpu cpu;
};

struct limits_job {
	struct job job;
	struct groups *groups;
	struct host_view host;
	VEC(struct reading) readings;
};

static void limits_run(struct job *job)
{
	struct limits_job *limits = (struct limits_job *)job;
	const struct host_view *host = &limits->host;

	vec_each(reading, &limits->readings) {
		reading->is_read =
			cgroup_read_cpu(host->cpu_cgroups, reading->path, &reading->cpu) == 0;
		reading->is_gone = !reading->is_read &&
		                   cgroup_is_gone(host->cpu_cgroups, reading->path) &&
		                   cgroup_is_gone(host->perf_cgroups, reading->path);
	}
}

static void apply_reading(struct group *group, struct cgroup_cpu cpu)
{
	/* Counters that went back are those of a successor at the same path. */
	if (cpu.periods < group->cpu.periods || group->has_exited)
		return;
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
			apply_reading(reading->group, reading->cpu);
		if (!stalled && reading->is_gone)
			group_mark_exited(reading->group);
		group_unref(reading->group);
	}
}

static void limits_destroy(struct job *job)
{
	struct limits_job *limits = (struct limits_job *)job;

	vec_each(reading, &limits->readings)
		free(reading->path);
	vec_free(&limits->readings);
	free(limits);
}

/* After the reading that sets its baseline, an idle container is left alone. */
static bool is_due(const struct groups *groups, const struct group *group)
{
	return group->path && group->names.name && !group->has_exited &&
	       (group->row || group->used_in + 1 >= groups->period);
}

void limits_read(struct groups *groups)
{
	static const struct job_class class = { limits_run, limits_finish, limits_destroy };
	struct limits_job limits = { .job.class = &class, .groups = groups, .host = *groups->host };

	if (groups->is_reading_cpu)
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
	worker_submit(groups->side_band, xmemdup(&limits, sizeof(limits)));
}
