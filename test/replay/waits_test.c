/* Time off the CPU, around losses and changes of the clock. */
#include "replay.h"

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
