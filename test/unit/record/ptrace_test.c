/* The ptrace sampler's decisions, on what /proc could say. */
#include "base/clock.h"
#include "check.h"
#include "source/ptrace/activity.h"
#include "source/ptrace/code_watch.h"
#include "source/ptrace/unsampled.h"

#define PERIOD (10 * NS_PER_MS)

static struct schedstat counters(uint64_t cpu_ms, uint64_t arrivals)
{
	return (struct schedstat){ cpu_ms * NS_PER_MS, 0, arrivals, true };
}

static enum position look(struct activity *activity, char state, unsigned sleeps,
                          unsigned preemptions, struct schedstat now)
{
	auto_free char *status = xasprintf("Name:\tx\nState:\t%c\nvoluntary_ctxt_switches:\t%u\n"
	                                   "nonvoluntary_ctxt_switches:\t%u\n",
	                                   state, sleeps, preemptions);

	return activity_look(activity, cur_of_text(status), now);
}

TEST(a_thread_is_on_a_cpu_while_it_has_come_once_more_than_it_has_left)
{
	struct activity activity = { 0 };

	CHECK_EQ(look(&activity, 'R', 0, 0, counters(0, 0)), POSITION_AWAY);
	CHECK_EQ(look(&activity, 'R', 2, 1, counters(5, 4)), POSITION_ON_CPU);
	CHECK_EQ(look(&activity, 'S', 3, 1, counters(6, 4)), POSITION_AWAY);
	/* Woken, and not yet running: its stack is that of its sleep. */
	CHECK_EQ(look(&activity, 'R', 4, 1, counters(7, 5)), POSITION_AWAY);
	CHECK_EQ(look(&activity, 'R', 4, 2, counters(9, 6)), POSITION_PREEMPTED);
}

TEST(a_kernel_that_miscounts_arrivals_hides_no_running_thread)
{
	struct activity activity = { 0 };

	CHECK_EQ(look(&activity, 'S', 9, 0, counters(1, 7)), POSITION_AWAY);
	CHECK_EQ(look(&activity, 'R', 9, 0, counters(1, 8)), POSITION_ON_CPU);
	look(&activity, 'R', 10, 0, counters(5, 8));
	CHECK_EQ(look(&activity, 'R', 10, 0, counters(15, 8)), POSITION_ON_CPU);
	CHECK_EQ(look(&activity, 'R', 0, 0, (struct schedstat){ 0 }), POSITION_ON_CPU);
}

static bool stop(struct activity *activity, enum position position, struct schedstat now,
                 bool is_in_call)
{
	return activity_stop(activity, position,
	                     (struct stop_facts){ now, activity_has_moved(activity, position, now),
	                                          is_in_call });
}

TEST(a_thread_that_slept_before_its_stop_gives_no_sample_and_keeps_its_time)
{
	struct activity activity = { 0 };

	look(&activity, 'R', 0, 0, counters(3, 1));
	CHECK(!stop(&activity, POSITION_ON_CPU, counters(4, 2), true));
	CHECK_EQ(look(&activity, 'R', 2, 1, counters(7, 3)), POSITION_PREEMPTED);
	CHECK(stop(&activity, POSITION_PREEMPTED, counters(8, 4), true));
	CHECK_EQ(activity_take_cpu_time(&activity, PERIOD), 8 * NS_PER_MS);
}

TEST(a_sample_weighs_all_of_a_long_call_but_only_some_of_the_time_before_it)
{
	struct activity activity = { 0 };

	look(&activity, 'R', 0, 0, counters(500, 1));
	CHECK(stop(&activity, POSITION_ON_CPU, counters(800, 1), true));
	CHECK_EQ(activity_take_cpu_time(&activity, PERIOD), 310 * NS_PER_MS);
}

static enum position judge(const struct activity *activity, int64_t after_tick_us)
{
	return activity_judge_preemption(activity, NS_PER_S + (uint64_t)after_tick_us * NS_PER_US,
	                                 NS_PER_S, PERIOD);
}

TEST(a_late_preemption_counts_only_if_a_sample_is_overdue_and_outside_calls)
{
	struct activity activity = { .seen = counters(10, 1) };

	CHECK_EQ(judge(&activity, 50), POSITION_PREEMPTED);
	CHECK_EQ(judge(&activity, -1000), POSITION_AWAY);
	CHECK_EQ(judge(&activity, 1000), POSITION_AWAY);
	activity.seen = counters(30, 1);
	CHECK_EQ(judge(&activity, -1000), POSITION_AWAY);
	CHECK_EQ(judge(&activity, 1000), POSITION_PREEMPTED_LATE);
	CHECK(!stop(&activity, POSITION_PREEMPTED_LATE, counters(30, 2), true));
	CHECK(stop(&activity, POSITION_PREEMPTED_LATE, counters(30, 3), false));
	CHECK(stop(&activity, POSITION_PREEMPTED_LATE, counters(40, 4), true));
}

TEST(first_samples_are_filled_up_only_from_time_that_was_used)
{
	struct unsampled sums = { .seen_ns = 4 * NS_PER_MS, .family_ns = 14 * NS_PER_MS };

	CHECK_EQ(unsampled_weigh(&sums, 2 * NS_PER_MS, PERIOD), PERIOD);
	CHECK_EQ(unsampled_weigh(&sums, 2 * NS_PER_MS, PERIOD), 4 * NS_PER_MS);
	sums.seen_ns = 100 * NS_PER_MS;
	CHECK_EQ(unsampled_weigh(&sums, NS_PER_MS, 0), NS_PER_MS);
	sums.refused_ns = sums.seen_ns;
	CHECK_EQ(unsampled_weigh(&sums, NS_PER_MS, PERIOD), NS_PER_MS);
}

