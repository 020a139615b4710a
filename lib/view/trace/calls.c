#include "view/trace/calls.h"

#include "base/alloc.h"
#include "base/clock.h"
#include "base/map.h"
#include "base/number.h"
#include "base/sort.h"
#include "view/labels.h"
#include "view/time_order.h"

/* The kernel reports a loss only once there is room again, which can be in the next span. */
#define LOSS_MARGIN_NS (250 * NS_PER_MS)
/* The owner of a call that began in a thread, or on a CPU, that was not asked for. */
#define NO_GROUP 0

struct group_key {
	string_id container; /* its name */
	string_id function;
};

struct timed_call {
	uint64_t duration;
	uint32_t group;
	uint32_t place;
};

struct pairing {
	const struct profile *profile;
	struct calls *calls;
	row_id *labels;
	uint64_t *first_hit_times; /* for each task, if it got its probes late */
	struct open_calls open;
	struct row_set groups;
	VEC(struct timed_call) timed;
	struct map shared_places; /* where calls that looked the same have overlapped */
	VEC(struct span_row) losses;
	size_t losses_begun;
	uint64_t doubt_end_time; /* of the losses that have begun */
	bool heeds_losses;
};

/* Calls come in order of their ends. */
static bool is_doubtful(struct pairing *pairing, uint64_t begin_time, uint64_t end_time)
{
	for (; pairing->losses_begun < pairing->losses.len; pairing->losses_begun++) {
		const struct span_row *loss = &pairing->losses.items[pairing->losses_begun];

		if (loss->begin_time > end_time + LOSS_MARGIN_NS)
			break;
		pairing->doubt_end_time = max_u64(pairing->doubt_end_time, loss->end_time);
	}
	return begin_time < pairing->doubt_end_time;
}

/* One more than its index. */
static uint32_t group_of(struct pairing *pairing, const struct sample *entry, string_id function)
{
	const struct profile *profile = pairing->profile;
	row_id label = pairing->labels[profile_task(profile, entry->task)->container];
	struct group_key key = { profile_label(profile, label)->name, function };
	uint32_t number = row_set_add(&pairing->groups, &key);

	if (number > pairing->calls->groups.len)
		vec_push(&pairing->calls->groups,
		         (struct call_group){ .label = label,
		                              .function = profile_string(profile, function),
		                              .roles = entry->site_roles });
	return number;
}

static void add_untimed(struct calls *calls, uint32_t group, enum call_end end)
{
	calls->groups.items[group - 1].untimed[end]++;
	calls->unpaired_entries++;
}

static void take_call(void *context, const struct ended_call *call)
{
	struct pairing *pairing = context;

	if (call->owner == NO_GROUP)
		return;
	if (call->end != CALL_RETURNED)
		add_untimed(pairing->calls, call->owner, call->end);
	else if (is_doubtful(pairing, call->begin_time, call->end_time) && pairing->heeds_losses)
		pairing->calls->doubtful++;
	else
		vec_push(&pairing->timed, (struct timed_call){ call->end_time - call->begin_time,
		                                               call->owner, call->place });
}

/* Unless its entry was lost, a return too many shows that calls have overlapped in its place. */
static void take_unpaired_return(struct pairing *pairing, const struct call_hit *hit)
{
	uint32_t place = open_calls_reused_place(&pairing->open, hit);

	pairing->calls->unpaired_returns += !(hit->marks.roles & SITE_UNSELECTED);
	if (place && !is_doubtful(pairing, 0, hit->time))
		map_put(&pairing->shared_places, place, pairing);
}

static uint64_t blind_time_of(const struct pairing *pairing, const struct sample *sample)
{
	uint64_t *time = &pairing->first_hit_times[sample->task];

	if (!*time && (sample->site_roles & SITE_IN_LATE_THREAD))
		*time = sample->time;
	return *time;
}

