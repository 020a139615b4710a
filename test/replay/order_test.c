/* Forks, execs, exits and losses: each sample gets the maps of its own moment, or no name. */
#include "base/alloc.h"
#include "base/number.h"
#include "replay.h"

TEST(replay_a_process_from_before_the_start_is_named)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	sample(&replay, SHELL, 2);
	sample_at(&replay, SHELL, COLD_PC);
	stop(&replay);
	check_stacks(&replay, "host;sh;sh_main;sh_cold 1\n"
	                      "host;sh;sh_main;sh_hot 2\n");
}

TEST(replay_samples_before_and_after_an_exec_in_one_round)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	do_fork(&replay, SHELL, 20);
	sample(&replay, 20, 1);
	do_exec(&replay, 20, "/bin/app");
	sample(&replay, 20, 2);
	do_exec(&replay, 20, "/bin/tool");
	sample(&replay, 20, 3);
	do_exit(&replay, 20);
	stop(&replay);
	check_stacks(&replay, "host;app;app_main;app_hot 2\n"
	                      "host;sh;sh_main;sh_hot 1\n"
	                      "host;tool;tool_main;tool_hot 3\n");
}

TEST(replay_side_band_in_the_wrong_order)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	run_in(&replay, 0, 20, "/bin/app");
	sample(&replay, 20, 1);
	/* The fork and the exec were on a CPU whose ring is read after the mapping's. */
	list_append(&replay.side_band, replay.side_band.first);
	list_append(&replay.side_band, replay.side_band.first);
	stop(&replay);
	check_stacks(&replay, "host;app;app_main;app_hot 1\n");
}

TEST(replay_a_sample_just_after_the_exit_event)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	replay.lacks_cgroup_ids = true;
	start(&replay);
	run_in(&replay, 0, 20, "/bin/app");
	pass(&replay, 100 * MS);
	do_exit(&replay, 20);
	pass(&replay, 30 * MS);
	sample(&replay, 20, 1);
	stop(&replay);
	check_stacks(&replay, "host;app;app_main;app_hot 1\n");
}

TEST(replay_a_sample_told_after_a_later_exec_gets_no_name)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);

	uint64_t before_exec = replay.world.now;

	pass(&replay, MS);
	do_exec(&replay, SHELL, "/bin/app");
	pass(&replay, 100 * MS);
	sample_at(&replay, SHELL, HOT_PC)->time = before_exec;
	stop(&replay);
	check_stacks(&replay, "host;app;[cut];[unknown] 1\n");
}

TEST(replay_a_reused_pid_while_its_former_samples_wait)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	delay_jobs(&replay, "load", 500 * MS, 1);
	run_in(&replay, make_container(&replay, "first"), 20, "/old");
	sample(&replay, 20, 1);
	pass(&replay, 100 * MS);
	do_exit(&replay, 20);
	run_in(&replay, make_container(&replay, "second"), 20, "/new");
	sample(&replay, 20, 2);
	stop(&replay);
	check_stacks(&replay, "first;old;old_main;old_hot 1\n"
	                      "second;new;new_main;new_hot 2\n");
}

TEST(replay_a_slow_scan_does_not_undo_an_exec)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	replay.loses_side_band = true;
	run_in(&replay, 0, 20, "/bin/old");
	replay.loses_side_band = false;
	delay_jobs(&replay, "scan", 200 * MS, 1);
	sample(&replay, 20, 1);
	pass(&replay, 100 * MS);
	do_exec(&replay, 20, "/bin/new");
	pass(&replay, 200 * MS);
	sample(&replay, 20, 2);
	stop(&replay);
	check_stacks(&replay, "host;:20;[cut];[unknown] 1\n"
	                      "host;new;new_main;new_hot 2\n");
}

TEST(replay_lost_and_shed_samples_are_counted)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	sample(&replay, SHELL, 1);
	tell(&replay, (struct event){ EVENT_LOST, .lost = 7 });
	pass(&replay, 2 * NS_PER_S);
	replay.pipeline.is_shedding = true;
	sample(&replay, SHELL, 3);
	stop(&replay);
	check_report(&replay, "1 sample, 10 lost");
}

