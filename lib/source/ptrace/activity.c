#include "source/ptrace/activity.h"

#include "base/clock.h"
#include "base/number.h"
#include "system/procfs.h"

#define CLOCKS_DIFFER_NS (100 * NS_PER_US)
/* From the timer's interrupt until both the main thread and a worker have woken. */
#define PROMPT_NS (300 * NS_PER_US)
#define PERIODS_UNTIL_OVERDUE 3
#define BRIEF_CALL_NS (200 * NS_PER_US)

enum position activity_look(struct activity *activity, struct cursor status, struct schedstat now)
{
	struct switches switches = switches_parse(status);
	bool is_runnable = proc_status_state(status) == 'R';
	bool has_slept = switches.sleeps != activity->switches.sleeps;
	bool was_preempted = switches.preemptions != activity->switches.preemptions;
	bool has_run = now.cpu_ns != activity->seen.cpu_ns;
	int64_t surplus = (int64_t)(now.arrivals - switches.sleeps - switches.preemptions);

	activity->seen = now;
	activity->looked_ns = now.cpu_ns;
	activity->switches = switches;
	if (!is_runnable || surplus < activity->miscount)
		activity->miscount = surplus;
	if (!is_runnable)
		return POSITION_AWAY;
	/* A kernel that counts no arrivals leaves only the state to go by. */
	if (!now.arrivals)
		return now.is_known ? POSITION_AWAY : POSITION_ON_CPU;
	if (surplus > activity->miscount || (has_run && !has_slept && !was_preempted))
		return POSITION_ON_CPU;
	return was_preempted ? POSITION_PREEMPTED : POSITION_AWAY;
}

/* Our timer finds a thread anywhere. But if the scheduler lets us wait, the thread goes on up to
 * the next place where the scheduler is asked: its own timer, or certain system calls. A sample of
 * the first is better than none, and one of the second would make those calls hot. */
enum position activity_judge_preemption(const struct activity *activity, uint64_t left_at,
                                        uint64_t due_at, uint64_t period_ns)
{
	if (left_at + CLOCKS_DIFFER_NS < due_at)
		return POSITION_AWAY;
	if (left_at <= due_at + PROMPT_NS)
		return POSITION_PREEMPTED;
	return activity->seen.cpu_ns >= activity->weighed_ns + PERIODS_UNTIL_OVERDUE * period_ns
	               ? POSITION_PREEMPTED_LATE
	               : POSITION_AWAY;
}

bool activity_has_moved(const struct activity *activity, enum position position,
                        struct schedstat stopped)
{
	return stopped.arrivals - activity->seen.arrivals > (position != POSITION_ON_CPU);
}

/* A thread stops only at the end of its system call. One that took long is no chance place. */
bool activity_stop(struct activity *activity, enum position position, struct stop_facts facts)
{
	bool was_brief = facts.counters.cpu_ns < activity->seen.cpu_ns + BRIEF_CALL_NS;

	activity->seen = facts.counters;
	activity->switches.sleeps++;
	return !facts.has_slept &&
	       !(position == POSITION_PREEMPTED_LATE && facts.is_in_call && was_brief);
}

uint64_t activity_take_cpu_time(struct activity *activity, uint64_t limit_ns)
{
	uint64_t earliest_ns = activity->looked_ns - min_u64(activity->looked_ns, limit_ns);
	uint64_t from_ns =
		min_u64(max_u64(activity->weighed_ns, earliest_ns), activity->seen.cpu_ns);

	activity->weighed_ns = activity->seen.cpu_ns;
	return activity->weighed_ns - from_ns;
}
