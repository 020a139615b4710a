/* Time off the CPU, around losses and changes of the clock. */
#include "replay.h"
#include "system/tracefs.h"

static struct fake_process *fall_asleep(struct replay *replay, uint32_t pid, uint64_t pc)
{
	struct fake_process *process = map_get(&replay->world.processes, pid);
	struct event *event = sample_at(replay, pid, pc);

	event->kind = KIND_OFF_CPU;
	process->sleeps_at = event->sample.user_place;
	return process;
}

static void lose_samples(struct replay *replay)
{
	replay->world.now -= NS_PER_US;
	tell(replay, (struct event){ EVENT_LOST, .lost = 1 });
}

static void check_waits(struct replay *replay, const char *folded)
{
	replay->report.spec.off_cpu = true;
	check_stacks(replay, folded);
}

static void switch_in(struct replay *replay)
{
	replay->world.now -= NS_PER_US;
	tell(replay, (struct event){ EVENT_SWITCH, SHELL, SHELL, .context_switch.is_out = false });
}

TEST(replay_a_step_of_the_wall_clock_is_no_waiting_time)
{
	for (int64_t hours = -1; hours <= 1; hours += 2) {
		auto_replay struct replay replay;

		replay_init(&replay);
		start(&replay);
		fall_asleep(&replay, SHELL, HOT_PC);
		pass(&replay, 1500 * MS);
		pipeline_take(&replay.pipeline,
		              &(struct event){ EVENT_CLOCK,
		                               .wall_offset = WALL_OFFSET +
		                                              (uint64_t)hours * 3600 * NS_PER_S });
		pass(&replay, 1500 * MS);
		switch_in(&replay);
		stop(&replay);
		check_waits(&replay, "host;sh;sh_main;sh_hot 3000000\n");
	}
}

TEST(replay_a_loss_at_the_very_end_keeps_the_open_waits)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	fall_asleep(&replay, SHELL, HOT_PC);
	pass(&replay, 500 * MS);
	replay.closing_losses = 1;
	stop(&replay);
	check_waits(&replay, "host;sh;sh_main;sh_hot 500000\n");
}

TEST(replay_a_sleeper_outlasts_any_number_of_losses)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	fall_asleep(&replay, SHELL, HOT_PC);
	delay_jobs(&replay, "find sleepers", 150 * MS, FOR_EVER);
	for (int tick = 0; tick < 35; tick++) {
		lose_samples(&replay);
		pass(&replay, 100 * MS);
	}
	stop(&replay);
	check_waits(&replay, "host;sh;sh_main;sh_hot 3500000\n");
	CHECK_EQ(count_jobs(&replay, "find sleepers"), 3 + 1);
}

/* The first second was written before the loss. */
TEST(replay_a_wait_that_ended_among_lost_samples_does_not_go_on)
{
	enum {
		RUNS,
		SLEEPS_ELSEWHERE,
		SLEEPS_DEEPER,
		WAKES_AGAIN,
		CANNOT_BE_READ,
		CASES
	};

	for (int fate = 0; fate < CASES; fate++) {
		auto_replay struct replay replay;

		replay_init(&replay);
		start(&replay);
		replay.world.now -= NS_PER_US;

		struct fake_process *process = fall_asleep(&replay, SHELL, HOT_PC);

		pass(&replay, 1500 * MS);
		lose_samples(&replay);
		if (fate == RUNS)
			process->sleeps_at = (struct user_place){ 0 };
		if (fate == SLEEPS_ELSEWHERE)
			process->sleeps_at.pc = COLD_PC;
		if (fate == SLEEPS_DEEPER)
			process->sleeps_at.sp -= 16;
		if (fate == WAKES_AGAIN)
			switch_in(&replay);
		if (fate == CANNOT_BE_READ)
			delay_jobs(&replay, "find sleepers", 100 * NS_PER_S, 1);
		pass(&replay, 5 * NS_PER_S);
		stop(&replay);
		check_waits(&replay, "host;sh;sh_main;sh_hot 1000000\n");
	}
}

TEST(replay_a_late_check_leaves_the_next_wait_alone)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	fall_asleep(&replay, SHELL, HOT_PC);
	lose_samples(&replay);
	delay_jobs(&replay, "find sleepers", 500 * MS, 1);
	pass(&replay, 1200 * MS);
	fall_asleep(&replay, SHELL, COLD_PC)->sleeps_at = (struct user_place){ 0 };
	pass(&replay, 400 * MS);
	switch_in(&replay);
	stop(&replay);
	check_waits(&replay, "host;sh;sh_main;sh_cold 400000\n");
}

