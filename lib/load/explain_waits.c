/* A long wait is written in parts, each of which begins exactly where the one before ends. A thread
 * that ran in between leaves a gap. Sleeping and then queueing for a CPU are two waits.
 *
 * The kernel does not say whether it preempted a thread or throttled it, and the stacks are the
 * same. But it counts how long a cgroup was throttled on each CPU. A throttled thread stays off
 * until its period ends, which is long beside a turn in the run queue. So a container's longest
 * waits for a CPU are the throttled ones: as many as fit into that count, of those that ended while
 * the count rose. Threads that wait on one CPU at one time take their room in it only once. */
#include "load/explain_waits.h"

#include "base/clock.h"
#include "base/number.h"
#include "base/sort.h"
#include "load/wait_frames.h"
#include "view/labels.h"
#include "view/summary.h"

/* A row of usage is written each second, from a reading that is up to a quarter of one old. */
#define USAGE_LAG_NS (1500 * NS_PER_MS)
/* Shorter waits for a CPU are everyday ones, whatever room the count leaves. */
#define MIN_THROTTLED_NS NS_PER_MS

struct part {
	uint64_t key; /* what the parts are sorted by, before their time */
	uint64_t time;
	uint64_t end_time;
	size_t number; /* among the samples of waiting */
	row_id container;
	uint16_t cpu;
	bool is_runnable;
};

typedef VEC(struct part) part_list;

struct throttling {
	VEC(struct usage_row) rows; /* in the order of time */
	uint64_t total_ns;
};

static int by_key_and_time(const void *a, const void *b, void *context)
{
	const struct part *first = a;
	const struct part *second = b;

	(void)context;
	return first->key != second->key ? compare_u64(first->key, second->key)
	                                 : compare_u64(first->time, second->time);
}

static void sort_parts(part_list *parts)
{
	sort_by_first_word(parts->items, parts->len, sizeof(struct part), by_key_and_time);
}

/* The container that a group belongs to, or else the group itself. */
static row_id owner_of(const struct profile *profile, const row_id *labels, row_id group)
{
	const struct label_row *label = profile_label(profile, labels[group]);

	return label->name ? label->container : group;
}

static void list_parts(const struct profile *profile, const row_id *labels, part_list *parts)
{
	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		const struct sample *sample = &it.sample;
		const struct task_row *task = profile_task(profile, sample->task);
		uint64_t host = profile_container(profile, task->container)->host;

		if (!event_is_off_cpu(profile, sample->event))
			continue;
		vec_push(parts, (struct part){
					.key = host << 32 | task->tid,
					.time = sample->time,
					.end_time = sample->time + sample->weight,
					.number = parts->len,
					.container = owner_of(profile, labels, task->container),
					.cpu = (uint16_t)sample->cpu,
					.is_runnable = sample->state == STATE_RUNNABLE,
				});
	}
}

static bool is_continued_by(const struct part *part, const struct part *next)
{
	return next->key == part->key && next->time == part->end_time &&
	       next->is_runnable == part->is_runnable;
}

/* Each part then has the bounds of its whole wait. */
static void join_parts(part_list *parts)
{
	struct part *items = parts->items;

	for (size_t first = 0, end; first < parts->len; first = end) {
		for (end = first + 1; end < parts->len; end++) {
			if (!is_continued_by(&items[end - 1], &items[end]))
				break;
		}
		for (size_t i = first; i < end; i++) {
			items[i].time = items[first].time;
			items[i].end_time = items[end - 1].end_time;
		}
	}
}

static int by_time(const void *a, const void *b, void *context)
{
	(void)context;
	return compare_u64(((const struct usage_row *)a)->time,
	                   ((const struct usage_row *)b)->time);
}

/* For each container. */
static struct throttling *list_throttling(const struct profile *profile, const row_id *labels)
{
	row_id count = profile_count(profile, TABLE_CONTAINER);
	struct throttling *all = xcalloc(count, sizeof(*all));

	for (row_id id = 1; id < profile_count(profile, TABLE_USAGE); id++) {
		const struct usage_row *row = profile_usage(profile, id);
		struct throttling *own = &all[owner_of(profile, labels, row->container)];

		if (row->throttled_ns)
			vec_push(&own->rows, *row);
		own->total_ns += row->throttled_ns;
	}
	for (row_id id = 0; id < count; id++)
		vec_sort(&all[id].rows, by_time, NULL);
	return all;
}