static bool take_hit(const struct sample *sample, void *context)
{
	struct pairing *pairing = context;
	const struct task_row *task = profile_task(pairing->profile, sample->task);
	uint64_t host = profile_container(pairing->profile, task->container)->host;
	struct call_hit hit = {
		.time = sample->time,
		.blind_time = blind_time_of(pairing, sample),
		.process = host << 32 | task->pid,
		.function = profile_event(pairing->profile, sample->event)->name,
		.cpu = sample->cpu,
		.marks = { sample->site_roles, sample->stack_mark, sample->caller_mark },
	};

	if ((hit.marks.roles & (SITE_ENTRY | SITE_UNSELECTED)) == SITE_ENTRY && hit.function)
		hit.owner = group_of(pairing, sample, hit.function);
	if (!hit.marks.stack && hit.owner != NO_GROUP)
		add_untimed(pairing->calls, hit.owner, CALL_UNFINISHED);
	if (!(hit.marks.stack && open_calls_add(&pairing->open, &hit)) &&
	    (hit.marks.roles & SITE_RETURN))
		take_unpaired_return(pairing, &hit);
	return true;
}

static void keep_durations(const struct pairing *pairing)
{
	vec_each(call, &pairing->timed) {
		if (map_get(&pairing->shared_places, call->place))
			add_untimed(pairing->calls, call->group, CALL_AMBIGUOUS);
		else
			vec_push(&pairing->calls->groups.items[call->group - 1].durations,
			         call->duration);
	}
}

static void pair_hits(struct calls *calls, const struct profile *profile, bool heeds_losses)
{
	struct pairing pairing = { .profile = profile,
		                   .calls = calls,
		                   .labels = labels_resolve(profile),
		                   .heeds_losses = heeds_losses };

	*calls = (struct calls){ 0 };
	pairing.first_hit_times = xcalloc(profile_count(profile, TABLE_TASK), sizeof(uint64_t));
	row_set_init(&pairing.groups, sizeof(struct group_key));
	for (row_id span = 1; span < profile_count(profile, TABLE_SPAN); span++) {
		if (profile_span(profile, span)->lost_samples)
			vec_push(&pairing.losses, *profile_span(profile, span));
	}
	open_calls_init(&pairing.open, take_call, &pairing);
	time_order_each(&profile->samples, take_hit, &pairing);
	open_calls_deinit(&pairing.open);
	keep_durations(&pairing);
	vec_free(&pairing.timed);
	vec_free(&pairing.losses);
	map_deinit(&pairing.shared_places);
	row_set_deinit(&pairing.groups);
	free(pairing.first_hit_times);
	free(pairing.labels);
}

static int compare_durations(const void *a, const void *b, void *context)
{
	(void)context;
	return compare_u64(*(const uint64_t *)a, *(const uint64_t *)b);
}

static int compare_groups(const void *a, const void *b, void *context)
{
	(void)context;
	return compare_u64(((const struct call_group *)b)->durations.len,
	                   ((const struct call_group *)a)->durations.len);
}

static bool calls_have_durations(const struct calls *calls)
{
	vec_each(group, &calls->groups) {
		if (group->durations.len)
			return true;
	}
	return false;
}

void calls_init(struct calls *calls, const struct profile *profile)
{
	pair_hits(calls, profile, true);
	if (calls->doubtful && !calls_have_durations(calls)) {
		uint64_t doubtful = calls->doubtful;

		calls_deinit(calls);
		pair_hits(calls, profile, false);
		calls->doubtful = doubtful;
		calls->has_only_doubtful = true;
	}
	vec_each(group, &calls->groups)
		vec_sort(&group->durations, compare_durations, NULL);
	vec_sort(&calls->groups, compare_groups, NULL);
}

void calls_deinit(struct calls *calls)
{
	vec_each(group, &calls->groups)
		vec_free(&group->durations);
	vec_free(&calls->groups);
}

uint64_t calls_percentile(const struct call_group *group, unsigned percent)
{
	return group->durations.items[(group->durations.len * percent - 1) / 100];
}
