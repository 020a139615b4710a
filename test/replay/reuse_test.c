/* Code at an address that was something else before gets its own name, or none. */
#include "replay.h"

#define APP 20
#define IN_PLUGIN (PLUGIN_PC + 0x210)

static struct fake_process *start_app_with_plugin(struct replay *replay)
{
	replay_init(replay);
	start(replay);

	struct fake_process *app = run_in(replay, 0, APP, "/bin/app");

	do_map(replay, APP, PLUGIN_PC, "/lib/old");
	return app;
}

static void sample_plugin(struct replay *replay, unsigned count)
{
	while (count--)
		sample_at(replay, APP, IN_PLUGIN);
}

TEST(replay_code_moved_onto_a_file_that_never_ran)
{
	auto_replay struct replay replay;
	struct fake_process *app = start_app_with_plugin(&replay);

	sample(&replay, APP, 1);
	pass(&replay, 500 * MS);
	app->at_plugin_pc = "/lib/moved";
	sample_plugin(&replay, 2);
	pass(&replay, 500 * MS);
	/* This one starts the scan that finds the moved code. */
	sample(&replay, APP, 1);
	pass(&replay, 500 * MS);
	sample_plugin(&replay, 3);
	stop(&replay);
	check_stacks(&replay, "host;app;[cut];[unknown] 2\n"
	                      "host;app;app_main;app_hot 2\n"
	                      "host;app;app_main;moved_hot 3\n");
}

TEST(replay_anonymous_code_moved_onto_a_file_just_before_the_end)
{
	auto_replay struct replay replay;

	start_app_with_plugin(&replay)->at_plugin_pc = "//anon";
	sample_plugin(&replay, 2);
	stop(&replay);
	check_stacks(&replay, "host;app;[cut];[unknown] 2\n");
}

TEST(replay_a_file_that_ran_is_dropped_once_it_is_unmapped)
{
	auto_replay struct replay replay;
	struct fake_process *app = start_app_with_plugin(&replay);

	sample_plugin(&replay, 1);
	pass(&replay, 500 * MS);
	app->at_plugin_pc = NULL;
	sample(&replay, APP, 1000);
	pass(&replay, 500 * MS);
	app->at_plugin_pc = "/lib/moved";
	sample_plugin(&replay, 2);
	stop(&replay);
	check_stacks(&replay, "host;app;[cut];[unknown] 2\n"
	                      "host;app;app_main;app_hot 1000\n"
	                      "host;app;app_main;old_hot 1\n");
}

TEST(replay_code_moved_onto_a_busy_file_is_found_within_a_thousand_samples)
{
	auto_replay struct replay replay;
	struct fake_process *app = start_app_with_plugin(&replay);

	sample_plugin(&replay, 999);
	pass(&replay, 500 * MS);
	app->at_plugin_pc = "/lib/moved";
	sample_plugin(&replay, 5);
	stop(&replay);
	check_stacks(&replay, "host;app;[cut];[unknown] 5\n"
	                      "host;app;app_main;old_hot 999\n");
}

TEST(replay_a_check_that_sees_a_later_mapping_takes_no_name_away)
{
	for (uint64_t delay = 0; delay < 200 * MS; delay += 10 * MS) {
		auto_replay struct replay replay;
		struct fake_process *app = start_app_with_plugin(&replay);

		delay_jobs(&replay, "check maps", delay, 1);
		sample_plugin(&replay, 2);
		while (!count_jobs(&replay, "check maps"))
			pass(&replay, MS);
		/* /proc shows it before its event is read. */
		app->at_plugin_pc = "/lib/new";
		pass(&replay, delay + 1);
		do_map(&replay, APP, PLUGIN_PC, "/lib/new");
		sample_plugin(&replay, 3);
		pass(&replay, NS_PER_S);
		stop(&replay);
		check_stacks(&replay, "host;app;app_main;new_hot 3\n"
		                      "host;app;app_main;old_hot 2\n");
	}
}

