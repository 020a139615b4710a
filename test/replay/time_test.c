/* Stalls, signals and clocks. */
#include "replay.h"

#define HANGS (100 * NS_PER_S)

static void sample_around_a_stall(struct replay *replay, const char *class, uint64_t pc)
{
	start(replay);
	delay_jobs(replay, class, HANGS, 1);
	do_exec(replay, SHELL, "/bin/app");
	for (int i = 0; i < 2; i++) {
		struct event *event = sample_at(replay, SHELL, pc);

		if (pc == KERNEL_PC)
			event->sample =
				(struct sample_event){ .pc = pc, .period = MS, .in_kernel = true };
		pass(replay, 12 * NS_PER_S);
		CHECK_EQ(replay->pipeline.samples.parked.len, 0);
	}
	stop(replay);
}

TEST(replay_a_file_is_tried_again_after_a_stall)
{
	for (int stage = 0; stage < 2; stage++) {
		auto_replay struct replay replay;

		replay_init(&replay);
		sample_around_a_stall(&replay, stage ? "load" : "open", HOT_PC);
		check_stacks(&replay, "host;app;[cut];[app] 1\n"
		                      "host;app;app_main;app_hot 1\n");
		check_report(&replay, "took too long to read");
	}
}

TEST(replay_the_kernel_is_tried_again_after_a_stall)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	sample_around_a_stall(&replay, "read kernel", KERNEL_PC);
	check_stacks(&replay, "host;app;[unknown]_[k] 1\n"
	                      "host;app;idle_[k] 1\n");
}

TEST(replay_a_file_that_always_stalls_is_tried_ever_more_seldom)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	delay_jobs(&replay, "open", HANGS, FOR_EVER);
	do_exec(&replay, SHELL, "/bin/app");
	for (int tick = 0; tick < 600; tick++) {
		sample(&replay, SHELL, 1);
		pass(&replay, 100 * MS);
	}
	stop(&replay);
	/* The shell's own, then after rests of 0, 1, 2, 4, 8 and 16 seconds. */
	CHECK_EQ(count_jobs(&replay, "open"), 1 + 6);
	check_stacks(&replay, "host;app;[cut];[app] 600\n");
}

TEST(replay_a_sample_whose_placement_stalls_is_still_named)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	sample_around_a_stall(&replay, "place", HOT_PC);
	check_stacks(&replay, "host;app;app_main;app_hot 2\n");
}

/* Returns how long the start took, with Ctrl-C after 100 ms. */
static uint64_t interrupt_start(struct replay *replay)
{
	uint64_t began_at = replay->world.now;

	vec_push(&replay->world.signal_times, began_at + 100 * MS);
	start(replay);
	CHECK(replay->pipeline.signal);
	return replay->world.now - began_at;
}

TEST(replay_ctrl_c_ends_the_first_scan)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	delay_jobs(&replay, "scan", HANGS, 1);
	CHECK_EQ(interrupt_start(&replay), 100 * MS);
}

TEST(replay_ctrl_c_ends_the_set_up_of_probes)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	replay.source_ready_at = replay.world.now + HANGS;
	CHECK_EQ(interrupt_start(&replay), 100 * MS);
}

/* Returns how long the stop took, with tables that need 5 s and a signal after that long. */
static uint64_t interrupt_stop(struct replay *replay, uint64_t signal_ns)
{
	start(replay);
	delay_jobs(replay, "load", 5 * NS_PER_S, 1);
	sample(replay, SHELL, 1);

	uint64_t began_at = replay->world.now;

	vec_push(&replay->world.signal_times, began_at + signal_ns);
	stop(replay);
	return replay->world.now - began_at;
}

TEST(replay_ctrl_c_ends_the_last_wait)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	CHECK_EQ(interrupt_stop(&replay, NS_PER_S), NS_PER_S);
	check_stacks(&replay, "host;sh;[cut];[sh] 1\n");
	check_report(&replay, "took too long to read");
}

TEST(replay_the_echo_of_the_first_ctrl_c_costs_no_name)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	CHECK_EQ(interrupt_stop(&replay, 10 * MS), 5 * NS_PER_S);
	check_stacks(&replay, "host;sh;sh_main;sh_hot 1\n");
}