TEST(replay_branches_keep_their_order_while_tables_are_late)
{
	static const uint64_t into_plugin[] = { MAIN_PC, JIT_PC + 0x210, 0 };
	static const uint64_t within_shell[] = { MAIN_PC, COLD_PC, 0 };
	auto_replay struct replay replay;
	struct event batch = { EVENT_BRANCHES, SHELL, SHELL, .branches.has_steady_maps = true };
	auto_buffer struct buffer targets = { 0 };

	replay_init(&replay);
	start(&replay);
	sample(&replay, SHELL, 1);
	pass(&replay, 100 * MS);
	delay_jobs(&replay, "load", 300 * MS, 1);
	do_map(&replay, SHELL, JIT_PC, "/lib/plugin");
	tell(&replay, batch)->branches.records = cur_make(into_plugin, sizeof(into_plugin));
	tell(&replay, batch)->branches.records = cur_make(within_shell, sizeof(within_shell));
	stop(&replay);

	const struct profile *profile = &replay.report.profile;

	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		row_id frame = profile_stack(profile, it.sample.stack)->frame;
		row_id function = profile_frame(profile, frame)->function;

		buffer_printf(&targets, "%s ",
		              profile_string(profile, profile_function(profile, function)->name));
	}
	CHECK_TEXT(buffer_text(&targets), "sh_hot plugin_hot sh_cold ");
}

/* Pids 20 to 23 start, exec and exit at random, and each kind of job is late by a random time. A
 * process lives long enough for its file to be opened, so no delay may change the report. */
TEST(replay_random_scripts_give_their_true_counts_whatever_is_late)
{
	static const char *const programs[] = { "/bin/a", "/bin/b", "/bin/c" };
	static const char *const classes[] = { "place", "open", "load", "name container", "close" };

	for (int script = 0; script < 100; script++) {
		auto_replay struct replay replay;
		auto_buffer struct buffer expected = { 0 };
		unsigned counts[COUNT_OF(programs)] = { 0 };
		uint64_t exec_times[4] = { 0 };

		replay_init(&replay);
		replay.lacks_cgroup_ids = script % 2;
		start(&replay);

		uint32_t box = make_container(&replay, "box");

		run_in(&replay, box, 19, "/init");
		for (size_t i = 0; i < COUNT_OF(classes); i++)
			delay_jobs(&replay, classes[i], test_random_below(i == 2 ? 900 : 40) * MS,
			           FOR_EVER);
		for (int step = 0; step < 200; step++) {
			uint32_t at = (uint32_t)test_random_below(COUNT_OF(exec_times));
			const struct fake_process *process =
				map_get(&replay.world.processes, 20 + at);
			uint64_t choice = test_random_below(8);

			if (!process) {
				run_in(&replay, box, 20 + at,
				       programs[choice % COUNT_OF(programs)]);
				exec_times[at] = replay.world.now;
			} else if (choice == 0 && replay.world.now > exec_times[at] + 100 * MS) {
				do_exit(&replay, 20 + at);
			} else if (choice < 3) {
				pass(&replay, test_random_below(60) * MS);
			} else {
				sample(&replay, 20 + at, 1);
				counts[*base_name(process->program) - 'a']++;
			}
		}
		stop(&replay);
		for (int name = 'a'; name <= 'c'; name++) {
			if (counts[name - 'a'])
				buffer_printf(&expected, "box;%c;%c_main;%c_hot %u\n", name, name,
				              name, counts[name - 'a']);
		}
		check_stacks(&replay, buffer_text(&expected));
	}
}

TEST(replay_a_costly_rule_costs_the_same_when_it_is_cached)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	replay.world.boxes.items[0].rule_nops = 10 * (size_t)MAX_WALK_STEPS;
	start(&replay);
	for (int i = 0; i < 3; i++) {
		sample_at(&replay, SHELL, COLD_PC);
		pass(&replay, 100 * MS);
	}
	stop(&replay);
	check_stacks(&replay, "host;sh;[cut];sh_cold 3\n");
}

/* A walker goes by the maps that the round began with. */
TEST(replay_code_that_is_mapped_within_a_round_has_its_callers)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	sample(&replay, SHELL, 1);
	pass(&replay, 500 * MS);
	do_map(&replay, SHELL, PLUGIN_PC, "/lib/plugin");
	sample_at(&replay, SHELL, PLUGIN_PC + (HOT_PC - PROGRAM_PC));
	pass(&replay, 500 * MS);
	stop(&replay);
	check_stacks(&replay, "host;sh;sh_main;plugin_hot 1\n"
	                      "host;sh;sh_main;sh_hot 1\n");
}