static void wake(struct replay *replay)
{
	replay->world.now -= NS_PER_US;
	tell(replay, (struct event){ EVENT_WAKEUP, .tid = SHELL });
}

/* One wait as the kernel shows it: by the tracepoint, and in /proc. */
static void wait_for(struct replay *replay, uint64_t asleep_ms, uint64_t queued_ms, bool ends)
{
	struct fake_process *process = fall_asleep(replay, SHELL, HOT_PC);

	process->queueing.is_known = true;
	process->queueing.is_runnable = false;
	if (!asleep_ms) {
		replay->world.now -= NS_PER_US;
		tell(replay, (struct event){ EVENT_SWITCH, SHELL, SHELL,
		                             .context_switch = { true, true } });
	}
	pass(replay, asleep_ms * MS);
	if (replay->info.tells_wakeups && asleep_ms)
		wake(replay);
	process->queueing.is_runnable = true;
	pass(replay, queued_ms * MS);
	if (!ends)
		return;
	switch_in(replay);
	process->queueing.queued_ns += queued_ms * MS;
}

/* In milliseconds. */
static void check_states(struct replay *replay, const char *expected)
{
	auto_buffer struct buffer text = { 0 };
	uint64_t ns[STATE_BLOCKED + 1] = { 0 };
	uint64_t estimated = 0;

	for (struct sample_iter it = sample_log_iter(&replay->report.profile.samples);
	     sample_next(&it);) {
		ns[it.sample.state] += it.sample.weight;
		estimated += it.sample.is_estimate ? it.sample.weight : 0;
	}
	buffer_printf(&text, "%.0f blocked, %.0f runnable, %.0f estimated",
	              (double)ns[STATE_BLOCKED] / MS, (double)ns[STATE_RUNNABLE] / MS,
	              (double)estimated / MS);
	CHECK_TEXT(buffer_text(&text), expected);
	replay->report.spec.off_cpu = true;
	CHECK_EQ(!!strstr(notes_of(&replay->report), "is an estimate"), estimated > 0);
}

static void start_waits(struct replay *replay, bool tells_wakeups)
{
	replay_init(replay);
	replay->info.tells_wakeups = tells_wakeups;
	start(replay);
}

TEST(replay_a_woken_thread_is_runnable_until_it_runs)
{
	for (int is_told = 0; is_told <= 1; is_told++) {
		auto_replay struct replay replay;

		start_waits(&replay, is_told);
		for (int turn = 0; turn < 20; turn++) {
			wait_for(&replay, 40, 60, true);
			wait_for(&replay, 0, 30, true);
		}
		stop(&replay);
		check_states(&replay, is_told ? "800 blocked, 1800 runnable, 0 estimated"
		                              : "800 blocked, 1800 runnable, 1200 estimated");
		CHECK_EQ(count_jobs(&replay, "read schedstat") == 0, is_told);
	}
}

TEST(replay_a_thread_starves_across_flushes)
{
	for (int is_told = 0; is_told <= 1; is_told++) {
		auto_replay struct replay replay;

		start_waits(&replay, is_told);
		wait_for(&replay, 2600, 3000, true);
		wait_for(&replay, 700, 0, true);
		stop(&replay);
		check_states(&replay, is_told ? "3300 blocked, 3000 runnable, 0 estimated"
		                              : "3300 blocked, 3000 runnable, 3000 estimated");
	}
}

/* Only /proc's state tells of such a wait, and two looks at it are up to 350 ms apart. */
TEST(replay_a_thread_starves_until_the_end)
{
	for (int is_told = 0; is_told <= 1; is_told++) {
		auto_replay struct replay replay;
		uint64_t runnable = 0;
		uint64_t margin = is_told ? 0 : 175 * MS;

		start_waits(&replay, is_told);
		wait_for(&replay, 400, 3000, false);
		stop(&replay);
		for (struct sample_iter it = sample_log_iter(&replay.report.profile.samples);
		     sample_next(&it);)
			runnable += it.sample.state == STATE_RUNNABLE ? it.sample.weight : 0;
		CHECK(runnable >= 3000 * MS - margin && runnable <= 3000 * MS + margin);
	}
}

