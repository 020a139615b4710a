/* After lost records, and after a time outside the sampled cgroups, a process keeps the names that
 * /proc confirms, and no others. */
#include "base/alloc.h"
#include "record/detached.h"
#include "replay.h"

#define APP 20
#define IN_PLUGIN (PLUGIN_PC + 0x210)

TEST(replay_a_lost_exec_gives_no_stale_name)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	sample(&replay, SHELL, 1);
	replay.loses_side_band = true;
	do_exec(&replay, SHELL, "/bin/app");
	replay.loses_side_band = false;
	tell(&replay, (struct event){ EVENT_GAP, .lost = 2 });
	sample(&replay, SHELL, 2);
	pass(&replay, 200 * MS);
	sample(&replay, SHELL, 3);
	stop(&replay);
	check_stacks(&replay, "host;:10;[cut];[unknown] 2\n"
	                      "host;app;app_main;app_hot 3\n"
	                      "host;sh;sh_main;sh_hot 1\n");
	check_report(&replay, "mappings");
}

TEST(replay_gaps_of_many_cpus_do_not_each_scan_every_process)
{
	auto_replay struct replay replay;

	replay_init(&replay);
	start(&replay);
	for (uint32_t pid = 20; pid < 39; pid++)
		do_fork(&replay, SHELL, pid);
	delay_jobs(&replay, "scan", NS_PER_S, FOR_EVER);
	for (int cpu = 0; cpu < 256; cpu++) {
		tell(&replay, (struct event){ EVENT_GAP, .lost = 1 });
		pass(&replay, MS);
	}
	pass(&replay, 3 * NS_PER_S);
	sample(&replay, 20, 1);
	stop(&replay);
	/* The first scan, one for the first gap, and one since later gaps made that stale. */
	CHECK_EQ(count_jobs(&replay, "scan"), 1 + 20 + 20);
	check_stacks(&replay, "host;sh;sh_main;sh_hot 1\n");
}

static void start_app(struct replay *replay)
{
	replay_init(replay);
	start(replay);
	run_in(replay, 0, APP, "/bin/app");
	do_map(replay, APP, PLUGIN_PC, "/lib/old");
	sample_at(replay, APP, IN_PLUGIN);
	pass(replay, 500 * MS);
}

static void tell_gap(struct replay *replay)
{
	tell(replay, (struct event){ EVENT_GAP, .lost = 1 });
}

static void tell_move(struct replay *replay, bool is_inside)
{
	tell(replay, (struct event){ EVENT_MOVE, APP, APP, .is_inside = is_inside });
}

static void map_untold(struct replay *replay, const char *path)
{
	replay->loses_side_band = true;
	do_map(replay, APP, PLUGIN_PC, path);
	replay->loses_side_band = false;
}

TEST(replay_a_gap_costs_only_the_process_that_changed_its_names)
{
	auto_replay struct replay replay;

	start_app(&replay);
	tell_gap(&replay);
	map_untold(&replay, "/lib/new");
	sample(&replay, SHELL, 5);
	sample_at(&replay, APP, IN_PLUGIN);
	pass(&replay, 200 * MS);
	sample_at(&replay, APP, IN_PLUGIN);
	stop(&replay);
	check_stacks(&replay, "host;:20;[cut];[unknown] 1\n"
	                      "host;app;app_main;new_hot 1\n"
	                      "host;app;app_main;old_hot 1\n"
	                      "host;sh;sh_main;sh_hot 5\n");
}

TEST(replay_a_gap_in_every_round_costs_no_name_and_few_checks)
{
	auto_replay struct replay replay;

	start_app(&replay);
	for (int round = 0; round < 400; round++) {
		sample(&replay, APP, 1);
		tell_gap(&replay);
		sample(&replay, APP, 1);
		pass(&replay, 25 * MS);
	}
	stop(&replay);
	/* Four a second, and the debt of two seconds. */
	CHECK(count_jobs(&replay, "check maps") <= 4 * (10 + 2) + 4);
	check_stacks(&replay, "host;app;app_main;app_hot 800\n"
	                      "host;app;app_main;old_hot 1\n");
}

TEST(replay_a_doubt_that_no_check_answers_gives_no_name)
{
	for (int has_ended = 0; has_ended < 2; has_ended++) {
		auto_replay struct replay replay;

		start_app(&replay);
		delay_jobs(&replay, "check maps", 60 * NS_PER_S, has_ended ? 0 : FOR_EVER);
		tell_gap(&replay);
		sample(&replay, APP, 2);
		if (has_ended)
			do_exit(&replay, APP);
		stop(&replay);
		check_stacks(&replay, "host;:20;[cut];[unknown] 2\n"
		                      "host;app;app_main;old_hot 1\n");
	}
}

TEST(replay_code_that_takes_turns_gets_no_name_during_a_gap)
{
	auto_replay struct replay replay;

	start_app(&replay);
	do_map(&replay, APP, PLUGIN_PC, "/lib/one");
	tell_gap(&replay);
	map_untold(&replay, "/lib/two");
	sample_at(&replay, APP, IN_PLUGIN);
	map_untold(&replay, "/lib/one");
	stop(&replay);
	check_stacks(&replay, "host;:20;[cut];[unknown] 1\n"
	                      "host;app;app_main;old_hot 1\n");
}