TEST(missing_time_counts_as_lost_once_and_only_if_it_is_much)
{
	struct unsampled sums = { .seen_ns = 10 * NS_PER_S, .weighed_ns = 9 * NS_PER_S };

	CHECK_EQ(unsampled_take_losses(&sums, PERIOD), 0);
	sums.family_ns = 12 * NS_PER_S;
	CHECK_EQ(unsampled_take_losses(&sums, PERIOD), 300);
	CHECK_EQ(unsampled_take_losses(&sums, PERIOD), 0);
}

TEST(an_old_childs_end_adds_no_time)
{
	struct family_time time = { 0 };
	struct family_gain gain = family_time_update(
		&time, cur_of_text("7 (a) S 9) R 3 0 0 0 0 0 0 0 0 0 10 5 20 30 0"), NS_PER_S);

	CHECK_EQ(time.parent_pid, 3);
	CHECK_EQ(gain.own_ns, 150 * NS_PER_MS);
	CHECK_EQ(gain.children_ns, 500 * NS_PER_MS);
	gain = family_time_update(&time, cur_of_text("7 (a) R 3 0 0 0 0 0 0 0 0 0 11 5 9000 30 0"),
	                          2 * NS_PER_S);
	CHECK_EQ(gain.own_ns, 10 * NS_PER_MS);
	CHECK_EQ(gain.children_ns, 0);
}

#define PROGRAM "1000-2000 r-xp 0 8:1 11 /app\n"
#define VDSO "9000-a000 r-xp 0 0:0 0 [vdso]\n"

static const char *maps_text;
static uint64_t fake_time;

static uint64_t fake_now(struct machine *machine)
{
	(void)machine;
	return fake_time;
}

static size_t fake_maps(struct machine *machine, bool compares_text, struct proc_snapshot *snapshot)
{
	(void)machine;
	(void)compares_text;
	proc_snapshot_add_maps(snapshot, cur_of_text(maps_text));
	return strlen(maps_text);
}

/* Returns the change and the number of new mappings as two digits. */
static unsigned update(struct code_watch *watch, const char *maps, const char *status, uint64_t pc)
{
	struct machine machine = { .now = fake_now, .read_maps = fake_maps };
	auto_vec mmap_list added = { 0 };

	maps_text = maps;

	enum code_change change = code_watch_update(
		watch, &machine, (struct code_signs){ cur_of_text(status), pc, true }, &added);

	return change * 10 + (unsigned)added.len;
}

TEST(maps_are_read_again_at_any_sign_and_after_a_rest)
{
	struct code_watch watch = { .vdso_pc = 0x9000 };
	const char *one = PROGRAM "4000-5000 r-xp 0 8:1 12 /one.so\n" VDSO;
	const char *other = PROGRAM "4000-5000 r-xp 0 8:1 13 /other.so\n" VDSO;
	const char *jit =
		PROGRAM "4000-5000 r-xp 0 8:1 13 /other.so\n6000-7000 rwxp 0 0:0 0\n" VDSO;

	CHECK_EQ(update(&watch, PROGRAM VDSO, "VmLib: 4", 0x1000), CODE_KEPT * 10 + 2);
	CHECK_EQ(update(&watch, one, "VmLib: 8", 0x1000), CODE_KEPT * 10 + 1);
	CHECK_EQ(update(&watch, other, "VmLib: 8", 0x1000), CODE_KEPT * 10);
	fake_time += NS_PER_MS;
	CHECK_EQ(update(&watch, other, "VmLib: 8", 0x1000), CODE_REPLACED * 10 + 1);
	CHECK(!watch.is_settled);
	CHECK_EQ(update(&watch, other, "VmLib: 8", 0x1000), CODE_KEPT * 10);
	CHECK_EQ(update(&watch, jit, "VmLib: 8", 0x6000), CODE_KEPT * 10 + 1);
	CHECK_EQ(update(&watch, "", "", 0x1000), CODE_KEPT * 10);
	code_watch_deinit(&watch);
}

TEST(an_exec_shows_in_the_vdso_or_in_the_program)
{
	struct code_watch watch = { .vdso_pc = 0x8000 };

	CHECK_EQ(update(&watch, PROGRAM VDSO, "", 0x1000), CODE_OF_NEW_PROGRAM * 10 + 2);
	CHECK_EQ(update(&watch, "1000-2000 r-xp 0 8:1 14 /next\n" VDSO, "", 0x1000),
	         CODE_OF_NEW_PROGRAM * 10 + 2);
	code_watch_deinit(&watch);
}

TEST(gvisors_vdso_is_known_by_its_place)
{
	struct code_watch watch = { .vdso_pc = 0x9000 };

	CHECK_EQ(update(&watch, PROGRAM "8000-9000 r--p 0 0:0 0 [vvar]\n9000-a000 r-xp 0 0:0 0 \n",
	                "", 0x1000),
	         CODE_KEPT * 10 + 2);
	code_watch_deinit(&watch);
}
