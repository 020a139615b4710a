/* Each thread has a stack of open entries for each function. A hit's mark says how deep the
 * thread's real stack is, so entries deeper than it have ended unseen, as by longjmp. A tail call
 * has the mark of its caller, and the kernel then reports a return for each, the latest first. */
#include "view/trace/calls.h"

#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/number.h"
#include "base/sort.h"
#include "view/labels.h"
#include "view/time_order.h"

/* The kernel reports a loss only once there is room again, which can be in the next span. */
#define LOSS_MARGIN_NS (250 * NS_PER_MS)

struct entry {
	uint64_t time;
	uint32_t mark;
};

typedef VEC(struct entry) entry_stack;

struct thread_key {
	row_id host;
	uint32_t pid;
	uint32_t tid;
	uint32_t function;
};

struct group_key {
	string_id container; /* its name */
	uint32_t function;
};

struct event_role {
	uint32_t function; /* in calls.names */
	bool is_return;
};

struct pairing {
	const struct profile *profile;
	struct calls *calls;
	row_id *labels;
	struct event_role *roles;
	struct row_set threads;
	VEC(entry_stack) open; /* for each of `threads` but the zero row */
	struct row_set groups;
	VEC(struct span_row) losses;
	size_t losses_begun;
	uint64_t doubt_end_time; /* of the losses that have begun */
};

static struct event_role *roles_of_events(const struct profile *profile, struct string_set *names)
{
	row_id count = profile_count(profile, TABLE_EVENT);
	struct event_role *roles = xcalloc(count, sizeof(*roles));

	for (row_id event = 1; event < count; event++) {
		const char *name = profile_string(profile, profile_event(profile, event)->name);
		bool is_return = cur_ends_with(cur_of_text(name), RETURN_SUFFIX);
		size_t suffix_len = is_return ? strlen(RETURN_SUFFIX) : 0;
		auto_free char *function = xstrndup(name, strlen(name) - suffix_len);

		roles[event] = (struct event_role){ string_set_add(names, function), is_return };
	}
	return roles;
}

static entry_stack *open_entries(struct pairing *pairing, const struct task_row *task,
                                 uint32_t function)
{
	row_id host = profile_container(pairing->profile, task->container)->host;
	struct thread_key key = { host, task->pid, task->tid, function };
	uint32_t at = row_set_add(&pairing->threads, &key) - 1;

	if (at == pairing->open.len)
		vec_push(&pairing->open, (entry_stack){ 0 });
	return &pairing->open.items[at];
}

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

static void add_call(struct pairing *pairing, const struct task_row *task, uint32_t function,
                     uint64_t duration)
{
	struct calls *calls = pairing->calls;
	row_id label = pairing->labels[task->container];
	struct group_key key = { profile_label(pairing->profile, label)->name, function };
	uint32_t at = row_set_add(&pairing->groups, &key) - 1;

	if (at == calls->groups.len)
		vec_push(&calls->groups,
		         (struct call_group){ .label = label,
		                              .function = calls->names.strings.items[function] });
	vec_push(&calls->groups.items[at].durations, duration);
}

static bool take_hit(const struct sample *hit, void *context)
{
	struct pairing *pairing = context;
	struct calls *calls = pairing->calls;
	struct event_role role = pairing->roles[hit->event];
	const struct task_row *task = profile_task(pairing->profile, hit->task);

	if (!hit->stack_mark || !role.function) {
		calls->unpaired_entries += !role.is_return;
		calls->unpaired_returns += role.is_return;
		return true;
	}

	entry_stack *open = open_entries(pairing, task, role.function);

	while (open->len && (int32_t)(open->items[open->len - 1].mark - hit->stack_mark) < 0) {
		open->len--;
		calls->unpaired_entries++;
	}
	if (!role.is_return)
		vec_push(open, (struct entry){ hit->time, hit->stack_mark });
	else if (!open->len || open->items[open->len - 1].mark != hit->stack_mark)
		calls->unpaired_returns++;
	else if (is_doubtful(pairing, open->items[--open->len].time, hit->time))
		calls->doubtful++;
	else
		add_call(pairing, task, role.function, hit->time - open->items[open->len].time);
	return true;
}

static void pair_hits(struct calls *calls, const struct profile *profile, bool heeds_losses)
{
	struct pairing pairing = { .profile = profile,
		                   .calls = calls,
		                   .labels = labels_resolve(profile),
		                   .roles = roles_of_events(profile, &calls->names) };

	row_set_init(&pairing.threads, sizeof(struct thread_key));
	row_set_init(&pairing.groups, sizeof(struct group_key));
	for (row_id span = 1; heeds_losses && span < profile_count(profile, TABLE_SPAN); span++) {
		if (profile_span(profile, span)->lost_samples)
			vec_push(&pairing.losses, *profile_span(profile, span));
	}
	calls->unpaired_entries = 0;
	calls->unpaired_returns = 0;
	time_order_each(&profile->samples, take_hit, &pairing);
	vec_each(open, &pairing.open) {
		calls->unpaired_entries += open->len;
		vec_free(open);
	}
	vec_free(&pairing.open);
	vec_free(&pairing.losses);
	row_set_deinit(&pairing.threads);
	row_set_deinit(&pairing.groups);
	free(pairing.labels);
	free(pairing.roles);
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

void calls_init(struct calls *calls, const struct profile *profile)
{
	*calls = (struct calls){ 0 };
	string_set_init(&calls->names);
	pair_hits(calls, profile, true);
	calls->has_only_doubtful = calls->doubtful && !calls->groups.len;
	if (calls->has_only_doubtful)
		pair_hits(calls, profile, false);
	vec_each(group, &calls->groups)
		vec_sort(&group->durations, compare_durations, NULL);
	vec_sort(&calls->groups, compare_groups, NULL);
}

void calls_deinit(struct calls *calls)
{
	vec_each(group, &calls->groups)
		vec_free(&group->durations);
	vec_free(&calls->groups);
	string_set_deinit(&calls->names);
}

uint64_t calls_percentile(const struct call_group *group, unsigned percent)
{
	return group->durations.items[(group->durations.len * percent - 1) / 100];
}