static bool may_be_throttled(const struct part *part, const struct throttling *throttling)
{
	size_t known = vec_count_up_to(&throttling->rows, time, part->end_time + USAGE_LAG_NS);
	uint64_t length = part->end_time - part->time;

	return part->is_runnable && length >= MIN_THROTTLED_NS &&
	       length / 2 < throttling->total_ns && known &&
	       throttling->rows.items[known - 1].time >= part->time;
}

/* The time that the waits of at least that length cover, summed over the CPUs. */
static uint64_t time_covered(const struct part *parts, size_t count, uint64_t length)
{
	uint64_t sum = 0;
	uint64_t until = 0;

	for (size_t i = 0; i < count; i++) {
		if (i && parts[i].cpu != parts[i - 1].cpu)
			until = 0;
		if (parts[i].end_time - parts[i].time < length || parts[i].end_time <= until)
			continue;
		sum += parts[i].end_time - max_u64(parts[i].time, until);
		until = parts[i].end_time;
	}
	return sum;
}

/* The length from which on one container's waits come nearest to its throttled time. */
static uint64_t least_throttled_length(const struct part *parts, size_t count, uint64_t total_ns)
{
	uint64_t low = 0;

	for (uint64_t high = 2 * total_ns; low < high;) {
		uint64_t middle = low + (high - low) / 2;

		if (time_covered(parts, count, middle) > total_ns)
			low = middle + 1;
		else
			high = middle;
	}
	if (!low)
		return 0;

	uint64_t shortfall = total_ns - time_covered(parts, count, low);

	return time_covered(parts, count, low - 1) - total_ns < shortfall ? low - 1 : low;
}

/* What is found out about one sample. */
struct finding {
	uint64_t whole_wait;
	bool is_throttled;
};

static void mark_throttled(const part_list *suspects, const struct throttling *throttling,
                           struct finding *findings)
{
	const struct part *items = suspects->items;

	for (size_t first = 0, end = 0; first < suspects->len; first = end) {
		row_id container = items[first].container;

		while (end < suspects->len && items[end].container == container)
			end++;

		uint64_t least = least_throttled_length(&items[first], end - first,
		                                        throttling[container].total_ns);

		for (size_t i = first; i < end; i++)
			findings[items[i].number].is_throttled =
				items[i].end_time - items[i].time >= least;
	}
}

/* For each sample of waiting, in their order. The caller frees the result. */
static struct finding *examine(const struct profile *profile)
{
	auto_free row_id *labels = labels_resolve(profile);
	auto_free struct throttling *throttling = list_throttling(profile, labels);
	auto_vec part_list parts = { 0 };
	size_t suspects = 0;

	list_parts(profile, labels, &parts);
	sort_parts(&parts);
	join_parts(&parts);

	struct finding *findings = xcalloc(parts.len + 1, sizeof(*findings));

	vec_each(part, &parts) {
		findings[part->number].whole_wait = part->end_time - part->time;
		part->key = (uint64_t)part->container << 32 | part->cpu;
		if (may_be_throttled(part, &throttling[part->container]))
			parts.items[suspects++] = *part;
	}
	parts.len = suspects;
	sort_parts(&parts);
	mark_throttled(&parts, throttling, findings);
	for (row_id id = 0; id < profile_count(profile, TABLE_CONTAINER); id++)
		vec_free(&throttling[id].rows);
	return findings;
}

static void explain(struct sample *sample, struct finding finding, struct wait_frames *frames)
{
	struct wait_cause cause = { finding.is_throttled ? REASON_THROTTLED : REASON_CPU, false };

	if (sample->state != STATE_RUNNABLE)
		cause = wait_frames_cause(frames, sample->stack);
	sample->reason = cause.reason;
	sample->is_idle = cause.is_idle;
	sample->whole_wait = finding.whole_wait;
}

void explain_waits(struct profile *profile)
{
	if (!summary_count_samples(profile, true))
		return;

	auto_free struct finding *findings = examine(profile);
	const struct finding *next = findings;
	struct sample_log samples = profile->samples;
	struct wait_frames frames;

	wait_frames_init(&frames, profile);
	profile->samples = (struct sample_log){ 0 };
	for (struct sample_iter it = sample_log_iter(&samples); sample_next(&it);) {
		struct sample sample = it.sample;

		if (event_is_off_cpu(profile, sample.event))
			explain(&sample, *next++, &frames);
		sample_log_append(&profile->samples, &sample);
	}
	sample_log_deinit(&samples);
	wait_frames_deinit(&frames);
}