TEST(replay_a_wake_up_that_is_told_late_leaves_the_next_wait_alone)
{
	auto_replay struct replay replay;

	start_waits(&replay, true);
	fall_asleep(&replay, SHELL, HOT_PC);
	tell(&replay, (struct event){ EVENT_WAKEUP, .tid = SHELL })->time -= MS;
	pass(&replay, 100 * MS);
	stop(&replay);
	check_states(&replay, "100 blocked, 0 runnable, 0 estimated");
}

TEST(replay_queueing_among_lost_samples_goes_to_no_sleep)
{
	auto_replay struct replay replay;

	start_waits(&replay, false);
	wait_for(&replay, 600, 0, true);
	((struct fake_process *)map_get(&replay.world.processes, SHELL))->queueing.queued_ns +=
		50 * MS;
	lose_samples(&replay);
	wait_for(&replay, 600, 0, true);
	stop(&replay);
	check_states(&replay, "1200 blocked, 0 runnable, 0 estimated");
}

TEST(replay_the_last_sleeps_of_a_thread_are_divided_as_those_before)
{
	for (int exits = 0; exits <= 1; exits++) {
		auto_replay struct replay replay;

		start_waits(&replay, false);
		for (int turn = 0; turn < 12; turn++) {
			if (turn == 8 && !exits)
				delay_jobs(&replay, "read schedstat", 100 * NS_PER_S, FOR_EVER);
			wait_for(&replay, 40, 60, true);
		}
		if (exits)
			do_exit(&replay, SHELL);
		stop(&replay);
		check_states(&replay, "480 blocked, 720 runnable, 720 estimated");
	}
}

TEST(replay_sleeps_that_are_held_back_keep_their_own_stacks_and_names)
{
	auto_replay struct replay replay;

	start_waits(&replay, false);
	sample(&replay, SHELL, 1);
	wait_for(&replay, 300, 0, true);
	for (int turn = 0; turn < 6; turn++) {
		if (turn == 4)
			tell(&replay,
			     (struct event){ EVENT_COMM, SHELL, SHELL, .comm.name = "new" });
		fall_asleep(&replay, SHELL, turn % 2 ? COLD_PC : HOT_PC);
		pass(&replay, (uint64_t)(turn + 1) * MS);
		switch_in(&replay);
	}
	stop(&replay);
	check_waits(&replay, "host;sh;sh_main;sh_hot 304000\nhost;sh;sh_main;sh_cold 6000\n"
	                     "host;new;sh_main;sh_hot 5000\nhost;new;sh_main;sh_cold 6000\n");
}

TEST(queueing_is_the_second_figure_and_the_state_follows_the_name)
{
	struct cursor figures = cur_of_text("431878 70863 12\n");
	struct thread_queueing found = queueing_parse(figures, cur_of_text("7 (a) S (b) R 1 7"));

	CHECK(found.is_known && found.is_runnable);
	CHECK_EQ(found.queued_ns, 70863);
	CHECK(!queueing_parse(figures, cur_of_text("7 (a) R (b) D 1 7")).is_runnable);
	CHECK(!queueing_parse(cur_of_text("0 0 0\n"), cur_of_text("7 (a) R")).is_known);
	CHECK(!queueing_parse(figures, cur_of_text("")).is_known);
}

TEST(a_tracepoints_field_is_found_by_its_whole_name)
{
	struct cursor format = cur_of_text("name: sched_wakeup\nformat:\n"
	                                   "\tfield:int common_pid;\toffset:4;\tsize:4;\n\n"
	                                   "\tfield:pid_t pid;\toffset:24;\tsize:4;\n");

	CHECK_EQ(tracefs_field_offset(format, "pid_t pid"), 24);
	CHECK_EQ(tracefs_field_offset(format, "pid_t p"), 0);
}

TEST(sleep_places_are_the_last_two_words_of_the_line)
{
	static const struct {
		const char *line;
		struct user_place place;
	} cases[] = {
		{ "202 0x55d0 0x80 0x0 0x0 0x0 0xffffffff 0x7ffd10 0x7f3a20\n",
		  { 0x7ffd10, 0x7f3a20 } },
		{ "-1 0x7ffd10 0x401000\n", { 0x7ffd10, 0x401000 } },
		{ "running\n", { 0 } },
		{ "", { 0 } },
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct user_place place = sleeper_parse(cur_of_text(cases[i].line));

		CHECK_EQ(place.sp, cases[i].place.sp);
		CHECK_EQ(place.pc, cases[i].place.pc);
	}
}
