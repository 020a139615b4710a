#include "pipeline/accounting.h"

#include "base/number.h"

/* Less CPU time than this, without a sample, waits for the next sample to stand for it. */
#define MAX_CARRIED_NS (100 * NS_PER_MS)
/* An exit takes up to 100 us after the thread's events are gone. With less CPU time than this for
 * each, that can pass 5%. */
#define ROUGH_NS_PER_EXIT (2 * NS_PER_MS)

void accounting_start(struct accounting *accounting, struct cpu_meter *meter)
{
	accounting->meter = meter;
	/* A little earlier than the first sample can be. */
	cpu_account_open(&accounting->run, meter ? meter->started_at - 1 : 0);
}

void accounting_add_sample(struct accounting *accounting, const struct bound_sample *sample)
{
	uint64_t time = sample->row.time;
	/* Late in its exit a task has only the group that it is counted for. */
	struct group *group =
		sample->groups.cgroup ? sample->groups.cgroup : sample->groups.counted;
	bool is_inside = false;

	if (!accounting->meter || sample->kind != accounting->meter->kind)
		return;
	accounting->newest_time = max_u64(accounting->newest_time, time);
	cpu_account_add_sample(&accounting->run, time, sample->row.weight);
	/* A cgroup's CPU time includes that of the cgroups below it. */
	for (; group; group = group->owner) {
		cpu_account_add_sample(&group->account, time, sample->row.weight);
		group->account.has_inner_container |= is_inside;
		is_inside |= group->names.name != NULL;
	}
}

/* Fills in the figures from what is settled. Returns false if no row is due. */
static bool take_row(const struct accounting *accounting, struct cpu_account *account,
                     struct account_row *ret)
{
	const struct samples *samples = accounting->samples;
	struct account_point begin = account->written;
	struct account_point end = account->settled;

	*ret = (struct account_row){
		.begin_time = begin.time + samples->timeline->wall_offset,
		.end_time = end.time + samples->timeline->wall_offset,
		.cpu_ns = end.cpu_ns - begin.cpu_ns,
		.weight = end.weight - begin.weight,
		.event = segment_event_row(samples->namer.segment, accounting->meter->kind),
	};
	if (!ret->weight && ret->cpu_ns < (samples->is_ending ? 1 : MAX_CARRIED_NS))
		return false;
	account->written = end;
	return true;
}

/* The samples of a clock of one mode stand for only some of the rest. */
static uint64_t missed_ns(const struct account_row *row, const struct event_row *event,
                          uint64_t missed_weight)
{
	double missed = (double)missed_weight;

	if (!missed_weight || event_is_clock_of_one_mode(event))
		return min_u64(missed_weight, row->cpu_ns);
	return (uint64_t)((double)row->cpu_ns * missed / (missed + (double)row->weight));
}

static void write_run(struct accounting *accounting, uint64_t told_until)
{
	struct segment *segment = accounting->samples->namer.segment;
	struct cpu_meter *meter = accounting->meter;
	uint64_t time = max_u64(told_until, accounting->newest_time);
	struct cpu_reading reading;
	struct account_row row;

	if (time <= accounting->run.settled.time || !meter->read(meter, &reading))
		return;
	cpu_account_take_reading(&accounting->run, time, reading.cpu_ns);
	cpu_account_settle(&accounting->run, time);
	if (!take_row(accounting, &accounting->run, &row))
		return;

	uint64_t exits = reading.unseen_exits - accounting->written.unseen_exits;

	row.missed_ns = missed_ns(&row, profile_event(segment->profile, row.event),
	                          reading.missed_weight - accounting->written.missed_weight);
	row.container = segment_group_row(segment, NULL);
	row.scope = meter->scope;
	row.is_partial = accounting->samples->containers->len > 0;
	row.is_rough = exits * ROUGH_NS_PER_EXIT > row.cpu_ns;
	profile_add_account(segment->profile, row);
	accounting->written = reading;
}

static void write_container(struct accounting *accounting, struct group *group, uint64_t told_until)
{
	struct account_row row;

	if (accounting->samples->is_ending)
		cpu_account_close(&group->account, told_until);
	else
		cpu_account_settle(&group->account, told_until);
	if (!group->row || !accounting->meter->covers(accounting->meter, group->path) ||
	    !take_row(accounting, &group->account, &row))
		return;
	row.container = group->row;
	row.scope = ACCOUNT_CONTAINER;
	row.is_partial = group->account.has_inner_container;
	group->account.has_inner_container = false;
	profile_add_account(accounting->samples->namer.segment->profile, row);
}

uint64_t accounting_write(struct accounting *accounting, uint64_t told_until)
{
	uint64_t skipped_before = accounting->written.skipped_samples;

	if (!accounting->meter)
		return 0;
	write_run(accounting, told_until);
	vec_each(group, &accounting->samples->timeline->groups->all) {
		if ((*group)->path && (*group)->names.name)
			write_container(accounting, *group, told_until);
	}
	return accounting->written.skipped_samples - skipped_before;
}
