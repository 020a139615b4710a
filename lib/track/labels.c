#include "track/labels.h"

row_id labels_row_of(struct segment *segment, struct group *group)
{
	if (group && group->row)
		return group->row;

	row_id row = profile_add_container(
		&segment->profile,
		(struct container_row){ segment->host, group ? group->serial : 0 });

	if (group) {
		group->row = row;
		group->label_is_written = false;
	}
	return row;
}

static void write_label(struct segment *segment, struct group *group, uint64_t time)
{
	struct profile *profile = &segment->profile;
	struct label_row label = { .time = time, .container = group->row };

	if (group->names.name) {
		label.cid = group->cid;
		label.name = profile_add_text(profile, group->names.name);
		label.runtime_id = profile_add_text(profile, group->names.id);
		label.pod = profile_add_text(profile, group->names.pod);
		label.image = profile_add_text(profile, group->names.image);
		label.cgroup = profile_add_text(profile, group->path);
		label.limit_millicores = group->cpu.limit_millicores;
		label.has_exited = group->has_exited;
	} else {
		label.owner = labels_row_of(segment, group->owner);
	}
	profile_add_label(profile, label);
	group->label_is_written = true;
}

static void write_usage(struct segment *segment, struct group *group, uint64_t time)
{
	struct usage_row usage = {
		.time = time,
		.periods = group->cpu.periods - group->cpu_written.periods,
		.throttled_periods =
			group->cpu.throttled_periods - group->cpu_written.throttled_periods,
		.throttled_ns = group->cpu.throttled_ns - group->cpu_written.throttled_ns,
		.container = group->row,
	};

	profile_add_usage(&segment->profile, usage);
	group->cpu_written = group->cpu;
}

void labels_flush(struct segment *segment, struct groups *groups, uint64_t time)
{
	profile_add_label(&segment->profile,
	                  (struct label_row){ .container = labels_row_of(segment, NULL),
	                                      .cid = groups->host->cid });
	vec_each(entry, &groups->all) {
		if ((*entry)->row && (*entry)->owner)
			labels_row_of(segment, (*entry)->owner);
	}
	vec_each(entry, &groups->all) {
		struct group *group = *entry;

		if (group->row && !group->label_is_written && group_container(group))
			write_label(segment, group, time);
		if (group->row && group->cpu.periods != group->cpu_written.periods)
			write_usage(segment, group, time);
	}
}

void labels_forget_rows(struct groups *groups)
{
	vec_each(group, &groups->all)
		(*group)->row = 0;
}