TEST(replay_a_short_program_after_a_gap_needs_no_check)
{
	auto_replay struct replay replay;

	start_app(&replay);
	delay_jobs(&replay, "scan", NS_PER_S, FOR_EVER);
	tell_gap(&replay);
	pass(&replay, 100 * MS);
	run_in(&replay, 0, APP + 1, "/bin/tool");
	sample(&replay, APP + 1, 2);
	do_exit(&replay, APP + 1);
	stop(&replay);
	check_stacks(&replay, "host;app;app_main;old_hot 1\n"
	                      "host;tool;tool_main;tool_hot 2\n");
}

TEST(replay_a_process_that_moves_in_is_scanned_before_the_next_round)
{
	auto_replay struct replay replay;

	start_app(&replay);
	replay.loses_side_band = true;
	run_in(&replay, 0, APP + 1, "/bin/tool");
	replay.loses_side_band = false;
	sample(&replay, APP, 1);
	pass(&replay, replay.pipeline.round_at + replay.info.idle_round_ns + MS - replay.world.now);
	tell(&replay, (struct event){ EVENT_MOVE, APP + 1, APP + 1, .is_inside = true });
	pass(&replay, 2 * MS);
	sample(&replay, APP + 1, 3);
	stop(&replay);
	check_report(&replay, "tool_hot");
}

TEST(replay_many_moves_do_not_each_start_a_scan)
{
	auto_replay struct replay replay;

	start_app(&replay);
	delay_jobs(&replay, "scan", NS_PER_S, FOR_EVER);

	size_t before = count_jobs(&replay, "scan");

	for (int move = 0; move < 500; move++) {
		tell_move(&replay, true);
		sample(&replay, APP, 1);
		pass(&replay, MS);
	}
	CHECK_EQ(count_jobs(&replay, "scan") - before, 1);
	stop(&replay);
}

TEST(replay_a_process_that_leaves_its_cgroup_is_let_go_of)
{
	auto_replay struct replay replay;

	start_app(&replay);
	tell_move(&replay, false);
	pass(&replay, 200 * MS);
	CHECK(!map_get(&replay.pipeline.timeline.tasks.processes, APP));
	stop(&replay);
}

TEST(replay_a_child_that_is_born_outside_the_cgroups_is_let_go_of)
{
	auto_replay struct replay replay;

	start_app(&replay);
	replay.info.tells_moves = true;
	do_fork(&replay, APP, APP + 1);
	replay.loses_side_band = true;
	do_exit(&replay, APP + 1);
	pass(&replay, 200 * MS);
	CHECK(map_get(&replay.pipeline.timeline.tasks.processes, APP + 1));
	detached_find_strays(&replay.info, &replay.pipeline.timeline);
	pass(&replay, 200 * MS);
	CHECK(!map_get(&replay.pipeline.timeline.tasks.processes, APP + 1));
	stop(&replay);
}

/* Returns the number of samples that have a name. A sample's weight tells its true plug-in. */
static size_t check_versions(const struct profile *profile)
{
	size_t named = 0;

	for (struct sample_iter it = sample_log_iter(&profile->samples); sample_next(&it);) {
		row_id frame = profile_stack(profile, it.sample.stack)->frame;
		row_id function = profile_frame(profile, frame)->function;
		const char *name =
			profile_string(profile, profile_function(profile, function)->name);
		auto_free char *expected = xasprintf("%d_hot", (int)it.sample.weight - 1);

		if (it.sample.weight == MS || !strstr(name, "_hot"))
			continue;
		CHECK_TEXT(name, expected);
		named++;
	}
	return named;
}

/* Its first sample has a name only if the scan has come before it. */
TEST(replay_a_process_that_returns_to_its_cgroup_gets_no_stale_name)
{
	for (uint64_t away = 0; away < 200 * MS; away += 20 * MS) {
		auto_replay struct replay replay;

		start_app(&replay);
		tell_move(&replay, false);
		map_untold(&replay, "/lib/1");
		pass(&replay, away);
		tell_move(&replay, true);
		sample_at(&replay, APP, IN_PLUGIN)->sample.period = 2;
		pass(&replay, 200 * MS);
		sample_at(&replay, APP, IN_PLUGIN)->sample.period = 2;
		stop(&replay);
		CHECK(check_versions(&replay.report.profile) >= 1);
	}
}

TEST(replay_random_losses_never_give_a_stale_name)
{
	static const char *const classes[] = { "scan", "check maps", "place", "load" };
	enum {
		STEPS = 100
	};
	static char paths[STEPS][32];
	size_t named = 0;

	for (int script = 0; script < 100; script++) {
		auto_replay struct replay replay;
		int plugin = -1;

		start_app(&replay);
		for (size_t i = 0; i < COUNT_OF(classes); i++)
			delay_jobs(&replay, classes[i], test_random_below(80) * MS, FOR_EVER);
		for (int step = 0; step < STEPS; step++) {
			uint64_t choice = test_random_below(8);

			snprintf(paths[step], sizeof(paths[step]), "/lib/%d", step);
			if (choice == 0)
				tell_gap(&replay);
			if (choice == 1)
				tell_move(&replay, false);
			if (choice < 3) {
				replay.loses_side_band = choice < 2;
				do_map(&replay, APP, PLUGIN_PC, paths[plugin = step]);
				replay.loses_side_band = false;
			}
			if (choice == 1)
				tell_move(&replay, true);
			if (choice == 3 || choice == 4)
				pass(&replay, test_random_below(120) * MS);
			if (choice > 4 && plugin >= 0)
				sample_at(&replay, APP, IN_PLUGIN)->sample.period =
					1 + (uint64_t)plugin;
		}
		stop(&replay);
		named += check_versions(&replay.report.profile);
	}
	CHECK(named > 500);
}