TEST(replay_a_stalled_check_takes_no_name_away)
{
	auto_replay struct replay replay;

	start_app_with_plugin(&replay);
	delay_jobs(&replay, "check maps", 60 * NS_PER_S, FOR_EVER);
	sample_plugin(&replay, 2);
	stop(&replay);
	check_stacks(&replay, "host;app;app_main;old_hot 2\n");
}

TEST(replay_checks_are_few_however_many_files_come_and_go)
{
	auto_replay struct replay replay;

	start_app_with_plugin(&replay);
	for (int i = 0; i < 1000; i++) {
		do_map(&replay, APP, PLUGIN_PC, "/lib/old");
		sample_plugin(&replay, 10);
		pass(&replay, 10 * MS);
	}
	stop(&replay);
	/* Four a second, and the debt of two seconds. */
	CHECK(count_jobs(&replay, "check maps") <= 4 * (10 + 2) + 2);
	check_stacks(&replay, "host;app;app_main;old_hot 10000\n");
}

TEST(replay_a_process_that_has_ended_costs_no_check)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	run_in(&replay, 0, APP, "/bin/app");
	sample(&replay, APP, 1);
	do_exit(&replay, APP);
	stop(&replay);
	CHECK_EQ(count_jobs(&replay, "check maps"), 0);
	check_stacks(&replay, "host;app;app_main;app_hot 1\n");
}

static void sample_in_kernel(struct replay *replay, uint32_t pid)
{
	struct sample_event *sample = &sample_at(replay, pid, HOT_PC)->sample;

	sample->in_kernel = true;
	sample->pc = KERNEL_PC;
}

TEST(replay_the_former_registers_get_no_name_however_slow_an_exec_is)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	do_exec(&replay, SHELL, "/bin/app");
	sample_in_kernel(&replay, SHELL);
	/* A counter's late interrupt, whose address the source has taken away. */
	sample_at(&replay, SHELL, HOT_PC)->sample.pc = 0;
	pass(&replay, NS_PER_S);
	sample_in_kernel(&replay, SHELL);
	do_map(&replay, SHELL, VDSO_PC, "[vdso]");
	sample_in_kernel(&replay, SHELL);
	stop(&replay);
	check_stacks(&replay, "host;app;[cut];[unknown] 1\n"
	                      "host;app;[cut];idle_[k] 2\n"
	                      "host;app;app_main;app_hot;idle_[k] 1\n");
}

TEST(replay_a_thread_that_execs_after_the_first_has_long_gone_ends_its_former_self)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	run_in(&replay, 0, APP, "/bin/old");
	tell(&replay, (struct event){ EVENT_FORK, APP, APP + 1, .parent = { APP, APP } });
	tell(&replay, (struct event){ EVENT_EXIT, APP, APP, .time = 0 });
	pass(&replay, NS_PER_S);
	do_exec(&replay, APP, "/bin/new");
	sample(&replay, APP, 1);
	do_exit(&replay, APP);
	pass(&replay, NS_PER_S);
	CHECK(!map_get(&replay.pipeline.timeline.tasks.processes, APP));
	stop(&replay);
	check_stacks(&replay, "host;new;new_main;new_hot 1\n");
}

TEST(replay_a_guest_gets_no_name_of_the_host)
{
	static const uint64_t host_chain[] = { KERNEL_PC };
	static const uint64_t guest_pcs[] = { HOT_PC, KERNEL_PC };
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	for (size_t i = 0; i < COUNT_OF(guest_pcs); i++) {
		struct sample_event *sample = &sample_at(&replay, SHELL, COLD_PC)->sample;

		sample->in_guest = true;
		sample->pc = guest_pcs[i];
		sample->kernel_chain = cur_make(host_chain, sizeof(host_chain));
	}
	stop(&replay);
	check_stacks(&replay, "host;sh;[guest] 2\n");
	check_report(&replay, "inside a virtual machine");
}
